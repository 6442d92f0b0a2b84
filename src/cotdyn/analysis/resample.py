"""The seeded bootstrap.

A statistic is computed as an array of draws: element 0 is the estimate, and the rest come from resampling each
dataset's questions (passages, where questions share one). All statistics share the same resamples, so that arithmetic
on draws gives the paired interval of a difference or a ratio.
"""

import numpy as np
import pandas as pd

from cotdyn.analysis.intervals import Estimate, mean_estimate, share_estimate
from cotdyn.analysis.measures import RANGES
from cotdyn.plumbing import draw

RESAMPLES = 1000


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom != 0)


def average(draws: list[np.ndarray]) -> np.ndarray:
    """The unweighted mean of those that are defined."""
    stack = np.array(draws).reshape(len(draws), RESAMPLES + 1)
    return divide(np.nansum(stack, axis=0), np.isfinite(stack).sum(axis=0))


class Resampler:
    def __init__(self, frame: pd.DataFrame, seed: int) -> None:
        """`units` numbers the clusters of `frame`; the rows given to the methods carry it as `unit`."""
        groups = frame.groupby(["dataset", "cluster"])
        self.units = groups.ngroup()
        blocks = [np.empty((0, RESAMPLES + 1))]
        for dataset, count in groups.size().groupby(level="dataset").size().items():
            picks = np.random.default_rng(draw(seed, "bootstrap", dataset)).integers(
                count, size=(RESAMPLES, count)
            )
            blocks.append(
                np.array([np.ones(count), *(np.bincount(row, minlength=count) for row in picks)]).T
            )
        self._weights = np.ascontiguousarray(np.concatenate(blocks))

    def total(self, rows: pd.DataFrame, values: pd.Series | None = None) -> np.ndarray:
        """The sum of `values`, or the count of rows."""
        if rows.empty:
            return np.zeros(RESAMPLES + 1)
        units = rows.unit.to_numpy()
        sums = np.bincount(
            units - units.min(), None if values is None else values.to_numpy(float)
        ).astype(float)
        # Not a matrix product: BLAS orders its sums by the number of threads.
        return np.einsum("u,ur->r", sums, self._weights[units.min() : units.max() + 1])

    def mean(self, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
        """Over the rows where `values` is defined."""
        values = values.astype(float)
        return divide(self.total(rows, values.fillna(0)), self.total(rows, values.notna()))

    def share(self, rows: pd.DataFrame, hits: pd.Series) -> Estimate:
        return share_estimate(self.mean(rows, hits), rows)

    def measure(self, rows: pd.DataFrame, name: str) -> Estimate:
        """The mean of one of `measures.NUMBERS`, or of a column with values from 0 to 1."""
        return mean_estimate(
            self.mean(rows, rows[name]), rows[rows[name].notna()], *RANGES.get(name, (0, 1))
        )
