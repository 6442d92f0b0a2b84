"""A run against the paper in one screen, which `cotdyn verify` prints."""

import pandas as pd

from cotdyn.analysis import captions, paper
from cotdyn.analysis.claims import CLAIM_VERDICTS
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.published_tables import PUBLISHED, furthest_off, our_number, their_number
from cotdyn.layout.text_table import Row, TextTable


def tally(verdicts: pd.Series) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.value_counts().items())


def verdict(measured: Measured) -> TextTable:
    claims = CLAIM_VERDICTS.frame(measured).drop_duplicates("number")
    title = (
        f"{measured.manifest.name}: of the paper's {len(claims)} claims, {tally(claims.verdict)}"
    )
    rows = [Row([row.verdict, f"{row.number}. {row.claim}"]) for row in claims.itertuples()]

    numbers = PUBLISHED.frame(measured)
    notes = [f"Of {len(numbers)} published numbers: {tally(numbers.verdict)}."]
    measured_numbers = furthest_off(numbers).to_dict("records")
    if measured_numbers:
        worst = measured_numbers[0]
        notes.append(
            f"Furthest off: {worst['measure']} of {worst['row']}, {our_number(worst)}; "
            f"published as {their_number(worst)}."
        )
    notes += [
        paper.scope(measured),
        *captions.remarks(measured),
        "--full (Make: FULL=1) prints the evidence, and why a claim is inconclusive.",
    ]
    return TextTable("verdict", title, ["Verdict", "Claim"], rows, notes, left=2)
