"""The mean of a value over traces, with an interval that counts questions and not traces.

Rows carry their `dataset`, and their `unit`: the question, or the passage that questions share.
`weights` are the rows' weights in the mean, if they are unequal. A null value is left out.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.intervals import NO_SPREAD, Estimate, bonett_price, student

# A continuous value on fewer units than this gets no interval.
MIN_UNITS = 10
# By Cochran's rule, Student's t needs this many units for each squared unit of skewness.
COCHRAN = 25
RESAMPLES = 1000
# A resample that misses a sample's few outliers has almost no spread, and so a boundless t. The
# bootstrap may therefore stretch a margin only this far beyond Student's.
MAX_STRETCH = 2.5


class _Units(NamedTuple):
    """A mean, and each unit's part in its error."""

    mean: float
    # A unit's weighted deviation from its dataset's mean. Their squares sum to the variance.
    errors: np.ndarray
    freedom: int

    @property
    def variance(self) -> float:
        return float((self.errors**2).sum()) * len(self.errors) / self.freedom


def _by_unit(rows: pd.DataFrame, values: pd.Series, weights: pd.Series | None) -> _Units | None:
    value = values.to_numpy(float, na_value=np.nan)
    weight = np.ones(len(rows)) if weights is None else weights.to_numpy(float)
    is_defined = ~np.isnan(value)
    value = value[is_defined]
    weight = weight[is_defined]
    if not weight.sum() > 0:
        return None
    weight = weight / weight.sum()
    weighted = weight * value

    # The datasets are given, and only their questions are drawn. So a gap between datasets is not
    # an error.
    dataset, names = pd.factorize(rows.dataset.array[is_defined])
    dataset_weights = np.bincount(dataset, weight)
    dataset_means = np.bincount(dataset, weighted) / np.where(dataset_weights, dataset_weights, 1)
    _, unit = np.unique(rows.unit.to_numpy()[is_defined], return_inverse=True)
    errors = np.bincount(unit, weighted - weight * dataset_means[dataset])
    mean = math.fsum(weighted)
    return _Units(mean, errors, freedom=len(errors) - len(names))


def continuous(
    rows: pd.DataFrame,
    values: pd.Series,
    weights: pd.Series | None = None,
    *,
    limits: tuple[float, float],
    seed: int,
) -> Estimate:
    """Estimate the mean of a continuous value, or of paired differences of one.

    The interval is Student's. Where the values are skewed, a studentised bootstrap may widen it.
    """
    units = _by_unit(rows, values, weights)
    if units is None:
        return Estimate()
    if len(units.errors) < MIN_UNITS or units.freedom <= 0:
        return Estimate(units.mean)

    error = math.sqrt(units.variance)
    below = student(units.freedom)
    above = below
    if error > NO_SPREAD and _is_skewed(units.errors):
        least_t, most_t = _bootstrap_t(units.errors, seed)
        below = np.clip(most_t, below, MAX_STRETCH * below)
        above = np.clip(-least_t, above, MAX_STRETCH * above)
    low = units.mean - below * error
    high = units.mean + above * error
    return Estimate(units.mean, low, high).within(*limits)


def _is_skewed(errors: np.ndarray) -> bool:
    skewness = (errors**3).mean() / (errors**2).mean() ** 1.5
    return len(errors) < COCHRAN * skewness**2


def _bootstrap_t(errors: np.ndarray, seed: int) -> tuple[float, float]:
    """Return the 2.5% and 97.5% points of the t statistic, over resamples of the units."""
    count = len(errors)
    resamples = np.random.default_rng(seed).choice(errors, (RESAMPLES, count))
    standard_errors = resamples.std(axis=1, ddof=1) / math.sqrt(count)
    t = resamples.mean(axis=1) / np.maximum(standard_errors, np.finfo(np.float32).tiny)
    least, most = np.percentile(t, [2.5, 97.5])
    return least, most


def paired_share(
    rows: pd.DataFrame,
    differences: pd.Series,
    weights: pd.Series | None = None,
    *,
    widest: float = 1,
) -> Estimate:
    """Estimate a difference of two shares from each row's own difference, such as -1, 0 or 1."""
    units = _by_unit(rows, differences, weights)
    if units is None:
        return Estimate()
    if units.freedom <= 0:
        return Estimate(units.mean)
    return bonett_price(units.mean, units.variance, len(units.errors), widest)
