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
    """Call `work` on up to `most` items at once, and yield each result as it comes.

    `pull` gives the next item, or None if it has none now. With `first_alone`, the first call ends
    before any other starts. After an error, the calls in flight still finish: they are paid for.
    """
    # A result travels in a list, so that it cannot be mistaken for an error.
    outcomes: SimpleQueue[list[Result] | Exception] = SimpleQueue()

    def call(item: Item) -> None:
        try:
            outcomes.put([work(item)])
        except Exception as error:  # noqa: BLE001 - It is raised below, in the caller's thread.
            outcomes.put(error)

    running = 0
    limit = 1 if first_alone else most
    first_error = None
    while True:
        while first_error is None and running < limit:
            item = pull()
            if item is None:
                break
            # A pool's threads are waited for at exit, so Ctrl-C would hang with the server.
            threading.Thread(target=call, args=(item,), daemon=True).start()
            running += 1
        if running == 0:
            break

        outcome = outcomes.get()
        running -= 1
        limit = most
        if not isinstance(outcome, Exception):
            yield outcome[0]
        elif first_error is None:
            first_error = outcome

    if first_error is not None:
        raise first_error


@contextmanager
def regularly(action: Callable[[], None], pause: Callable[[], float]) -> Iterator[None]:
    """Call `action` after each pause, in seconds, for as long as the block runs."""
    closing = threading.Event()

    def repeat() -> None:
        while not closing.wait(pause()):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
