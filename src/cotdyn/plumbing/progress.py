"""Progress, on stderr: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from cotdyn.plumbing.messages import say
from cotdyn.plumbing.printable import inert
from cotdyn.plumbing.threads import regularly

# A log's lines start this soon, and the pause between them doubles up to the second.
FIRST_SECONDS, LOG_SECONDS = 3.0, 60.0
RATE_SECONDS = 600  # the rate is that of about this long a past


class Tokens(NamedTuple):
    """How to count an item's work. Both are called from another thread."""

    done: Callable[[], int]
    left: Callable[[], float] | None = None  # by default, as many for each item as so far


class Meter:
    def __init__(
        self, total: int, tokens: Tokens | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.done, self.total = 0, total
        self._tokens, self._clock = tokens, clock
        self._start, self._before = clock(), tokens.done() if tokens else 0
        self._past = deque([(self._start, 0)])

    def advance(self) -> None:
        self.done += 1

    def line(self) -> str:
        now, tokens = self._clock(), self._tokens
        work = tokens.done() - self._before if tokens else self.done
        counts = f"{self.done}/{self.total}" + (f", {work:,} tokens" if tokens else "")
        if self.done >= self.total:
            rate = f", {_rate(work / max(now - self._start, 1e-6))} a second" if tokens else ""
            return f"{counts} in {_time(now - self._start)}{rate}"
        self._past.append((now, work))
        while len(self._past) > 2 and self._past[1][0] < now - RATE_SECONDS:
            self._past.popleft()
        then, earlier = self._past[0]
        if work == earlier:
            return f"{counts} after {_time(now - self._start)}"
        speed = (work - earlier) / (now - then)
        left = (
            tokens.left()
            if tokens and tokens.left
            else work * (self.total - self.done) / max(1, self.done)
        )
        return (
            counts
            + (f", {_rate(speed)} a second" if tokens else "")
            + f", about {_time(left / speed)} left"
        )


def _rate(speed: float) -> str:
    return f"{speed:,.{1 if speed < 100 else 0}f}"


def _time(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


@contextmanager
def progress(title: str, total: int, tokens: Tokens | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function to call as each item finishes."""
    meter = Meter(total, tokens)
    if sys.stderr.isatty():
        texts = [
            TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[line]}")
        ]
        with Progress(texts[0], BarColumn(12), texts[1], console=Console(stderr=True)) as bar:
            task = bar.add_task(inert(title), total=total, line="")

            def show() -> None:
                bar.update(task, completed=meter.done, line=meter.line())

            with regularly(show, lambda: 1):
                yield meter.advance
            show()
        return

    start = time.monotonic()
    say(f"{title}: 0/{total}")
    with regularly(
        lambda: say(f"{title}: {meter.line()}"),
        lambda: min(max(FIRST_SECONDS, time.monotonic() - start), LOG_SECONDS),
    ):
        yield meter.advance
    say(f"{title}: {meter.line()}")
