"""The comparison with the paper as three tables: by part, by number, and the furthest off."""

from dataclasses import replace
from typing import Any

import pandas as pd

from cotdyn.analysis import equivalence, paper, published
from cotdyn.analysis.equivalence import MARGINS
from cotdyn.analysis.figures import AgainstPublished
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.published import IN_PERCENT
from cotdyn.analysis.table import Place, Table
from cotdyn.layout.columns import Layout, estimate_text, field, fields, number

TABLE_TITLES = {
    "accuracy": "Accuracy (Tables 1-3)",
    "answer_change": "Answers changed (Section 3)",
    "entropy": "Entropy (Table 4)",
    "faithfulness": "Faithfulness (Appendix H)",
}
MEASURES = {
    "no_cot": "no-CoT accuracy",
    "post_cot": "post-CoT accuracy",
    "cot_gain": "CoT gain",
    "changed_percent": "answers changed",
    "mean": "mean entropy",
    "std": "entropy's standard deviation",
    "score": "faithfulness score",
}
FURTHEST_OF_EACH_TABLE = 3
MARGINS_IN_WORDS = (
    f"Reproduced: shown to be within {MARGINS['accuracy']} points, or {MARGINS['entropy']} in "
    f"entropy and {MARGINS['faithfulness']} in a score. Differs: beyond that, and beyond chance "
    "for this many tests."
)


def their_number(row: Any) -> str:
    return number(row["published"], 0 if row["table"] in IN_PERCENT else 2)


def our_number(row: Any, name: str = "ours") -> str:
    return estimate_text(row, name, 1 if row["table"] in IN_PERCENT else 2)


def _verdict_cell(row: Any) -> str:
    if row["because"] in ("", row["verdict"]):
        return row["verdict"]
    return f"{row['verdict']}: {row['because']}"


def _in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort each table's numbers with the furthest off first, and spell out their names."""
    frame = frame.assign(
        measure=frame.measure.map(MEASURES), table_title=frame.table.map(TABLE_TITLES)
    )
    tables = frame.groupby("table", sort=False)
    return pd.concat(published.furthest_first(rows) for _, rows in tables)


def furthest_off(frame: pd.DataFrame) -> pd.DataFrame:
    measured = _in_words(frame).dropna(subset="ours")
    return measured.groupby("table").head(FURTHEST_OF_EACH_TABLE)


_LAYOUT = Layout(
    "Against the published numbers",
    texts={**fields("row", "measure"), "Verdict": _verdict_cell},
    numbers={
        "Published": their_number,
        "Ours": our_number,
        "Difference": lambda row: our_number(row, "difference"),
        "n": field("n"),
    },
    note=(
        "In each table, those that are most standard errors off come first. A difference's "
        "interval allows for the sampling error of both runs, each at its own size, and for the "
        "paper's rounding. A few hundred questions can seldom decide a single number."
    ),
    part="table_title",
    prepare=_in_words,
)


def _distance_cell(row: Any) -> str:
    if pd.isna(row["distance"]):
        return ""
    return number(row["distance"], 1 if row["table"] in IN_PERCENT else 2)


_PARTS_LAYOUT = Layout(
    "Each model's part of each published table",
    texts={"Model or group": field("subject"), "Verdict": _verdict_cell},
    numbers={
        "Typical gap": _distance_cell,
        "Margin": lambda row: f"{row['margin']:g}",
        "Numbers compared": lambda row: f"{row['n']} of {row['numbers']}",
    },
    note=(
        "The typical gap is the root mean square of the differences, weighted by their precision, "
        "in the measure that is furthest off. Gains are left out, since they follow from the "
        "accuracies."
    ),
    section="table_title",
    prepare=lambda frame: frame.assign(table_title=frame.table.map(TABLE_TITLES)),
)


def _notes(measured: Measured) -> list[str]:
    return [MARGINS_IN_WORDS, *paper.notes(measured)]


def _figure(measured: Measured) -> AgainstPublished | None:
    if PUBLISHED.frame(measured).ours.isna().all():
        return None
    return AgainstPublished()


PUBLISHED = Table(
    "published",
    published.against_published,
    _LAYOUT,
    notes=_notes,
    figure=_figure,
    rests_on_judge=published.rests_on_judge,
    place=Place.AGAINST_THE_PAPER,
)
FURTHEST = Table(
    "furthest",
    PUBLISHED.frame,
    replace(
        _LAYOUT,
        title="The published numbers that are furthest off",
        part="",
        section="table_title",
        prepare=furthest_off,
    ),
    notes=_notes,
    rests_on_judge=published.rests_on_judge,
    open=True,
    place=Place.AGAINST_THE_PAPER,
    view_of=PUBLISHED.name,
)
PUBLISHED_PARTS = Table(
    "published_parts",
    lambda measured: equivalence.parts(PUBLISHED.frame(measured)),
    _PARTS_LAYOUT,
    notes=_notes,
    rests_on_judge=published.rests_on_judge,
    open=True,
    place=Place.AGAINST_THE_PAPER,
)
