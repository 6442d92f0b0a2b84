"""The seeded bootstrap.

A statistic is computed as an array of draws. Element 0 is the estimate, and the rest come from
resampling each dataset's units: its questions, or its passages where questions share one. All
statistics share the same resamples, so arithmetic on draws gives the paired interval of a
difference or a ratio.
"""

import numpy as np
import pandas as pd

from cotdyn.analysis import means
from cotdyn.analysis.intervals import Estimate, share_estimate
from cotdyn.analysis.measures import range_of
from cotdyn.plumbing import draw

RESAMPLES = 1000
# A resampler keeps the draws of this many sums at most, to use them again.
TOTALS_KEPT = 1000


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide draws by draws. The result is NaN where the divisor is 0."""
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom != 0)


def average(statistics: list[np.ndarray]) -> np.ndarray:
    """Return, for each draw, the unweighted mean of the statistics that are defined in it."""
    stack = np.array(statistics).reshape(len(statistics), RESAMPLES + 1)
    return divide(np.nansum(stack, axis=0), np.isfinite(stack).sum(axis=0))


def _times_picked(units: int, seed: int) -> np.ndarray:
    """Return how often each unit is in each draw, as a (units, draws) array."""
    picks = np.random.default_rng(seed).integers(units, size=(RESAMPLES, units))
    resamples = [np.bincount(picked, minlength=units) for picked in picks]
    return np.array([np.ones(units), *resamples]).T


class Resampler:
    """`units` numbers the frame's clusters. Rows that are given to a method carry it as `unit`."""

    def __init__(self, frame: pd.DataFrame, seed: int) -> None:
        self._seed = draw(seed, "studentised bootstrap")
        clusters = frame.groupby(["dataset", "cluster"])
        self.units = clusters.ngroup()
        units_per_dataset = clusters.size().groupby(level="dataset").size()
        blocks = [np.empty((0, RESAMPLES + 1))]
        for dataset, units in units_per_dataset.items():
            blocks.append(_times_picked(units, draw(seed, "bootstrap", dataset)))
        self._weights = np.ascontiguousarray(np.concatenate(blocks))
        self._latest_totals: dict[tuple[int, bytes], np.ndarray] = {}

    def _total(self, units: np.ndarray, addends: np.ndarray) -> np.ndarray:
        """Return the draws of a sum, given each addend's unit. Callers must not change them."""
        if not len(units):
            return np.zeros(RESAMPLES + 1)
        first = units.min()
        sums = np.bincount(units - first, addends).astype(float)
        # Many shares have the same denominator, and many have no hit at all.
        key = (first, sums.tobytes())
        if key not in self._latest_totals:
            if len(self._latest_totals) == TOTALS_KEPT:
                self._latest_totals.clear()
            weights = self._weights[first : units.max() + 1]
            # A matrix product would not repeat: BLAS orders its sums by the number of threads.
            self._latest_totals[key] = np.einsum("u,ur->r", sums, weights)
        return self._latest_totals[key]

    def quotient(self, rows: pd.DataFrame, top: pd.Series, bottom: pd.Series) -> np.ndarray:
        """Return the draws of one sum over another."""
        units = rows["unit"].to_numpy()
        top_total = self._total(units, top.to_numpy(float))
        return divide(top_total, self._total(units, bottom.to_numpy(float)))

    def mean(self, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
        """Return the draws of the mean, over the rows where `values` is defined."""
        return self.mean_of_array(rows["unit"].to_numpy(), values.to_numpy(float, na_value=np.nan))

    def mean_of_array(self, units: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Do as `mean` does, given each value's unit. An undefined value is NaN."""
        is_defined = ~np.isnan(values)
        sums = self._total(units, np.where(is_defined, values, 0))
        return divide(sums, self._total(units, is_defined))

    def share(self, rows: pd.DataFrame, hits: pd.Series) -> Estimate:
        return share_estimate(self.mean(rows, hits), rows)

    def paired_share(self, rows: pd.DataFrame, first: pd.Series, second: pd.Series) -> Estimate:
        """Estimate the share of rows in which `first` holds, minus that in which `second` does."""
        return means.paired_share(rows, first.astype(float) - second.astype(float))

    def continuous(
        self,
        rows: pd.DataFrame,
        values: pd.Series,
        limits: tuple[float, float],
        weights: pd.Series | None = None,
    ) -> Estimate:
        """Estimate the mean of values that lie within these limits."""
        return means.continuous(rows, values, weights, limits=limits, seed=self._seed)

    def measure(self, rows: pd.DataFrame, name: str) -> Estimate:
        """Estimate the mean of one of `measures.NUMBERS`, or of a column that lies from 0 to 1."""
        return self.continuous(rows, rows[name], range_of(name))

    def mean_difference(self, rows: pd.DataFrame, name: str) -> Estimate:
        """Estimate the mean of a column that holds the difference of two probabilities."""
        return self.continuous(rows, rows[name], (-1, 1))
