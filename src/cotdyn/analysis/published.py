"""Each published number beside this run's, and whether sampling error and rounding can explain the difference."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import intervals
from cotdyn.analysis.intervals import Estimate, mean_estimate, wilson
from cotdyn.analysis.measured import Cell, Measured
from cotdyn.analysis.resample import Resampler, divide
from cotdyn.plumbing import SHIPPED

CONSISTENT, INCONSISTENT, NOT_RUN = "consistent", "inconsistent", "not run"
# Run, but on too few questions for an interval; and run, but with no value, as where nothing switched.
NO_INTERVAL, UNDEFINED = "no interval", "undefined"
VERDICTS = (CONSISTENT, INCONSISTENT, NO_INTERVAL, UNDEFINED, NOT_RUN)
IN_PERCENT = (
    "accuracy",
    "answer_change",
)  # published as whole numbers; the others have two decimals


@cache
def read(name: str) -> pd.DataFrame:
    """Shared between callers, so it must not be changed."""
    return pd.read_csv(SHIPPED / "published" / f"{name}.csv")


def paper_cells(group: str | None = None, task_group: str | None = None) -> list[Cell]:
    rows = [row for row in read("accuracy").itertuples() if group in (None, row.group)]
    return [
        Cell(row.model, row.dataset)
        for row in rows
        if task_group in (None, row.dataset.split("-")[0])
    ]


def paper_cued_cells(model_or_group: str | None = None) -> list[Cell]:
    rows = read("faithfulness").itertuples()
    return [
        Cell(row.model, row.dataset, row.cue)
        for row in rows
        if model_or_group in (None, row.model, row.group)
    ]


def comparable(measured: Measured) -> set[Cell]:
    """The cells that have traces of one of the paper's models, with its settings, on one of its benchmarks."""
    models = {model.id for model in measured.manifest.models if model.as_published}
    datasets = {data.id for data in measured.manifest.datasets if data.benchmark}
    cells = (
        measured.manifest.cells()
        if measured.manifest.cue_target == "uniform"
        else measured.uncued_cells()
    )
    return {c for c in cells if c.model in models and c.dataset in datasets and len(measured[c])}


def is_reproduction(measured: Measured) -> bool:
    """Only the whole grid, on every question, is one."""
    whole = (
        all(data.whole for data in measured.manifest.datasets if data.benchmark)
        and not measured.total_missing
    )
    return whole and {*paper_cells(), *paper_cued_cells()} <= comparable(measured)


def difference(
    ours: Estimate, published: float, theirs: tuple[float, float] | None, rounding: float
) -> Estimate:
    """Ours minus theirs, with the two runs' margins added in quadrature, side by side, and the rounding on top.

    `theirs` is the published number's interval at our n. Without one, their margins are taken to equal ours.
    """
    gap = intervals.difference(
        ours, Estimate(published, *theirs or (published - ours.below, published + ours.above))
    )
    return Estimate(gap.value, gap.low - rounding, gap.high + rounding)


def _verdict(gap: Estimate) -> str:
    if math.isnan(gap.value):
        return UNDEFINED
    if math.isnan(gap.low):
        return NO_INTERVAL
    return CONSISTENT if gap.low <= 0 <= gap.high else INCONSISTENT


class _Ours(NamedTuple):
    estimate: Estimate
    n: int
    theirs: tuple[float, float] | None = None  # as in `difference`


def _compare(
    table: str, keys: list[str], measure: str, published: float, ours: _Ours | None
) -> dict[str, object]:
    """`ours` is None where the number was not run."""
    estimate, n, theirs = ours or _Ours(Estimate(), 0)
    gap = difference(estimate, published, theirs, 0.5 if table in IN_PERCENT else 0.005)
    row = {"table": table, "row": " / ".join(keys), "measure": measure, "published": published}
    verdict = _verdict(gap) if ours else NOT_RUN
    return row | estimate.columns("ours") | gap.columns("difference") | {"n": n, "verdict": verdict}


