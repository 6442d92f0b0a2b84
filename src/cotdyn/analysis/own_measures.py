"""Give a researcher's own per-trace values the intervals of cotdyn's tables."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cotdyn.analysis import means
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.intervals import Estimate
from cotdyn.errors import CotdynError, unknown

RESULTS = ["mean", "low", "high", "n", "left_out"]
QUESTION = ["dataset", "question_id"]
UNBOUNDED = (-math.inf, math.inf)
# It takes one group's rows, of which each has a `value`.
Estimator = Callable[[pd.DataFrame], Estimate]


def estimate(traces: pd.DataFrame, column: str, by: Sequence[str], seed: int) -> pd.DataFrame:
    rows = _values(traces, column, by)
    resampler = Resampler(rows, seed)
    is_share = _is_share(rows.value)

    def mean(group: pd.DataFrame) -> Estimate:
        if is_share:
            return resampler.share(group, group.value)
        return resampler.continuous(group, group.value, UNBOUNDED)

    return _by_group(rows.assign(unit=resampler.units), by, mean)


def difference(
    a: pd.DataFrame, b: pd.DataFrame, column: str, by: Sequence[str], seed: int
) -> pd.DataFrame:
    sides = [_values(traces, column, by) for traces in (a, b)]
    keys = [*_group_columns(by), *QUESTION]
    first, second = (
        side.groupby(keys, dropna=False, sort=False, as_index=False).agg(
            value=("value", "mean"), cluster=("cluster", "first")
        )
        for side in sides
    )
    rows = first.merge(second, "outer", on=keys, suffixes=("_a", "_b"), indicator="sides")
    if not (rows.sides == "both").any():
        raise CotdynError(
            "a and b have no question in common, so nothing can be paired. Each pair needs the "
            f"same {', '.join([*QUESTION, *by])}."
        )
    rows = rows.assign(
        value=rows.value_a - rows.value_b, cluster=rows.cluster_a.fillna(rows.cluster_b)
    )
    resampler = Resampler(rows, seed)
    are_shares = all(_is_share(side.value) for side in sides)

    def mean(group: pd.DataFrame) -> Estimate:
        if are_shares:
            return means.paired_share(group, group.value)
        return resampler.continuous(group, group.value, UNBOUNDED)

    return _by_group(rows.assign(unit=resampler.units), by, mean)


def _values(traces: pd.DataFrame, column: str, by: Sequence[str]) -> pd.DataFrame:
    """Return each trace's question, `cluster`, `value` and groups."""
    if not isinstance(traces, pd.DataFrame) or traces.empty:
        raise CotdynError("There are no traces. Give some rows of cotdyn.load, as a DataFrame.")
    for name in (column, *by, *QUESTION):
        if not isinstance(name, str):
            raise CotdynError("Give a column's name. `traces.assign` makes a column of values.")
        if name not in traces:
            raise unknown("column", name, map(str, traces.columns))
    rows = traces.reset_index(drop=True)
    groups = {own: rows[name] for own, name in zip(_group_columns(by), by, strict=True)}
    cluster = rows.get("cluster", rows.question_id).fillna(rows.question_id)
    return rows[QUESTION].assign(cluster=cluster, value=_numbers(rows[column]), **groups)


def _group_columns(by: Sequence[str]) -> list[str]:
    """Name the groups' columns apart, since a user's may be called `dataset` or `value`."""
    return [f"by {name}" for name in by]


def _numbers(values: pd.Series) -> np.ndarray:
    cure = "Give each trace one finite number, or True or False, or a null to leave it out."
    try:
        numbers = values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise CotdynError(f"'{values.name}' does not hold numbers. {cure}") from None
    if np.isinf(numbers).any():
        raise CotdynError(f"'{values.name}' holds an infinite value. {cure}")
    return numbers


def _is_share(values: pd.Series) -> bool:
    return bool(values.dropna().isin([0, 1]).all())


def _by_group(rows: pd.DataFrame, by: Sequence[str], estimator: Estimator) -> pd.DataFrame:
    groups = rows.groupby(_group_columns(by), dropna=False) if by else [((), rows)]
    table = []
    for names, group in groups:
        counted = group.dropna(subset="value")
        mean, low, high, _ = estimator(counted)
        table.append([*names, mean, low, high, len(counted), len(group) - len(counted)])
    return pd.DataFrame(table, columns=[*by, *RESULTS])
