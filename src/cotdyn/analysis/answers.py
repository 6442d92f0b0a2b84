"""Accuracy before and after the CoT (Tables 1-3), and what the CoT does to the answer (Figure 2)."""

import math

import pandas as pd

from cotdyn.analysis.intervals import Estimate, correlation_of, difference
from cotdyn.analysis.measured import OUTCOMES, Cell, Measured
from cotdyn.analysis.resample import Resampler

CHANGES = OUTCOMES[2:]


def counts(measured: Measured, cell: Cell) -> dict[str, int]:
    rows = measured[cell]
    hits = {"unanswered": rows.answer.isna(), "cut_off": rows.finish != "stop"}
    hits |= {
        "probed": rows.answer_source == "probed",
        "no_steps": rows.steps == 0,
        "unreadable": rows.has_probes & ~rows.readable,
    }
    absent = {"skipped": measured.skipped(cell), "missing": measured.missing(cell)}
    absent["missing_labels"] = int(rows.missing_labels.sum())
    return {"n": len(rows)} | {name: int(found.sum()) for name, found in hits.items()} | absent


def coverage(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(
        cell._asdict() | counts(measured, cell) for cell in measured.manifest.cells()
    )


def gain(resampler: Resampler, rows: pd.DataFrame, before: pd.Series, after: pd.Series) -> Estimate:
    """The share that became right, minus the share that became wrong."""
    won, lost = resampler.share(rows, after & ~before), resampler.share(rows, before & ~after)
    if "sample" in rows and rows["sample"].any():
        # A question's samples share their no-CoT answer, so it can only win or only lose.
        draws = (resampler.mean(rows, hits) for hits in (after & ~before, before & ~after))
        return difference(won, lost, min(0, correlation_of(*draws)))
    spread = (1 - won.value) * (1 - lost.value)
    return difference(won, lost, -math.sqrt(won.value * lost.value / spread) if spread > 0 else 0)


def accuracy(measured: Measured) -> pd.DataFrame:
    """Percent of all questions: a trace with no answer counts as wrong."""
    table, resampler = [], measured.resampler
    for cell in measured.uncued_cells():
        rows = measured[cell]
        before, after = rows.first_answer == rows.gold, rows.answer == rows.gold
        probed = rows.has_probes
        row = measured.heading(cell) | resampler.share(rows[probed], before[probed]).columns(
            "no_cot", 100
        )
        row |= resampler.share(rows, after).columns("post_cot", 100)
        row |= gain(resampler, rows[probed], before[probed], after[probed]).columns("cot_gain", 100)
        table.append(row | counts(measured, cell))
    return pd.DataFrame(table)


def change(measured: Measured, cells: list[Cell]) -> dict[str, float]:
    rows = measured.pooled(cells)
    answered = rows[rows.outcome.notna()]
    changed = measured.pool.share(answered, answered.outcome.isin(CHANGES))
    result = changed.columns("changed_percent", 100)
    for name in OUTCOMES:
        result |= measured.pool.share(answered, answered.outcome == name).columns(name, 100)
    result |= {"n": len(answered), "cells": answered.groupby(["model", "dataset"]).ngroups}
    result |= {"left_out": len(rows) - len(answered), "missing": measured.missing(*cells)}
    return result | {"undefined_resamples": changed.undefined}


def answer_change(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(
        {"group": group} | change(measured, measured.uncued_cells(group))
        for group in measured.groups
    )


def answer_change_by_model(measured: Measured) -> pd.DataFrame:
    cells = measured.uncued_cells()
    return pd.DataFrame(
        {"model": model.id, "group": model.group}
        | change(measured, [c for c in cells if c.model == model.id])
        for model in measured.manifest.models
    )
