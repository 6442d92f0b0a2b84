"""A run against the paper in one screen, which `cotdyn verify` prints."""

import pandas as pd

from cotdyn.analysis import captions, equivalence, paper
from cotdyn.analysis.claims import CLAIM_VERDICTS
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.published_tables import (
    MARGINS_IN_WORDS,
    PUBLISHED,
    PUBLISHED_PARTS,
    TABLE_TITLES,
)
from cotdyn.layout.text_table import Row, TextTable


def tally(verdicts: pd.Series) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.value_counts().items())


def on_the_numbers(measured: Measured) -> str:
    """Give the verdict on all of the published numbers, and count those on their parts."""
    parts = PUBLISHED_PARTS.frame(measured).verdict
    if parts.nunique() == 1:
        return f"{parts.iloc[0]}, in all {len(parts)} parts"
    return f"{equivalence.overall(parts)} (of {len(parts)} parts, {tally(parts)})"


def _part_rows(measured: Measured) -> list[Row]:
    """Return a row for each table and verdict, which names the models that have that verdict."""
    rows = []
    for table, parts in PUBLISHED_PARTS.frame(measured).groupby("table", sort=False):
        for verdict, alike in parts.groupby("verdict"):
            subjects = "all" if len(alike) == len(parts) else ", ".join(alike.subject)
            if verdict != paper.NOT_RUN or len(alike) == len(parts):
                rows.append(Row([verdict, f"{TABLE_TITLES[table]}: {subjects}"]))
    return rows


def verdict(measured: Measured) -> TextTable:
    title = f"{measured.manifest.name} against the published numbers: {on_the_numbers(measured)}"
    rows = _part_rows(measured)
    for claim in CLAIM_VERDICTS.frame(measured).drop_duplicates("number").itertuples():
        rows.append(Row([claim.verdict, f"Claim {claim.number}. {claim.claim}"]))

    numbers = PUBLISHED.frame(measured).verdict
    notes = [f"Of {len(numbers)} single numbers: {tally(numbers)}."]
    if paper.overlaps(measured):
        notes.append(MARGINS_IN_WORDS)
    notes += [
        paper.scope(measured),
        *captions.remarks(measured),
        "--full (Make: FULL=1) prints the evidence, and the reason for each verdict.",
    ]
    return TextTable("verdict", title, ["Verdict", "On"], rows, notes, left=2)
