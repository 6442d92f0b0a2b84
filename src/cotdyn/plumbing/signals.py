"""Turn Ctrl-C, SIGTERM and Slurm's SIGUSR1 into an exception, so that writers store their work."""

import signal
import time

# Ctrl-C reaches a worker twice, from the terminal and from its parent. The second must not
# interrupt the storing, so signals are ignored for this long after one.
GRACE_SECONDS = 10


class Stopped(BaseException):
    """A signal arrived. `status` is the exit status that a shell would give for it."""

    def __init__(self, number: int) -> None:
        self.name = signal.Signals(number).name
        self.status = 128 + number


def stop_on_signals() -> None:
    last_stop = -float("inf")

    def stop(number: int, _frame: object) -> None:
        nonlocal last_stop
        if time.monotonic() - last_stop > GRACE_SECONDS:
            last_stop = time.monotonic()
            raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, stop)
