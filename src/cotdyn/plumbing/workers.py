"""Processes that call one function for this one, on other cores.

They only save time. If a job warns, logs or fails in a worker, or the worker is gone, the caller
does that job itself. So every warning and error arises here, as it would without workers.

Each worker is a new interpreter. A fork is unsafe once there are threads, and multiprocessing's
`spawn` would run a user's script again.
"""

import gc
import logging
import os
import pickle
import pkgutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from logging.handlers import BufferingHandler
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from cotdyn.plumbing import machine

Result = TypeVar("Result")

GIB_PER_WORKER = 0.5
# A worker takes this process's import path from its arguments, before it imports anything.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from cotdyn.plumbing.workers import serve; serve(sys.argv[1])"
)


def useful_count(most: int) -> int:
    """Return how many workers the cores and the memory allow. A single one would gain nothing."""
    count = min(most, machine.cores(), int(machine.free_gib() / GIB_PER_WORKER))
    return count if count > 1 else 0


class Workers:
    """They start when a `with` block is entered, and are killed when it ends."""

    def __init__(self, count: int, function: str) -> None:
        """`function` is named as "module:name", so that this process need not import it yet."""
        self._wanted = count
        self._function = function
        self._processes: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        # Each thread talks to one worker at a time.
        self._threads = ThreadPoolExecutor(max(1, count))

    @property
    def count(self) -> int:
        return len(self._processes)

    def __enter__(self) -> Self:
        with suppress(OSError):  # A limit on processes is no reason to fail.
            for _ in range(self._wanted):
                process = _new_process(self._function)
                self._processes.append(process)
                self._idle.put(process)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.communicate()  # This closes its pipes.

    def start(
        self, arguments: tuple[Any, ...], otherwise: Callable[[], Result]
    ) -> Callable[[], Result]:
        """Queue a call, and return a function that waits for its result.

        That function calls `otherwise` if no worker gives one.
        """
        if not self._processes:
            return otherwise
        try:
            job = pickle.dumps(arguments)
        except (pickle.PicklingError, AttributeError, TypeError, RecursionError):
            return otherwise
        reply = self._threads.submit(self._ask, job)

        def wait() -> Result:
            result = reply.result()
            return otherwise() if result is None else pickle.loads(result)

        return wait

    def _ask(self, job: bytes) -> bytes | None:
        process = self._idle.get()
        assert process.stdin and process.stdout
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except Exception:  # noqa: BLE001 - Stray output can make unpickling raise anything.
            process.kill()  # Its pipes may be out of step, so it must take no other job.
            return None
        finally:
            self._idle.put(process)


def _new_process(function: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, function, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
    )


def serve(function_name: str) -> None:
    """Be a worker. It ends with its input, so it does not outlive a parent that is killed."""
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr  # A stray `print` must not be taken for a reply.
    function = pkgutil.resolve_name(function_name)
    gc.freeze()  # Otherwise each full collection would walk all that was imported.
    with suppress(EOFError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            pickle.dump(_quiet_result(function, job), replies)
            replies.flush()


def _quiet_result(function: Callable[..., object], job: bytes) -> bytes | None:
    """Return the pickled result, or None if the call fails or has anything to say."""
    log = BufferingHandler(capacity=sys.maxsize)
    logging.root.handlers = [log]
    try:
        with warnings.catch_warnings(record=True) as caught:
            result = pickle.dumps(function(*pickle.loads(job)))
    except Exception:  # noqa: BLE001 - The caller repeats the job, and so meets the error itself.
        return None
    return None if caught or log.buffer else result
