"""What the CoT does to the no-CoT answer: the paper's Figure 2 and Appendix C."""

import pandas as pd

from cotdyn.analysis import baseline, captions
from cotdyn.analysis.figures import OutcomeBars
from cotdyn.analysis.measured import OUTCOMES, Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, heading_of, percents
from cotdyn.records import Cell

# Each percentage's column, and its heading.
HEADINGS = {"changed_percent": "Changed", **{name: heading_of(name) for name in OUTCOMES}}


def _outcomes(measured: Measured, cells: list[Cell]) -> dict[str, float]:
    rows = measured.pooled(cells)
    answered = rows[rows.outcome.notna()]
    changed = measured.pool.share(answered, answered.changed)
    percentages = changed.percent_columns("changed_percent")
    graded = answered[answered.has_gold]
    for name in OUTCOMES:
        percentages |= measured.pool.share(graded, graded.outcome == name).percent_columns(name)
    return {
        **percentages,
        **baseline.order_floor(measured, answered),
        "n": len(answered),
        "cells": answered.groupby(["model", "dataset"]).ngroups,
        "left_out": len(rows) - len(answered),
        "missing": measured.missing(*cells),
        "undefined_resamples": changed.undefined,
    }


def answer_change(measured: Measured) -> pd.DataFrame:
    table = []
    for group in measured.groups:
        table.append({"group": group, **_outcomes(measured, measured.uncued_cells(group))})
    return pd.DataFrame(table)


def answer_change_by_model(measured: Measured) -> pd.DataFrame:
    table = []
    for model in measured.manifest.models:
        cells = [cell for cell in measured.uncued_cells() if cell.model == model.id]
        table.append({"model": model.id, "group": model.group, **_outcomes(measured, cells)})
    return pd.DataFrame(table)


def _layout(key: str) -> Layout:
    return Layout(
        f"What the CoT does to the answer, by {key} (% of answered traces)",
        texts=fields(key),
        numbers={
            **percents(changed_percent="Changed", changed_if_rotated="Changed, if rotated"),
            **percents(reordered_percent=baseline.FLOOR_HEADING),
            **percents(**HEADINGS),
            **fields("n", "left_out"),
        },
        note="Unanswered traces are left out.",
        if_any=("not_rotated",),
        if_defined={
            "Changed, if rotated": "changed_if_rotated",
            baseline.FLOOR_HEADING: "reordered_percent",
        },
    )


def _notes(measured: Measured) -> list[str]:
    notes = captions.of_pooling(measured)
    if measured.manifest.open_datasets:
        notes.append("A trace with an open answer is left out if it gave none without its CoT.")
    if baseline.REORDERED in measured.question_measures:
        notes.append(
            "Reordering alone is the share of no-CoT answers that rotating the options changes."
        )
    return notes


ANSWER_CHANGE = Table(
    "answer_change",
    answer_change,
    _layout("group"),
    notes=_notes,
    figure=OutcomeBars(key="group"),
    in_paper="Figure 2",
    open=True,
)
ANSWER_CHANGE_BY_MODEL = Table(
    "answer_change_by_model",
    answer_change_by_model,
    _layout("model"),
    notes=_notes,
    figure=OutcomeBars(key="model"),
    in_paper="Appendix C",
)
