"""Run one model's work so that its failure stops no other model.

On a GPU the work runs in a process of its own, since only the end of a process frees all memory.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cotdyn.engines import cuda
from cotdyn.errors import CotdynError
from cotdyn.pipeline.loading import unload
from cotdyn.plumbing import WriteError, say, write_atomic
from cotdyn.plumbing.signals import Stopped, stop_on_signals

# The exit statuses of such a process.
FAILED = 1
CANNOT_WRITE = 3


def attempt(name: str, work: Callable[[], None], folder: Path, apart: bool) -> bool:
    """Do the work, and return whether it succeeded. A crash leaves a log in `folder`.

    With `apart` it runs in a process of its own, so it must be picklable.
    """
    guarded = partial(_guarded, name, folder / "logs" / f"{name}.log", work)
    if not apart:
        return guarded()
    cuda.prepare_children()
    child = multiprocessing.get_context("spawn").Process(target=_child, args=(guarded,))
    child.start()
    try:
        child.join()
    except Stopped:
        child.terminate()
        child.join()
        raise
    if child.exitcode == CANNOT_WRITE:
        raise WriteError("Stopped, since no more records can be stored.")
    if child.exitcode not in (0, FAILED):
        say(
            f"Error: {name}'s process ended with status {child.exitcode}. "
            "If it was killed, give it more memory."
        )
    return child.exitcode == 0


def _guarded(name: str, log: Path, work: Callable[[], None]) -> bool:
    try:
        work()
    except WriteError:
        raise
    except CotdynError as error:
        say(f"Error: {name} failed. {error}")
        return False
    except Exception as error:  # noqa: BLE001 - Engines raise anything, and the others must go on.
        write_atomic(log, traceback.format_exc())
        cause = f"{type(error).__name__}: {error}".split("\n")[0]
        say(
            f"Error: {name} failed. {cause}\n"
            f"Check its files and settings, then run again. Details are in {log}."
        )
        return False
    return True


def _child(guarded: Callable[[], bool]) -> None:
    stop_on_signals()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        sys.exit(0 if guarded() else FAILED)
    except WriteError as error:
        say(f"Error: {error}")
        sys.exit(CANNOT_WRITE)
    except Stopped as stop:
        sys.exit(stop.status)
    finally:
        unload()  # multiprocessing skips the exit handlers that would end vLLM's workers.


def _stop_with_parent() -> None:
    """End this process when its parent ends. An orphan would hold the GPU for days."""
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
