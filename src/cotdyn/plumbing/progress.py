"""Progress, on stderr: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from cotdyn.plumbing.messages import say

LOG_SECONDS = 20
FIRST_BATCH = 32  # a batch's traces end together, so the first few say little about the time left


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call as each item finishes."""
    if sys.stderr.isatty():
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), speed_estimate_period=3600) as bar:
            task = bar.add_task(escape(title), total=total)
            yield lambda: bar.advance(task)
        return

    done, start = 0, time.monotonic()
    last = start

    def advance() -> None:
        nonlocal done, last
        done, now = done + 1, time.monotonic()
        if done == total:
            say(f"{title}: {done}/{total} in {timedelta(seconds=round(now - start))}")
        elif now - last >= LOG_SECONDS and done >= min(total / 4, FIRST_BATCH):
            last = now
            say(f"{title}: {done}/{total}, about {timedelta(seconds=round((now - start) * (total / done - 1)))} left")

    say(f"{title}: 0/{total}")
    yield advance
