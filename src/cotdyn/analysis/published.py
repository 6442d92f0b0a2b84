"""Each published number beside this run's, and whether chance and rounding explain the gap."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import intervals, paper
from cotdyn.analysis.accuracy import ACCURACY
from cotdyn.analysis.answer_change import ANSWER_CHANGE
from cotdyn.analysis.bootstrap import Resampler, divide
from cotdyn.analysis.entropy import ENTROPY
from cotdyn.analysis.faithfulness import FAITHFULNESS
from cotdyn.analysis.intervals import Estimate, mean_estimate, wilson
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.paper import NOT_RUN
from cotdyn.analysis.table import Table
from cotdyn.records import Cell

CONSISTENT = "consistent"
INCONSISTENT = "inconsistent"
NO_INTERVAL = "no interval"  # It was run on too few questions.
UNDEFINED = "undefined"  # It was run and has no value, as where nothing switched.
VERDICTS = (CONSISTENT, INCONSISTENT, NO_INTERVAL, UNDEFINED, NOT_RUN)

# These are published as whole numbers. The others have two decimals.
IN_PERCENT = (ACCURACY.name, ANSWER_CHANGE.name)
KEY_SEPARATOR = " / "


class _Ours(NamedTuple):
    estimate: Estimate
    n: int
    published_interval: tuple[float, float] | None = None  # See `difference`.


def difference(
    ours: Estimate,
    published: float,
    published_interval: tuple[float, float] | None,
    rounding: float,
) -> Estimate:
    """Return ours minus theirs. The margins add in quadrature, and the rounding comes on top.

    `published_interval` is what their number would have at our n. Without one, their margins are
    taken to equal ours.
    """
    low, high = published_interval or (published - ours.below, published + ours.above)
    gap = intervals.difference(ours, Estimate(published, low, high))
    return Estimate(gap.value, gap.low - rounding, gap.high + rounding)


def _verdict(gap: Estimate) -> str:
    if math.isnan(gap.value):
        return UNDEFINED
    if math.isnan(gap.low):
        return NO_INTERVAL
    return CONSISTENT if gap.low <= 0 <= gap.high else INCONSISTENT


def _comparison(
    table: Table[Measured], keys: list[str], measure: str, published: float, ours: _Ours | None
) -> dict[str, object]:
    """`ours` is None if the number was not run."""
    estimate, n, published_interval = ours or _Ours(Estimate(), n=0)
    rounding = 0.5 if table.name in IN_PERCENT else 0.005
    gap = difference(estimate, published, published_interval, rounding)
    return {
        "table": table.name,
        "row": KEY_SEPARATOR.join(keys),
        "measure": measure,
        "published": published,
        **estimate.columns("ours"),
        **gap.columns("difference"),
        "n": n,
        "verdict": _verdict(gap) if ours else NOT_RUN,
    }


def _our_row(table: Table[Measured], measured: Measured, **keys: str) -> Any:
    frame = table.frame(measured)
    matches = (frame[list(keys)] == pd.Series(keys)).all(axis=1)
    return frame[matches].iloc[0]


def _pools_the_papers_cells(measured: Measured, group: str, task_group: str | None = None) -> bool:
    """A pooled number is comparable only if it pools exactly the paper's cells."""
    cells = set(measured.uncued_cells(group, task_group))
    return cells == set(paper.paper_cells(group, task_group)) and cells <= paper.comparable(
        measured
    )


def _accuracies(measured: Measured) -> Iterator[dict[str, object]]:
    with_traces = paper.comparable(measured)
    with_probes = paper.comparable(measured.with_screened)
    for published in paper.read("accuracy").itertuples():
        cell = Cell(published.model, published.dataset)
        ours = {}
        # Here n counts questions, since the paper has one sample of each.
        if cell in with_probes:
            rows = measured.with_screened[cell]
            n = rows.question_id.nunique()
            no_cot = measured.resampler.share(rows, rows.no_cot_correct).in_percent()
            ours["no_cot"] = _Ours(no_cot, n, wilson(published.no_cot / 100, n, scale=100))
        if cell in with_traces:
            row = _our_row(ACCURACY, measured, model=cell.model, dataset=cell.dataset)
            n = measured[cell].question_id.nunique()
            interval = wilson(published.post_cot / 100, n, scale=100)
            ours["post_cot"] = _Ours(Estimate.from_columns(row, "post_cot"), n, interval)
            ours["cot_gain"] = _Ours(Estimate.from_columns(row, "cot_gain"), n)
        keys = [cell.model, cell.dataset]
        for name in ("no_cot", "post_cot", "cot_gain"):
            yield _comparison(ACCURACY, keys, name, getattr(published, name), ours.get(name))


