"""Show progress on stderr: a bar on a terminal, and plain lines in a log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from itertools import accumulate
from threading import Lock
from typing import NamedTuple, Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.table import Column
from rich.text import Text

from cotdyn.plumbing.messages import say
from cotdyn.plumbing.printable import escape_controls
from cotdyn.plumbing.threads import regularly

# The pause between a log's lines starts at the first of these, and doubles up to the second.
FIRST_SECONDS = 3.0
LOG_SECONDS = 60.0
# The speed is measured over this share of the time so far, or over these seconds if that is less.
RECENT_SHARE = 0.5
RECENT_SECONDS = 600
# Items of known sizes give no time left until this many have ended.
FEWEST_ITEMS = 3

# This returns an engine's count of tokens. It is called from another thread.
Tokens = Callable[[], int]


class Gauge(Protocol):
    """Measures work, in any unit that takes a steady time. It is called from another thread."""

    def done(self, items: int) -> float:
        """Return the work so far, now that this many items have ended."""

    def left(self, items: int) -> float | None:
        """Return the work to come, or None if it cannot be told."""


class Sizes:
    """A gauge for items whose sizes are known, and which end roughly in this order."""

    def __init__(self, sizes: Iterable[float]) -> None:
        self._sums = [0.0, *accumulate(sizes)]

    def done(self, items: int) -> float:
        return self._sums[min(items, len(self._sums) - 1)]

    def left(self, items: int) -> float | None:
        if items < FEWEST_ITEMS:
            return None
        return self._sums[-1] - self.done(items)


class _Sample(NamedTuple):
    time: float
    work: float


class Meter:
    """Counts finished items, and words the counts, the rate and the time left.

    rich's own estimate takes all items to be alike, and moves only when one ends. This one goes by
    a gauge, and also serves a log.
    """

    def __init__(
        self,
        total: int,
        tokens: Tokens | None = None,
        gauge: Gauge | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.done = 0
        self.total = total
        self._tokens = tokens
        self._gauge = gauge or Sizes([1] * total)
        self._clock = clock
        self._start = clock()
        self._tokens_at_start = tokens() if tokens else 0
        self._samples = deque([_Sample(self._start, work=0)])
        self._lock = Lock()

    def advance(self) -> None:
        self.done += 1
        self._take_sample()

    def line(self) -> str:
        elapsed = self._clock() - self._start
        counts = f"{self.done}/{self.total}"
        rate = ""
        if self._tokens:
            tokens = self._tokens() - self._tokens_at_start
            counts += f", {tokens:,} tokens"
            rate = _rate(tokens, elapsed)

        if self.done >= self.total:
            return f"{counts} in {_duration(elapsed)}{rate}"
        seconds_left = self.seconds_left()
        if seconds_left is None:
            return f"{counts} after {_duration(elapsed)}{rate}"
        return f"{counts}{rate}, about {_duration(seconds_left)} left"

    def seconds_left(self) -> float | None:
        """Return the time that the work left takes at the recent speed, if that can be told."""
        oldest, latest = self._take_sample()
        if latest.time == oldest.time:
            return None
        work_left = self._gauge.left(self.done)
        if work_left is None:
            return None
        speed = (latest.work - oldest.work) / (latest.time - oldest.time)
        # Work has gone on since the gauge last moved.
        seconds = work_left / speed - (self._clock() - latest.time)
        return seconds if seconds > 0 else None

    def _take_sample(self) -> tuple[_Sample, _Sample]:
        """Note the time if the gauge has moved. Return the first and last of the recent samples."""
        with self._lock:
            samples = self._samples
            now = self._clock()
            work = self._gauge.done(self.done)
            if work > samples[-1].work:
                samples.append(_Sample(now, work))
            last_move = samples[-1].time
            recent = min(RECENT_SHARE * (last_move - self._start), RECENT_SECONDS)
            while len(samples) > 2 and samples[1].time < last_move - recent:
                samples.popleft()
            return samples[0], samples[-1]


def _rate(tokens: int, seconds: float) -> str:
    if not tokens:
        return ""
    speed = tokens / max(seconds, 1e-6)
    decimals = 1 if speed < 100 else 0
    return f", {speed:,.{decimals}f} a second"


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


def progress(
    title: str, total: int, tokens: Tokens | None = None, gauge: Gauge | None = None
) -> AbstractContextManager[Callable[[], None]]:
    """Show progress while a block runs. The block gets the function to call as each item ends.

    Without a gauge, the items are taken to cost the same.
    """
    show = _bar if sys.stderr.isatty() else _log_lines
    return show(title, Meter(total, tokens, gauge))


class _MeterColumn(ProgressColumn):
    def __init__(self, meter: Meter) -> None:
        super().__init__(Column(no_wrap=True))
        self._meter = meter

    def render(self, task: Task) -> Text:
        return Text(self._meter.line())


@contextmanager
def _bar(title: str, meter: Meter) -> Iterator[Callable[[], None]]:
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=12),
        _MeterColumn(meter),
        console=Console(stderr=True),
        refresh_per_second=1,
    )
    task = bar.add_task(escape_controls(title), total=meter.total)

    def advance() -> None:
        meter.advance()
        bar.advance(task)

    with bar:
        yield advance


@contextmanager
def _log_lines(title: str, meter: Meter) -> Iterator[Callable[[], None]]:
    start = time.monotonic()

    def say_line() -> None:
        say(f"{title}: {meter.line()}")

    def next_pause() -> float:
        elapsed = time.monotonic() - start
        return min(max(FIRST_SECONDS, elapsed), LOG_SECONDS)

    say(f"{title}: 0/{meter.total}")
    with regularly(say_line, next_pause):
        yield meter.advance
    say_line()
