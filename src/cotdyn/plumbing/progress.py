"""Show progress on stderr: a bar on a terminal, and plain lines in a log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import NamedTuple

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
RATE_SECONDS = 600  # The rate is measured over about this much of the recent past.


class Tokens(NamedTuple):
    """How to count the work in tokens. Both functions are called from another thread."""

    done: Callable[[], int]
    left: Callable[[], float] | None = None  # by default, as many for each item as so far


class _Sample(NamedTuple):
    time: float
    work: int


class Meter:
    """Counts finished items, and words the counts, the rate and the time left.

    rich's own estimate moves only when an item ends, which can take many minutes. This one measures
    work in tokens where it can, and also serves a log.
    """

    def __init__(
        self, total: int, tokens: Tokens | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.done = 0
        self.total = total
        self._tokens = tokens
        self._clock = clock
        self._start = clock()
        self._tokens_at_start = tokens.done() if tokens else 0
        self._samples = deque([_Sample(self._start, work=0)])

    def advance(self) -> None:
        self.done += 1

    def line(self) -> str:
        now = self._clock()
        elapsed = now - self._start
        work = self._work_done()
        counts = f"{self.done}/{self.total}"
        if self._tokens:
            counts += f", {work:,} tokens"

        if self.done >= self.total:
            mean_speed = work / max(elapsed, 1e-6)
            return f"{counts} in {_duration(elapsed)}{self._rate(mean_speed)}"
        speed = self._recent_speed(_Sample(now, work))
        if speed is None:
            return f"{counts} after {_duration(elapsed)}"
        seconds_left = self._work_left(work) / speed
        return f"{counts}{self._rate(speed)}, about {_duration(seconds_left)} left"

    def _work_done(self) -> int:
        """Return the work so far: in tokens if they are counted, and otherwise in items."""
        if self._tokens:
            return self._tokens.done() - self._tokens_at_start
        return self.done

    def _work_left(self, work_done: int) -> float:
        if self._tokens and self._tokens.left:
            return self._tokens.left()
        return work_done * (self.total - self.done) / max(1, self.done)

    def _recent_speed(self, latest: _Sample) -> float | None:
        """Keep a sample, and return the recent work per second, or None if there was no work."""
        self._samples.append(latest)
        while len(self._samples) > 2 and self._samples[1].time < latest.time - RATE_SECONDS:
            self._samples.popleft()
        oldest = self._samples[0]
        if latest.work == oldest.work:
            return None
        return (latest.work - oldest.work) / (latest.time - oldest.time)

    def _rate(self, speed: float) -> str:
        if not self._tokens:
            return ""
        decimals = 1 if speed < 100 else 0
        return f", {speed:,.{decimals}f} a second"


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


def progress(
    title: str, total: int, tokens: Tokens | None = None
) -> AbstractContextManager[Callable[[], None]]:
    """Show progress while a block runs. The block gets the function to call as each item ends."""
    show = _bar if sys.stderr.isatty() else _log_lines
    return show(title, Meter(total, tokens))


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
