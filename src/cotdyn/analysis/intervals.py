"""95% intervals that keep their coverage on a few questions. `means` has those of a plain mean.

There the bootstrap's own percentiles are too narrow. Most functions here take a statistic's draws
(see `bootstrap`), and the rows that it rests on, with their `dataset` and `unit`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special  # It loads in a quarter of the time of scipy.stats.

# The normal distribution's 97.5% point.
Z = float(special.ndtri(0.975))
# A variance or a standard deviation below these is only rounding.
NO_VARIANCE = 1e-12
NO_SPREAD = 1e-9


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    undefined: int = 0  # In this many resamples the statistic was undefined.

    @classmethod
    def from_columns(cls, row: Any, name: str) -> "Estimate":
        return cls(row[name], row[f"{name}_low"], row[f"{name}_high"])

    @property
    def below(self) -> float:
        return self.value - self.low

    @property
    def above(self) -> float:
        return self.high - self.value

    def within(self, least: float, most: float) -> "Estimate":
        """Clip the interval to these bounds, but never so far that it excludes the value."""
        ends = np.clip([self.low, self.high], min(least, self.value), max(most, self.value))
        low, high = ends.tolist()
        return self._replace(low=low, high=high)

    def in_percent(self) -> "Estimate":
        return self._replace(value=100 * self.value, low=100 * self.low, high=100 * self.high)

    def columns(self, name: str) -> dict[str, float]:
        """Return the three columns that hold it in a frame."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def percent_columns(self, name: str) -> dict[str, float]:
        return self.in_percent().columns(name)


def student(freedom: int) -> float:
    """Return the 97.5% point of Student's t."""
    return float(special.stdtrit(freedom, 0.975))


def wilson(share: float, n: float, scale: float = 1) -> tuple[float, float]:
    """Return the ends of Wilson's interval, each multiplied by `scale`."""
    centre = share + Z * Z / (2 * n)
    half_width = Z * math.sqrt(share * (1 - share) / n + Z * Z / (4 * n * n))
    divisor = 1 + Z * Z / n
    low = 0.0 if share == 0 else (centre - half_width) / divisor
    high = 1.0 if share == 1 else (centre + half_width) / divisor
    return scale * low, scale * high


def _units_and_freedom(rows: pd.DataFrame) -> tuple[int, int]:
    """Count the units, and the degrees of freedom that they leave within their datasets."""
    units = len(rows["unit"].unique())
    return units, units - len(rows["dataset"].unique())


def _widening(rows: pd.DataFrame) -> float:
    """Return Student's margin over the bootstrap's."""
    units, freedom = _units_and_freedom(rows)
    if freedom <= 0:
        return math.nan  # With one unit a dataset, every resample is the same.
    return math.sqrt(units / freedom) * student(freedom) / Z


