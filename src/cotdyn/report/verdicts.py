"""A run against the paper: its claims, its numbers, and the verdict in one screen."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd

from cotdyn.analysis import Measured
from cotdyn.analysis.published import IN_PERCENT, VERDICTS, furthest_first
from cotdyn.report import captions
from cotdyn.report.columns import INTERVALS, Column, Layout, field, fields, number, value
from cotdyn.report.text_table import Row, TextTable

TABLES = {"accuracy": "Accuracy (Tables 1-3)", "answer_change": "Answers changed (Section 3)"}
TABLES |= {"entropy": "Entropy (Table 4)", "faithfulness": "Faithfulness (Appendix H)"}
MEASURES = {"no_cot": "no-CoT accuracy", "post_cot": "post-CoT accuracy", "cot_gain": "CoT gain"}
MEASURES |= {
    "changed_percent": "answers changed",
    "mean": "mean entropy",
    "std": "entropy's standard deviation",
}
MEASURES |= {"score": "faithfulness score"}
FURTHEST = 10


def _as_published(name: str) -> Column:
    return lambda row: value(name, 1 if row["table"] in IN_PERCENT else 2)(row)


CLAIMS = Layout(
    "The paper's claims",
    fields("claim", "verdict", "rule"),
    {"Evidence": value("value", 2)} | fields("n", "result"),
    if_any=("undefined_resamples",),
)
PUBLISHED = Layout(
    "Against the published numbers",
    fields("row", "measure", "verdict"),
    {"Published": lambda row: number(row["published"], 0 if row["table"] in IN_PERCENT else 2)}
    | {"Ours": _as_published("ours"), "Difference": _as_published("difference"), "n": field("n")},
    "Those furthest off, for their margin, come first. The difference's interval allows for both runs' sampling "
    "error, at our n, and for the paper's rounding. By chance alone, up to 1 number in 20 is inconsistent. 'No "
    "interval' was measured on too few questions to compare; 'undefined' was run and has no value, as where nothing "
    "switched.",
    part="place",
)


def _in_words(frame: pd.DataFrame) -> pd.DataFrame:
    return furthest_first(frame).assign(
        measure=frame.measure.map(MEASURES), place=frame.table.map(TABLES)
    )


def _claims(name: str, frame: pd.DataFrame) -> TextTable:
    first, claims = ~frame.number.duplicated(), frame.number.astype(str) + ". " + frame.claim
    verdicts = frame.verdict + frame.because.map(lambda why: f" ({why})" if why else "")
    return CLAIMS(name, frame.assign(claim=claims.where(first), verdict=verdicts.where(first)))


LAYOUTS: dict[str, Callable[[str, pd.DataFrame], TextTable]] = {
    "claims": _claims,
    "published": lambda name, frame: PUBLISHED(name, _in_words(frame)),
}


def tally(verdicts: pd.Series) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.value_counts().items())


def _verdict(
    claims: pd.DataFrame, published: pd.DataFrame, furthest: TextTable, measured: Measured
) -> TextTable:
    claims = claims.drop_duplicates("number")
    notes = [f"Of {len(published)} published numbers: {tally(published.verdict)}."]
    for row, measure, _, theirs, ours, *_ in (one.cells for one in furthest.rows[:1]):
        notes.append(f"Furthest off: {measure} of {row}, {ours}; published as {theirs}.")
    notes += [captions.scope(measured), *captions.provenance(measured)[1:]]
    notes.append("--full (Make: FULL=1) prints the evidence, and why a claim is inconclusive.")
    rows = [Row([row.verdict, f"{row.number}. {row.claim}"]) for row in claims.itertuples()]
    title = (
        f"{measured.manifest.name}: of the paper's {len(claims)} claims, {tally(claims.verdict)}"
    )
    return TextTable("verdict", title, ["Verdict", "Claim"], rows, notes, left=2)


def summing_up(frames: Mapping[str, pd.DataFrame], measured: Measured) -> list[TextTable]:
    """These have no files of their own."""
    published = frames["published"]
    counts = pd.crosstab(published.table, published.verdict).reindex(columns=VERDICTS, fill_value=0)
    rows = [Row([TABLES[name], *map(str, row)]) for name, row in counts.iterrows()]
    summary = TextTable(
        "published_summary", "Published numbers, by verdict", ["Table", *counts.columns], rows, []
    )
    layout = replace(PUBLISHED, title="The published numbers that are furthest off", part="")
    furthest = layout("furthest", _in_words(published).dropna(subset="ours").head(FURTHEST))
    judged = captions.rests_on_judge("published", published)
    for table in (summary, furthest):
        table.notes.extend([captions.standing(measured), INTERVALS])
        table.sign(captions.provenance(measured, judged=judged))
    return [summary, furthest, _verdict(frames["claims"], published, furthest, measured)]
