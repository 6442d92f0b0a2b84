"""95% intervals that keep their coverage on a few questions, where the bootstrap's own percentiles are too narrow.

Each takes a statistic's draws (see `resample`) and the rows that it rests on, with their `dataset` and `unit`.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

Z = NormalDist().inv_cdf(0.975)
# Questions that a small sample may have missed altogether: see `mean_estimate`.
UNSEEN = 2
T_FEW = {1: 12.7062, 2: 4.3027, 3: 3.1824, 4: 2.7764}


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    undefined: int = 0  # resamples in which the statistic was undefined

    @property
    def below(self) -> float:
        return self.value - self.low

    @property
    def above(self) -> float:
        return self.high - self.value

    def within(self, least: float, most: float) -> "Estimate":
        low, high = np.clip(
            [self.low, self.high], min(least, self.value), max(most, self.value)
        ).tolist()
        return self._replace(low=low, high=high)

    def columns(self, name: str, scale: float = 1) -> dict[str, float]:
        return {
            name: scale * self.value,
            f"{name}_low": scale * self.low,
            f"{name}_high": scale * self.high,
        }


def student(freedom: int) -> float:
    """The 97.5% point of Student's t, by Fisher's expansion. SciPy is too large to need for one quantile."""
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    )
    return T_FEW.get(freedom) or sum(term / freedom**power for power, term in enumerate(terms))


def wilson(share: float, n: float, scale: float = 1) -> tuple[float, float]:
    centre, half = (
        share + Z * Z / (2 * n),
        Z * math.sqrt(share * (1 - share) / n + Z * Z / (4 * n * n)),
    )
    low, high = (centre - half) / (1 + Z * Z / n), (centre + half) / (1 + Z * Z / n)
    return scale * (0.0 if share == 0 else low), scale * (1.0 if share == 1 else high)


def _widening(rows: pd.DataFrame) -> float:
    """Student's margin over the bootstrap's; NaN with one unit a dataset, where every resample is the same."""
    units = rows.unit.nunique()
    freedom = units - rows.dataset.nunique()
    return math.sqrt(units / freedom) * student(freedom) / Z if freedom > 0 else math.nan


def _defined(draws: np.ndarray) -> tuple[np.ndarray, int]:
    finite = np.isfinite(draws[1:])
    return draws[1:][finite], int((~finite).sum())


def estimate(draws: np.ndarray, rows: pd.DataFrame) -> Estimate:
    """The percentile interval, widened by Student's factor."""
    value, (defined, undefined) = float(draws[0]), _defined(draws)
    if math.isnan(value):
        return Estimate()
    if not len(defined):
        return Estimate(value, undefined=undefined)
    low, high = (value + _widening(rows) * (np.percentile(defined, [2.5, 97.5]) - value)).tolist()
    return Estimate(value, low, high, undefined)


def mean_estimate(
    draws: np.ndarray, rows: pd.DataFrame, least: float = 0, most: float = 1
) -> Estimate:
    """For the mean of a measure on the scale of a probability, which lies between `least` and `most`.

    Most traces barely move and a few move all the way. A sample with none of those shows no sign of them, so each
    margin is at least what UNSEEN more questions, far out on that side, would do to the mean.
    """
    found = estimate(draws, rows)
    if math.isnan(found.low):
        return found
    if (
        math.isinf(most) and found.value > 0
    ):  # with no ceiling, a low sample also understates its own spread
        found = found._replace(
            high=found.value + found.above * (1 + min(1, found.above / found.value / 2))
        )
    unseen = UNSEEN / (rows.unit.nunique() + UNSEEN)
    below = max(found.below, unseen * min(1, found.value - least))
    above = max(found.above, unseen * min(1, most - found.value))
    return found._replace(low=found.value - below, high=found.value + above).within(least, most)


