"""One-sided tests that one value is larger than another, and their correction.

A test takes values indexed by their `unit`: the question, or the passage that questions share.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special


def paired_p(differences: pd.Series) -> float:
    """Test that the mean difference is above 0.

    The statistic is the sum of the units' differences, over the root of the sum of their squares.
    On differences of -1, 0 and 1 that is McNemar's, and on shares minus ½ it is the sign test's.
    """
    if differences.empty:
        return math.nan
    sums = differences.groupby(level=0).sum()
    spread = math.sqrt((sums**2).sum())
    if spread == 0:
        return 1.0
    return float(special.ndtr(-sums.sum() / spread))


def unpaired_p(first: pd.Series, second: pd.Series) -> float:
    """Test that the first mean is above the second, by Welch's t on the units' means."""
    sides = [values.groupby(level=0).mean() for values in (first, second)]
    variances = np.array([side.sem() ** 2 for side in sides])
    if not variances.sum() > 0:
        return math.nan  # A side has under two units, or nothing varies.
    freedoms = np.array([len(side) - 1 for side in sides])
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    t = (sides[0].mean() - sides[1].mean()) / math.sqrt(variances.sum())
    return float(special.stdtr(freedom, -t))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Correct p-values for their number, by Holm's method. A NaN counts as 1, and stays NaN."""
    order = np.argsort(p_values)  # This puts NaN last.
    tests_left = np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(tests_left * np.asarray(p_values)[order])
    return np.minimum(corrected, 1)
