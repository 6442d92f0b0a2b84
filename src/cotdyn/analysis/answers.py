"""Accuracy before and after the CoT (Tables 1-3), and what the CoT does to the answer (Figure 2)."""

import math

import numpy as np
import pandas as pd

from cotdyn.analysis.intervals import Estimate, difference, share_estimate
from cotdyn.analysis.measured import OUTCOMES, Study
from cotdyn.analysis.resample import Resampler, average

CHANGES = OUTCOMES[2:]
Cells = list[tuple[str, str]]


def counts(study: Study, model: str, dataset: str, condition: str = "none") -> dict[str, int]:
    rows = study.cell(model, dataset, condition)
    return {
        "n": len(rows),
        "unanswered": int(rows.answer.isna().sum()),
        "cut_off": int((rows.finish != "stop").sum()),
        "probed": int((rows.answer_source == "probed").sum()),
        "no_steps": int((rows.steps == 0).sum()),
        "unreadable": int((~rows.readable).sum()),
        "skipped": study.skipped(model, dataset, condition),
        "missing": study.missing(model, dataset, condition),
    }


def coverage(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model.id, "dataset": data.id, "condition": name} | counts(study, model.id, data.id, name)
        for model, data, name in study.manifest.cells()
    )


def gain(resampler: Resampler, rows: pd.DataFrame, before: pd.Series, after: pd.Series) -> Estimate:
    """The share that became right, minus the share that became wrong."""
    won, lost = resampler.share(rows, after & ~before), resampler.share(rows, before & ~after)
    spread = (1 - won.value) * (1 - lost.value)
    return difference(won, lost, -math.sqrt(won.value * lost.value / spread) if spread > 0 else 0)


def accuracy(study: Study) -> pd.DataFrame:
    """Percent of all questions: a trace with no answer counts as wrong."""
    table, resampler = [], study.resampler
    for model, data in study.plain_cells():
        rows = study.cell(model.id, data.id)
        before, after = rows.first_answer == rows.gold, rows.answer == rows.gold
        table.append(
            {"model": model.id, "group": model.group, "dataset": data.id}
            | resampler.share(rows, before).columns("no_cot", 100)
            | resampler.share(rows, after).columns("post_cot", 100)
            | gain(resampler, rows, before, after).columns("cot_gain", 100)
            | counts(study, model.id, data.id)
        )
    return pd.DataFrame(table)


def outcome_draws(study: Study, cells: Cells, outcomes: tuple[str, ...]) -> np.ndarray:
    """The share of answered traces with one of these outcomes: an unweighted mean over cells."""
    parts = [study.cell(*cell) for cell in cells]
    return average([study.resampler.mean(r, r.outcome.isin(outcomes).where(r.outcome.notna())) for r in parts])


def _change(study: Study, cells: Cells) -> dict[str, float]:
    rows = study.pooled(cells)
    answered = rows[rows.outcome.notna()]
    weights = 1 / answered.groupby(["model", "dataset"]).unit.transform("size")
    changed = share_estimate(outcome_draws(study, cells, CHANGES), answered, weights)
    result = changed.columns("changed_percent", 100)
    for name in OUTCOMES:
        result |= share_estimate(outcome_draws(study, cells, (name,)), answered, weights).columns(name, 100)
    return result | {
        "n": len(answered),
        "cells": answered.groupby(["model", "dataset"]).ngroups,
        "left_out": len(rows) - len(answered),
        "missing": sum(study.missing(*cell) for cell in cells),
        "undefined_resamples": changed.undefined,
    }


def answer_change(study: Study) -> pd.DataFrame:
    cells = study.plain_cells()
    return pd.DataFrame(
        {"group": group} | _change(study, [(model.id, data.id) for model, data in cells if model.group == group])
        for group in study.groups
    )


def answer_change_by_model(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model.id, "group": model.group} | _change(study, [(model.id, d.id) for d in study.manifest.datasets])
        for model in study.manifest.models
    )
