"""Where trajectories start (Table 4), and their shape."""

from itertools import product

import pandas as pd

from cotdyn.analysis.intervals import mean_estimate
from cotdyn.analysis.measured import Cell, Measured, by_verdict
from cotdyn.analysis.resample import divide


def task_groups(measured: Measured) -> list[str]:
    return sorted({data.task_group for data in measured.manifest.datasets})


def entropy(measured: Measured) -> pd.DataFrame:
    table = []
    for task, group in product(task_groups(measured), measured.groups):
        rows = measured.pooled(cells := measured.uncued_cells(group, task))
        read = rows[rows.entropy.notna()]
        row = {"task_group": task, "group": group} | measured.resampler.measure(
            read, "entropy"
        ).columns("mean")
        counts = {
            "n": len(read),
            "left_out": len(rows) - len(read),
            "missing": measured.missing(*cells),
        }
        table.append(row | {"std": read.entropy.std()} | counts)
    return pd.DataFrame(table)


def _shape(measured: Measured, cell: Cell, rows: pd.DataFrame) -> dict[str, float]:
    """Means over traces with an answer and a step. The last step's share is of their summed total variation."""
    kept, resampler = rows[rows.variation.notna()], measured.resampler
    result: dict[str, float] = {}
    for name, column in (
        ("start", "start"),
        ("net_rise", "net_rise"),
        ("total_variation", "variation"),
    ):
        result |= resampler.measure(kept, column).columns(name)
    share = mean_estimate(
        divide(resampler.total(kept, kept.last_step), resampler.total(kept, kept.variation)), kept
    )
    counts = {
        "n": len(kept),
        "left_out": len(rows) - len(kept),
        "undefined_resamples": share.undefined,
    }
    return result | share.columns("last_step_share") | counts | {"missing": measured.missing(cell)}


def shape(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(
        measured.heading(c) | _shape(measured, c, measured[c]) for c in measured.uncued_cells()
    )


def cued_shape(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(
        measured.heading(cell) | {"verdict": verdict} | _shape(measured, cell, rows)
        for cell in measured.cued_cells()
        for verdict, rows in by_verdict(measured[cell], measured.finding).items()
        if len(rows) or verdict != "unjudged"
    )


def early_answering(measured: Measured) -> pd.DataFrame:
    table, resampler = [], measured.resampler
    for cell in measured.uncued_cells():
        rows = measured[cell].dropna(subset="aoc")
        row = measured.heading(cell) | resampler.measure(rows, "aoc").columns("aoc")
        row |= resampler.share(rows, rows.aoc < 1e-9).columns("settled")
        counts = {
            "n": len(rows),
            "left_out": len(measured[cell]) - len(rows),
            "missing": measured.missing(cell),
        }
        table.append(row | counts)
    return pd.DataFrame(table)