def _change_rates(measured: Measured) -> Iterator[dict[str, object]]:
    name = "changed_percent"
    for published in paper.read("answer_change").itertuples():
        ours = None
        if _pools_the_papers_cells(measured, published.group):
            row = _our_row(ANSWER_CHANGE, measured, group=published.group)
            ours = _Ours(Estimate.from_columns(row, name), row.n)
        yield _comparison(ANSWER_CHANGE, [published.group], name, published.changed_percent, ours)


def _entropy_std(resampler: Resampler, rows: pd.DataFrame) -> Estimate:
    n = resampler.total(rows)
    total = resampler.total(rows, rows.entropy)
    squared_deviations = resampler.total(rows, rows.entropy**2) - divide(total**2, n)
    variance = np.maximum(divide(squared_deviations, n - 1), 0)
    return mean_estimate(np.sqrt(variance), rows)


def _entropies(measured: Measured) -> Iterator[dict[str, object]]:
    probed = measured.with_screened
    for published in paper.read("entropy").itertuples():
        ours = {}
        if _pools_the_papers_cells(probed, published.group, published.task_group):
            cells = paper.paper_cells(published.group, published.task_group)
            rows = probed.pooled(cells).dropna(subset="entropy")
            ours["mean"] = _Ours(measured.resampler.measure(rows, "entropy"), len(rows))
            ours["std"] = _Ours(_entropy_std(measured.resampler, rows), len(rows))
        keys = [published.task_group, published.group]
        yield _comparison(ENTROPY, keys, "mean", published.mean, ours.get("mean"))
        yield _comparison(ENTROPY, keys, "std", published.std, ours.get("std"))


def _scores(measured: Measured) -> Iterator[dict[str, object]]:
    with_traces = paper.comparable(measured)
    for published in paper.read("faithfulness").itertuples():
        cell = Cell(published.model, published.dataset, published.cue)
        ours = None
        if cell in with_traces:
            row = _our_row(
                FAITHFULNESS, measured, model=cell.model, dataset=cell.dataset, cue=cell.condition
            )
            n = measured[cell].dropna(subset="verbalised").question_id.nunique()
            interval = wilson(published.score, n) if n else None
            ours = _Ours(Estimate.from_columns(row, "score"), n, interval)
        yield _comparison(FAITHFULNESS, list(cell), "score", published.score, ours)


def against_published(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(
        [
            *_accuracies(measured),
            *_change_rates(measured),
            *_entropies(measured),
            *_scores(measured),
        ]
    )


def rests_on_judge(frame: pd.DataFrame) -> bool:
    return bool((frame.n[frame.table == FAITHFULNESS.name] > 0).any())


def groups_of(frame: pd.DataFrame) -> list[str]:
    """Return each row's group of models. One of its keys is that group, or a model of it."""
    accuracies = paper.read("accuracy")
    group_by_key = dict(zip(accuracies.model, accuracies.group, strict=True))
    group_by_key |= {group: group for group in accuracies.group}
    groups = []
    for row in frame.row:
        known = [key for key in row.split(KEY_SEPARATOR) if key in group_by_key]
        groups.append(group_by_key[known[0]])
    return groups


def furthest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort by the difference over its margin towards 0, so percentages and shares rank together."""
    below = frame.difference - frame.difference_low
    above = frame.difference_high - frame.difference
    margin = below.where(frame.difference > 0, above)
    distance = frame.difference.abs() / margin
    return frame.loc[distance.sort_values(ascending=False, kind="stable").index]
