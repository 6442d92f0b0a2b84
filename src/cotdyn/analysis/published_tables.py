"""The comparison with the published numbers as three tables: all, the furthest off, and counts."""

from dataclasses import replace
from typing import Any

import pandas as pd

from cotdyn.analysis import paper, published
from cotdyn.analysis.figures import AgainstPublished
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.published import IN_PERCENT, VERDICTS
from cotdyn.analysis.table import Place, Table
from cotdyn.layout.columns import Layout, estimate_text, field, fields, number
from cotdyn.layout.text_table import Row, TextTable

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
FURTHEST_SHOWN = 10


def their_number(row: Any) -> str:
    return number(row["published"], 0 if row["table"] in IN_PERCENT else 2)


def our_number(row: Any, name: str = "ours") -> str:
    return estimate_text(row, name, 1 if row["table"] in IN_PERCENT else 2)


def _in_words(frame: pd.DataFrame) -> pd.DataFrame:
    return published.furthest_first(frame).assign(
        measure=frame.measure.map(MEASURES), table_title=frame.table.map(TABLE_TITLES)
    )


def furthest_off(frame: pd.DataFrame) -> pd.DataFrame:
    return _in_words(frame).dropna(subset="ours").head(FURTHEST_SHOWN)


_LAYOUT = Layout(
    "Against the published numbers",
    texts=fields("row", "measure", "verdict"),
    numbers={
        "Published": their_number,
        "Ours": our_number,
        "Difference": lambda row: our_number(row, "difference"),
        "n": field("n"),
    },
    note=(
        "Those furthest off, for their margin, come first. The difference's interval allows for "
        "both runs' sampling error, at our n, and for the paper's rounding. By chance alone, up to "
        "1 number in 20 is inconsistent. 'No interval' was measured on too few questions to "
        "compare; 'undefined' was run and has no value, as where nothing switched."
    ),
    part="table_title",
    prepare=_in_words,
)


def _counts_by_verdict(name: str, frame: pd.DataFrame) -> TextTable:
    counts = pd.crosstab(frame.table, frame.verdict).reindex(columns=VERDICTS, fill_value=0)
    rows = [Row([TABLE_TITLES[table], *map(str, row)]) for table, row in counts.iterrows()]
    return TextTable(name, "Published numbers, by verdict", ["Table", *VERDICTS], rows, notes=[])


def _figure(measured: Measured) -> AgainstPublished | None:
    if PUBLISHED.frame(measured).ours.isna().all():
        return None
    return AgainstPublished()


PUBLISHED = Table(
    "published",
    published.against_published,
    _LAYOUT,
    notes=paper.notes,
    figure=_figure,
    rests_on_judge=published.rests_on_judge,
    place=Place.AGAINST_THE_PAPER,
)
FURTHEST = Table(
    "furthest",
    PUBLISHED.frame,
    replace(
        _LAYOUT, title="The published numbers that are furthest off", part="", prepare=furthest_off
    ),
    notes=paper.notes,
    rests_on_judge=published.rests_on_judge,
    open=True,
    place=Place.AGAINST_THE_PAPER,
    view_of=PUBLISHED.name,
)
PUBLISHED_SUMMARY = replace(FURTHEST, name="published_summary", layout=_counts_by_verdict)
