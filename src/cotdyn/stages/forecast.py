"""Estimate the work that a generation has done and has left, before its lengths are known.

Work is counted in written tokens. A read token has a price in those, and so has a step, in which
each running trace gets one token. The steps are why the last few traces take so long.
"""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from cotdyn.engines.protocol import Tally
from cotdyn.stages.lengths import Distribution, Lengths

# The steps ahead are summed over this many stretches.
STRETCHES = 64
# No estimate is given before this many steps, nor while the plausible ones differ by this factor.
FEWEST_STEPS = 16
MOST_DOUBT = 2


class Prices(NamedTuple):
    """What a read token costs, and what a step costs besides its tokens."""

    read: float
    step: float


# On a CPU, a step cost 6 tokens with SmolLM3-3B and about 19 with SmolLM2-135M.
ON_CPU = Prices(read=1, step=10)
# These follow from the GPU that `models/costs.py` assumes, for the paper's models.
ON_GPU = Prices(read=0.3, step=64)


class _Started(NamedTuple):
    step: float  # the number of steps before it
    drafted: int  # the tokens that an interrupted run had written of it
    limit: int  # the most tokens that it may have


class Forecast:
    """A `progress.Gauge` for traces whose prompts have these sizes, in the order of starting."""

    def __init__(
        self, tally: Tally, prompt_sizes: Sequence[float], usual_length: int, prices: Prices
    ) -> None:
        self._tally = tally
        self._tally_at_start = replace(tally)
        self._prices = prices
        self._lengths = Lengths(usual_length)
        self._prompt_sizes = prompt_sizes
        self._num_started = 0
        self._running: dict[str, _Started] = {}
        self._steps = 0.0
        # The tokens written: in the steps counted so far, and for the traces that have ended.
        self._written = 0
        self._written_for_ended = 0
        self._probe_tokens = 0
        self._lock = Lock()  # The progress line is made in another thread.

    def start(self, key: str, drafted: int, limit: int) -> None:
        with self._lock:
            self._count_steps()
            self._num_started += 1
            self._running[key] = _Started(self._steps, drafted, limit)

    def skip(self) -> None:
        """Pass over a trace that will not be written."""
        self._num_started += 1

    def finish(self, key: str, length: int) -> None:
        with self._lock:
            self._count_steps()
            started = self._running.pop(key)
            self._written_for_ended += length - started.drafted
            self._lengths.add(length, cut_off=length >= started.limit)

    def add_probes(self, tokens: int) -> None:
        """Note the tokens that the probes of a finished trace add to it."""
        self._probe_tokens += tokens

    def done(self, items: int) -> float:
        with self._lock:
            self._count_steps()
            return self._work(self._read(), self._written, self._steps)

    def left(self, items: int) -> float | None:
        """Return the likeliest work to come, or None while the lengths are too much in doubt."""
        with self._lock:
            self._count_steps()
            if not self._running or self._steps < FEWEST_STEPS:
                return None
            first_steps, drafted, limits = np.array(list(self._running.values())).T
            shares = self._steps - first_steps
            # An engine may hold some traces back, so the shares are scaled to what it has written.
            so_far = drafted + shares * self._written_for_running() / max(1, shares.sum())
            fits = self._lengths.plausible(so_far)
            least, likeliest, most = [self._left_by(fit, so_far, limits) for fit in fits]
            return likeliest if most <= MOST_DOUBT * least else None

    def _work(self, read: float, written: float, steps: float) -> float:
        return read * self._prices.read + written + steps * self._prices.step

    def _read(self) -> int:
        return self._tally.read - self._tally_at_start.read

    def _written_for_running(self) -> int:
        return max(0, self._written - self._written_for_ended)

    def _count_steps(self) -> None:
        """Share the newly written tokens evenly among the running traces."""
        written = self._tally.written - self._tally_at_start.written
        self._steps += (written - self._written) / max(1, len(self._running))
        self._written = written

    def _prompts_left(self) -> float:
        """Return the tokens to read of the waiting prompts, going by those that were read."""
        started = sum(self._prompt_sizes[: self._num_started])
        waiting = sum(self._prompt_sizes[self._num_started :])
        return waiting * max(0, self._read() - self._probe_tokens) / max(1, started)

    def _left_by(self, lengths: Distribution, so_far: np.ndarray, limits: np.ndarray) -> float:
        """Return the expected work, if the running traces have these tokens and these limits."""
        edges = np.geomspace(1, limits.max() + 1, STRETCHES + 1) - 1
        widths = np.diff(edges)
        ahead = edges[:-1] + widths / 2

        # A row for each running trace holds its chance of still running in each stretch.
        running = lengths.chance_of_more(so_far[:, None], ahead)
        running *= ahead < (limits - so_far)[:, None]
        waiting = lengths.chance_of_more(np.zeros(1), ahead) * (ahead < limits.mean())
        for_waiting = (len(self._prompt_sizes) - self._num_started) * (waiting @ widths)
        to_write = running.sum(axis=0) @ widths + for_waiting

        # The waiting traces keep the batch full. It then drains, until its longest trace ends.
        any_running = 1 - np.prod(1 - running, axis=0)
        steps = for_waiting / len(running) + any_running @ widths

        probes_per_token = self._probe_tokens / max(1, self._written_for_ended)
        to_probe = probes_per_token * (self._written_for_running() + to_write)
        return float(self._work(self._prompts_left() + to_probe, to_write, steps))
