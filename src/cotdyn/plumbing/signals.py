"""Turn Ctrl-C, SIGTERM and Slurm's SIGUSR1 into an exception, so that every writer stores what it has."""

import signal
import time

# Ctrl-C reaches a worker twice, from the terminal and from its parent. The second must not interrupt the storing.
GRACE_SECONDS = 10


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.name, self.status = signal.Signals(number).name, 128 + number


def stop_on_signals() -> None:
    last = -float("inf")

    def stop(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() - last > GRACE_SECONDS:
            last = time.monotonic()
            raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, stop)