def _resamples(draws: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the resamples in which the statistic is defined, and the number of the others."""
    finite = np.isfinite(draws[1:])
    return draws[1:][finite], int((~finite).sum())


def estimate(draws: np.ndarray, rows: pd.DataFrame) -> Estimate:
    """Return the percentile interval, widened by Student's factor."""
    value = float(draws[0])
    if math.isnan(value):
        return Estimate()
    resamples, undefined = _resamples(draws)
    if not len(resamples):
        return Estimate(value, undefined=undefined)
    margins = np.percentile(resamples, [2.5, 97.5]) - value
    low, high = (value + _widening(rows) * margins).tolist()
    return Estimate(value, low, high, undefined)


def bonett_price(value: float, variance: float, units: int, widest: float = 1) -> Estimate:
    """Give a difference of paired shares its interval, from that difference's variance.

    Most pairs do not differ at all, and the spread of a few that do would exclude 0 far too often.
    So one question is added at -1 and one at +1, as Bonett and Price do.
    """
    centre = units * value / (units + 2)
    # Sum the squared deviations from the new centre, of the questions and of the two added ones.
    own_squares = units * (units - 1) * variance
    squares = own_squares + units * (value - centre) ** 2 + 2 * (1 + centre**2)
    margin = Z * math.sqrt(squares) / (units + 2)
    low = min(value, centre - margin)
    high = max(value, centre + margin)
    return Estimate(value, low, high).within(-widest, widest)


def paired_estimate(draws: np.ndarray, rows: pd.DataFrame) -> Estimate:
    """Estimate a difference of two shares of the same questions, whose denominators differ."""
    value = float(draws[0])
    if math.isnan(value):
        return Estimate()
    resamples, undefined = _resamples(draws)
    units, freedom = _units_and_freedom(rows)
    if not len(resamples) or freedom <= 0:
        return Estimate(value, undefined=undefined)
    variance = resamples.var() * units / freedom
    return bonett_price(value, variance, units)._replace(undefined=undefined)


def _effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size."""
    return weights.sum() ** 2 / (weights**2).sum()


def share_estimate(
    draws: np.ndarray, rows: pd.DataFrame, weights: pd.Series | None = None
) -> Estimate:
    """Return Wilson's interval at the sample size that gives the bootstrap's variance.

    That size is kept between the number of units and the number of traces. A share of none or all
    shows no variance, so it counts units. `weights` are the rows' weights in the share, if unequal.
    """
    share = float(draws[0])
    if math.isnan(share):
        return Estimate()
    share = min(max(share, 0.0), 1.0)
    if weights is None:
        _, unit_weights = np.unique(rows.unit.to_numpy(), return_counts=True)
        trace_weights = np.ones(len(rows))
    else:
        unit_weights = weights.groupby(rows.unit.to_numpy()).sum().to_numpy()
        trace_weights = weights.to_numpy()
    units = _effective_size(unit_weights)
    traces = _effective_size(trace_weights)

    resamples, undefined = _resamples(draws)
    variance = resamples.var() * _widening(rows) ** 2 if len(resamples) else 0
    size = units
    if variance > NO_VARIANCE:
        size = min(max(share * (1 - share) / variance, units), traces)
    low, high = wilson(share, size)
    return Estimate(share, low, high, undefined)


def correlation_of(first: np.ndarray, second: np.ndarray) -> float:
    """Correlate two statistics over the resamples that define both; 0 if either never varies."""
    both = np.array([first[1:], second[1:]])
    both = both[:, np.isfinite(both).all(axis=0)]
    if both.size and both.std(axis=1).min() > NO_SPREAD:
        return float(np.corrcoef(both)[0, 1])
    return 0


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Return first minus second of independent estimates, by Newcombe's method."""
    gap = first.value - second.value
    low = gap - math.hypot(first.below, second.above)
    high = gap + math.hypot(first.above, second.below)
    return Estimate(gap, low, high)


def capped_ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Return min(top / bottom, 1) of independent estimates.

    Its interval spans every ratio r for which the interval of top - r × bottom holds 0.
    """
    value = min(top.value / bottom.value, 1)
    ratios = np.linspace(0, 1, 10_001)
    gaps = top.value - ratios * bottom.value
    too_low = gaps > np.hypot(top.below, ratios * bottom.above)
    too_high = -gaps > np.hypot(top.above, ratios * bottom.below)
    plausible = [value, *ratios[~too_low & ~too_high]]
    return Estimate(value, float(min(plausible)), float(max(plausible)))


def ratio(top: Estimate, bottom: Estimate, correlation: float = 0) -> Estimate:
    """Divide two shares as `capped_ratio` does, but uncapped, in Donner and Zou's closed form."""
    if not bottom.value > 0 or math.isnan(top.value):
        return Estimate()

    # Each end of the interval is a root of a r² - 2 b r + c, which is q / a or c / q.
    def quadratic(top_margin: float, bottom_margin: float) -> tuple[float, float, float]:
        a = bottom.value**2 - bottom_margin**2
        b = top.value * bottom.value - correlation * top_margin * bottom_margin
        c = top.value**2 - top_margin**2
        q = b + math.sqrt(max(0, b**2 - a * c))
        return a, c, q

    _, c, q = quadratic(top.below, bottom.above)
    low = c / q if q else 0.0
    a, _, q = quadratic(top.above, bottom.below)
    return Estimate(top.value / bottom.value, low, q / a)
