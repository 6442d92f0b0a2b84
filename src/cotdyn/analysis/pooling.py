"""How a number is taken over several datasets. Every table, figure and sentence gets it here, so that they agree."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.intervals import Estimate, mean_estimate, share_estimate
from cotdyn.analysis.measures import RANGES
from cotdyn.analysis.resample import Resampler, average, divide

CELL = ["model", "dataset"]


class Pool(NamedTuple):
    """Each question counts once. With `by_dataset` each dataset does, which is how the paper averages its nine."""

    resampler: Resampler
    by_dataset: bool
    samples: Mapping[str, int]  # by model: the traces of a question share its weight

    def draws(self, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
        """The mean over the rows where `values` is defined."""
        values = values.astype(float).dropna()
        rows = rows.loc[values.index, [*CELL, "unit"]]
        if self.by_dataset:
            return average(
                [self.resampler.mean(part, values[part.index]) for _, part in rows.groupby(CELL)]
            )
        weights = self._weights(rows)
        return divide(
            self.resampler.total(rows, weights * values), self.resampler.total(rows, weights)
        )

    def share(self, rows: pd.DataFrame, hits: pd.Series) -> Estimate:
        return share_estimate(self.draws(rows, hits), rows, self._weights(rows))

    def measure(self, rows: pd.DataFrame, name: str) -> Estimate:
        """The mean of one of `measures.NUMBERS`."""
        return mean_estimate(
            self.draws(rows, rows[name]), rows[rows[name].notna()], *RANGES.get(name, (0, 1))
        )

    def _weights(self, rows: pd.DataFrame) -> pd.Series:
        if self.by_dataset:
            return 1 / rows.groupby(CELL).unit.transform("size")
        return 1 / rows.model.map(self.samples).astype(float)
