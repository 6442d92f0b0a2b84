"""Measures of a trajectory that do not merely restate its start, or count its steps.

The measures take (traces, probes) arrays, of traces that pass `has_curve`. `trusted` marks the
probes whose option mass is high enough to mean something.
"""

from functools import cache

import numpy as np

QUARTERS = np.linspace(0, 1, 5)


def has_curve(trusted: np.ndarray) -> np.ndarray:
    """Return whether each trace's first probe is trusted, and at least one other."""
    return trusted[..., 0] & trusted[..., 1:].any(axis=-1)


def interpolated(values: np.ndarray, trusted: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return one trace's values at these positions, from its trusted probes alone."""
    return np.interp(at, _positions(len(values))[trusted], values[trusted])


@cache
def _positions(probes: int) -> np.ndarray:
    return np.linspace(0, 1, probes)


def _last_index(marks: np.ndarray) -> np.ndarray:
    """Return the index of each trace's last marked probe, or -1 if it has none."""
    return np.where(marks, np.arange(marks.shape[1]), -1).max(axis=1, initial=-1)


def rise(confidence: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Return the gain in confidence up to the last trusted probe before the last step.

    The last probe has read the conclusion, so a rise up to it is only 1 minus the start. The result
    is NaN if no trusted probe lies between the first and the last.
    """
    before_last = _last_index(trusted[:, :-1])
    gain = confidence[np.arange(len(confidence)), before_last] - confidence[:, 0]
    return np.where(before_last > 0, gain, np.nan)


def settles_at(answer_on_top: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Return the position, from 0 to 1, from which the final answer stays on top.

    An answer that is not on top even at the last trusted probe settles at 1.
    """
    probes = np.arange(trusted.shape[1])
    last_behind = _last_index(trusted & ~answer_on_top)
    is_settled = trusted & (probes > last_behind[:, None])
    return np.where(is_settled, probes, probes[-1]).min(axis=1) / probes[-1]


def movement(confidence: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Return the total variation of the confidence over QUARTERS, whatever the number of steps."""
    at_quarters = np.empty((len(confidence), len(QUARTERS)))
    for trace, kept in enumerate(trusted):
        at_quarters[trace] = interpolated(confidence[trace], kept, QUARTERS)
    return np.abs(np.diff(at_quarters, axis=1)).sum(axis=1)
