"""How many traces each cell has, and what is amiss with them."""

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, field, fields
from cotdyn.records import Cell

# These counts are 0 in most runs.
RARE_COUNTS = (
    "probed",
    "unreadable",
    "missing_labels",
    "skipped",
    "unanswered_without_cot",
    "refused",
)


def counts(measured: Measured, cell: Cell) -> dict[str, int]:
    rows = measured[cell]
    of_open_answers = {}
    if measured.manifest.open_datasets:
        lacks_first = rows.is_open & rows.has_probes & rows.first_answer.isna()
        of_open_answers["unanswered_without_cot"] = int(lacks_first.sum())
        of_open_answers["refused"] = int(rows.refused.sum())
    return {
        "n": len(rows),
        "unanswered": int(rows.answer.isna().sum()),
        "cut_off": int((rows.finish != "stop").sum()),
        "probed": int((rows.answer_source == "probed").sum()),
        "no_steps": int((rows.steps == 0).sum()),
        "unreadable": int((rows.has_probes & ~rows.readable).sum()),
        "skipped": measured.skipped(cell),
        "missing": measured.missing(cell),
        "missing_labels": int(rows.missing_labels.sum()),
        **of_open_answers,
    }


def coverage(measured: Measured) -> pd.DataFrame:
    cells = measured.manifest.cells()
    return pd.DataFrame({**cell._asdict(), **counts(measured, cell)} for cell in cells)


COVERAGE = Table(
    "coverage",
    coverage,
    Layout(
        "Traces per cell",
        texts={"Dataset": field("dataset"), "Cue": field("condition")},
        numbers=fields("n", "unanswered", "cut_off", "no_steps"),
        note=(
            "Cut off: by the token limit, the thinking budget, an over-long prompt, a filter or "
            "logits that were not numbers. A trace that took its last probe's answer counts as "
            "probed, not as unanswered."
        ),
        section="model",
        if_any=RARE_COUNTS,
    ),
)
