"""Learn how long a model's responses are, while the longest of them are still being written.

The first responses to end are the short ones, so their mean is too low. An unfinished response is
evidence too: it will be longer than it is now. This fits a log-logistic distribution to both kinds,
by trying every pair of a median and a shape.
"""

from typing import NamedTuple

import numpy as np

# This is added to every length. Otherwise a few responses of a word or two would count as a wide
# spread, and so as a sign of very long ones to come.
OFFSET = 32
MEDIANS = np.geomspace(OFFSET, 65536, 120)[:, None]
# The higher the shape, the more alike the lengths are.
SHAPES = np.geomspace(1.5, 24, 17)
USUAL_SHAPE = 3
# Before any response is seen, these are the standard deviations of the two logarithms.
MEDIAN_DOUBT = 1.0
SHAPE_DOUBT = 0.4
# A pair is plausible if its log-likelihood is within this much of the best.
PLAUSIBLE = 0.5


class Distribution(NamedTuple):
    median: np.ndarray
    shape: np.ndarray

    def log_odds_within(self, length: np.ndarray | int) -> np.ndarray:
        """Return the log-odds that a response ends before it has this length."""
        return self.shape * np.log((length + OFFSET) / self.median)

    def log_share_reaching(self, length: np.ndarray | int) -> np.ndarray:
        return -np.log1p(np.exp(self.log_odds_within(length)))

    def chance_of_more(self, so_far: np.ndarray, more: np.ndarray) -> np.ndarray:
        """Return the chance that a response of `so_far` tokens gets at least `more`."""
        return np.exp(self.log_share_reaching(so_far + more) - self.log_share_reaching(so_far))


CANDIDATES = Distribution(MEDIANS, SHAPES)


class Lengths:
    def __init__(self, usual_length: int) -> None:
        median_score = np.log(MEDIANS / (usual_length + OFFSET)) / MEDIAN_DOUBT
        shape_score = np.log(SHAPES / USUAL_SHAPE) / SHAPE_DOUBT
        # The log-likelihood of each candidate, up to a constant.
        self._fit = -(median_score**2 + shape_score**2) / 2

    def add(self, length: int, cut_off: bool) -> None:
        """Take in a finished response. One that was cut off would have been longer."""
        reaching = CANDIDATES.log_share_reaching(length)
        self._fit += reaching
        if not cut_off:
            # This is the logarithm of the rate at which responses end at that length.
            self._fit += np.log(SHAPES) + CANDIDATES.log_odds_within(length) + reaching

    def plausible(self, unfinished: np.ndarray) -> list[Distribution]:
        """Return the shortest, likeliest and longest fit, given the unfinished lengths too."""
        fit = self._fit + CANDIDATES.log_share_reaching(unfinished[:, None, None]).sum(axis=0)
        by_median = fit.max(axis=1)
        rows = np.flatnonzero(by_median >= by_median.max() - PLAUSIBLE)
        chosen = [rows[0], by_median.argmax(), rows[-1]]
        return [Distribution(MEDIANS[row], SHAPES[fit[row].argmax()]) for row in chosen]