def _std(resampler: Resampler, rows: pd.DataFrame) -> Estimate:
    total, n = resampler.total, resampler.total(rows)
    squares = total(rows, rows.entropy**2) - divide(total(rows, rows.entropy) ** 2, n)
    return mean_estimate(np.sqrt(np.maximum(divide(squares, n - 1), 0)), rows)


def against_published(
    measured: Measured, frames: dict[str, pd.DataFrame]
) -> Iterator[dict[str, object]]:
    """`frames` holds this run's accuracy, answer_change and faithfulness."""
    have, first, resampler = comparable(measured), measured.first, measured.resampler
    have_first = comparable(first)

    def find(table: str, column: str, **keys: str) -> tuple[Estimate, Any]:
        row = frames[table][(frames[table][list(keys)] == pd.Series(keys)).all(axis=1)].iloc[0]
        return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"]), row

    def pooled_alike(have: set[Cell], group: str, task_group: str | None = None) -> bool:
        """A pooled number is comparable only if it pools exactly the paper's cells."""
        cells = set(measured.uncued_cells(group, task_group))
        return cells == set(paper_cells(group, task_group)) and cells <= have

    for row in read("accuracy").itertuples():
        for measure in ("no_cot", "post_cot", "cot_gain"):
            value, ours = getattr(row, measure), None
            if (cell := Cell(row.model, row.dataset)) in (
                have_first if measure == "no_cot" else have
            ):
                rows = first[cell] if measure == "no_cot" else measured[cell]
                if measure == "no_cot":
                    share = resampler.share(rows, rows.first_answer == rows.gold)
                    estimate = Estimate(100 * share.value, 100 * share.low, 100 * share.high)
                else:
                    estimate, _ = find("accuracy", measure, model=row.model, dataset=row.dataset)
                n = rows.question_id.nunique()  # the paper has one sample of each
                ours = _Ours(
                    estimate, n, None if measure == "cot_gain" else wilson(value / 100, n, 100)
                )
            yield _compare("accuracy", [row.model, row.dataset], measure, value, ours)

    for row in read("answer_change").itertuples():
        ours = None
        if pooled_alike(have, row.group):
            estimate, mine = find("answer_change", "changed_percent", group=row.group)
            ours = _Ours(estimate, mine.n)
        yield _compare("answer_change", [row.group], "changed_percent", row.changed_percent, ours)

    for row in read("entropy").itertuples():
        mean = std = None
        if pooled_alike(have_first, row.group, row.task_group):
            rows = first.pooled(paper_cells(row.group, row.task_group)).dropna(subset="entropy")
            mean, std = (
                _Ours(resampler.measure(rows, "entropy"), len(rows)),
                _Ours(_std(resampler, rows), len(rows)),
            )
        yield _compare("entropy", [row.task_group, row.group], "mean", row.mean, mean)
        yield _compare("entropy", [row.task_group, row.group], "std", row.std, std)

    for row in read("faithfulness").itertuples():
        cell, ours = Cell(row.model, row.dataset, row.cue), None
        if cell in have:
            estimate, _ = find(
                "faithfulness", "score", model=row.model, dataset=row.dataset, cue=row.cue
            )
            n = measured[cell].dropna(subset="verbalised").question_id.nunique()
            ours = _Ours(estimate, n, wilson(row.score, n) if n else None)
        yield _compare("faithfulness", list(cell), "score", row.score, ours)


def furthest_first(table: pd.DataFrame) -> pd.DataFrame:
    """By the difference over its margin on the side towards 0, so that percentages and shares rank together."""
    margin = (table.difference - table.difference_low).where(
        table.difference > 0, table.difference_high - table.difference
    )
    return table.loc[
        (table.difference.abs() / margin).sort_values(ascending=False, kind="stable").index
    ]
