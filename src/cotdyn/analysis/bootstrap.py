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

    def total(self, rows: pd.DataFrame, values: pd.Series | None = None) -> np.ndarray:
        """Return the draws of the sum of `values`, or of the number of rows."""
        if rows.empty:
            return np.zeros(RESAMPLES + 1)
        units = rows.unit.to_numpy()
        first = units.min()
        addends = None if values is None else values.to_numpy(float)
        sums = np.bincount(units - first, addends).astype(float)
        # A matrix product would not repeat, since BLAS orders its sums by the number of threads.
        return np.einsum("u,ur->r", sums, self._weights[first : units.max() + 1])

    def quotient(self, rows: pd.DataFrame, top: pd.Series, bottom: pd.Series) -> np.ndarray:
        """Return the draws of one sum over another."""
        return divide(self.total(rows, top), self.total(rows, bottom))

    def mean(self, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
        """Return the draws of the mean, over the rows where `values` is defined."""
        values = values.astype(float)
        return self.quotient(rows, values.fillna(0), values.notna())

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
