"""Work beside the main thread: a bounded number of slow calls, or one call at intervals."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_flight(
    pull: Callable[[], Item | None],
    work: Callable[[Item], Result],
    most: int,
    first_alone: bool = False,
) -> Iterator[Result]:
    """Yields each result as it comes. After an error, the calls in flight still finish: they are paid for."""
    done: SimpleQueue[list[Result] | Exception] = SimpleQueue()

    def call(item: Item) -> None:
        try:
            done.put([work(item)])
        except Exception as error:  # noqa: BLE001 - raised again below, in the caller's thread
            done.put(error)

    running, room, fatal = 0, 1 if first_alone else most, None
    while True:
        while not fatal and running < room and (item := pull()) is not None:
            # A pool's threads are waited for at exit, so Ctrl-C would hang with the server.
            threading.Thread(target=call, args=(item,), daemon=True).start()
            running += 1
        if not running:
            break
        outcome, running, room = done.get(), running - 1, most
        if isinstance(outcome, Exception):
            fatal = fatal or outcome
        else:
            yield from outcome
    if fatal:
        raise fatal


@contextmanager
def regularly(action: Callable[[], None], pause: Callable[[], float]) -> Iterator[None]:
    """Calls `action` after each pause, in seconds, even while the caller is busy."""
    closing = threading.Event()

    def repeat() -> None:
        while not closing.wait(pause()):
            action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
