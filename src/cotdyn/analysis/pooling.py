"""Take a number over several datasets. Every table, figure and sentence does it here, to agree."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import means
from cotdyn.analysis.bootstrap import Resampler, average
from cotdyn.analysis.intervals import Estimate, share_estimate
from cotdyn.analysis.measures import range_of

CELL = ["model", "dataset"]


def _where_defined(rows: pd.DataFrame, values: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Return the values that are defined, after the rows that they belong to."""
    if values.index.equals(rows.index) and not values.hasnans:
        return rows, values
    values = values.dropna()
    return rows.loc[values.index, [*CELL, "unit"]], values


def _cells(rows: pd.DataFrame) -> list[np.ndarray]:
    """Return the positions of each cell's rows, in the order of the cells' names.

    `groupby` does the same in several times as long, and a run asks for this thousands of times.
    """
    model, _ = pd.factorize(rows["model"].array, sort=True)
    dataset, _ = pd.factorize(rows["dataset"].array, sort=True)
    cell = model * len(rows) + dataset
    return [np.flatnonzero(cell == number) for number in np.unique(cell)]


class Pool(NamedTuple):
    resampler: Resampler
    # If so, each dataset counts once, as in the paper's averages. If not, each question does.
    by_dataset: bool
    # Each model's number of samples. The traces of a question share its weight.
    samples: Mapping[str, float]

    def draws(self, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
        """Return the draws of the mean, over the rows where `values` is defined."""
        rows, values = _where_defined(rows, values.astype(float))
        if self.by_dataset:
            units = rows["unit"].to_numpy()
            numbers = values.to_numpy()
            mean = self.resampler.mean_of_array
            return average([mean(units[cell], numbers[cell]) for cell in _cells(rows)])
        weights = self._weights(rows)
        return self.resampler.quotient(rows, weights * values, weights)

    def share(self, rows: pd.DataFrame, hits: pd.Series) -> Estimate:
        return share_estimate(self.draws(rows, hits), rows, self._weights(rows))

    def paired_share(
        self, rows: pd.DataFrame, differences: pd.Series, widest: float = 1
    ) -> Estimate:
        """Estimate a difference of shares, from each row's own difference."""
        return means.paired_share(rows, differences, self._weights(rows), widest=widest)

    def continuous(
        self, rows: pd.DataFrame, values: pd.Series, limits: tuple[float, float]
    ) -> Estimate:
        """Estimate the mean of values that lie within these limits, over the rows that have one."""
        rows, values = _where_defined(rows, values)
        return self.resampler.continuous(rows, values, limits, self._weights(rows))

    def measure(self, rows: pd.DataFrame, name: str) -> Estimate:
        """Estimate the mean of one of `measures.NUMBERS`."""
        return self.continuous(rows, rows[name], range_of(name))

    def _weights(self, rows: pd.DataFrame) -> pd.Series:
        if self.by_dataset:
            weights = np.empty(len(rows))
            for cell in _cells(rows):
                weights[cell] = 1 / len(cell)
            return pd.Series(weights, rows.index)
        return 1 / rows.model.map(self.samples).astype(float)