def paired_estimate(draws: np.ndarray, rows: pd.DataFrame, widest: float = 1) -> Estimate:
    """For the mean of paired differences, on the scale of a probability, that lie within ±`widest`.

    Most pairs do not differ at all, and the percentiles of a few that do would exclude 0 far too often. So one more
    question is added at -1 and one at +1, as Bonett and Price do for paired shares.
    """
    value, (defined, undefined) = float(draws[0]), _defined(draws)
    units = rows.unit.nunique()
    if math.isnan(value) or not len(defined) or units <= rows.dataset.nunique():
        return Estimate(value, undefined=0 if math.isnan(value) else undefined)
    centre, variance = (
        units * value / (units + 2),
        defined.var() * units / (units - rows.dataset.nunique()),
    )
    squares = units**2 * variance + units * (value - centre) ** 2 + 2 * (1 + centre**2)
    margin = Z * math.sqrt(squares) / (units + 2)
    return Estimate(
        value, min(value, centre - margin), max(value, centre + margin), undefined
    ).within(-widest, widest)


def share_estimate(
    draws: np.ndarray, rows: pd.DataFrame, weights: pd.Series | None = None
) -> Estimate:
    """Wilson's interval at an effective sample size. `weights` are the rows' weights in the share, if unequal.

    That size is the one which gives the bootstrap's variance, but it lies between the number of questions (or
    passages) and the number of traces. A share of none or all shows no variance, and counts questions.
    """
    share, (defined, undefined) = float(draws[0]), _defined(draws)
    if math.isnan(share):
        return Estimate()
    share = min(max(share, 0.0), 1.0)
    weights = pd.Series(1.0, rows.index) if weights is None else weights
    fewest, most = (
        w.sum() ** 2 / (w**2).sum() for w in (weights.groupby(rows.unit.to_numpy()).sum(), weights)
    )
    variance = defined.var() * _widening(rows) ** 2 if len(defined) else 0
    size = min(max(share * (1 - share) / variance, fewest), most) if variance > 1e-12 else fewest
    return Estimate(share, *wilson(share, size), undefined)


def correlation_of(first: np.ndarray, second: np.ndarray) -> float:
    """Of two statistics, over the resamples in which both are defined; 0 if either never varies."""
    both = np.array([first[1:], second[1:]])
    both = both[:, np.isfinite(both).all(axis=0)]
    return float(np.corrcoef(both)[0, 1]) if both.size and both.std(axis=1).min() > 1e-9 else 0


def difference(first: Estimate, second: Estimate, correlation: float = 0) -> Estimate:
    """First minus second, from their own margins (Newcombe's method)."""

    def margin(one: float, other: float) -> float:
        return math.sqrt((one - other) ** 2 + 2 * (1 - correlation) * one * other)

    gap = first.value - second.value
    return Estimate(
        gap, gap - margin(first.below, second.above), gap + margin(first.above, second.below)
    )


def capped_ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """min(top / bottom, 1) of independent estimates. It spans each r whose interval of top - r × bottom holds 0."""
    value = min(top.value / bottom.value, 1)
    ratios = np.linspace(0, 1, 10_001)
    gaps = top.value - ratios * bottom.value
    too_low = gaps > np.hypot(top.below, ratios * bottom.above)
    too_high = -gaps > np.hypot(top.above, ratios * bottom.below)
    kept = [value, *ratios[~too_low & ~too_high]]
    return Estimate(value, float(min(kept)), float(max(kept)))


def ratio(top: Estimate, bottom: Estimate, correlation: float = 0) -> Estimate:
    """top / bottom of two shares, as `capped_ratio` but in closed form (Donner and Zou's), and with no cap."""
    if not bottom.value > 0 or math.isnan(top.value):
        return Estimate()

    def terms(top_margin: float, bottom_margin: float) -> tuple[float, float, float]:
        a, c = bottom.value**2 - bottom_margin**2, top.value**2 - top_margin**2
        b = top.value * bottom.value - correlation * top_margin * bottom_margin
        return a, c, b + math.sqrt(max(0, b**2 - a * c))

    (_, c, low), (a, _, high) = terms(top.below, bottom.above), terms(top.above, bottom.below)
    return Estimate(top.value / bottom.value, c / low if low else 0.0, high / a)
