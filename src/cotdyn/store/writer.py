"""Store records as they are computed, so that a kill loses seconds of work."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

from cotdyn.plumbing import WriteError
from cotdyn.records import Record, Scope
from cotdyn.store.store import Store

# The first write comes early, so that a full disk shows at once. The pause then doubles.
FIRST_FLUSH_SECONDS = 0.5
FLUSH_SECONDS = 30.0
# Small files are merged once there are this many, or once they are this large together.
MERGE_FILES = 64
MERGE_BYTES = 32 << 20


class Writer:
    """Stores each record within FLUSH_SECONDS, even while the caller is busy, and on any exit.

    It merges the small files that it wrote itself, so that days of work leave hundreds of files
    and not thousands.
    """

    def __init__(self, store: Store, scope: Scope) -> None:
        self._store = store
        self._scope = scope
        # The records since the last merge. The first `_flushed` of them are in `_small_files`.
        self._records: list[Record] = []
        self._flushed = 0
        self._small_files: list[Path] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._failure: WriteError | None = None
        self._thread = threading.Thread(target=self._flush_regularly, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._merge()

    def add(self, record: Record) -> None:
        if self._failure:
            raise self._failure
        with self._lock:
            self._records.append(record)

    def _flush_regularly(self) -> None:
        pause = FIRST_FLUSH_SECONDS
        while not self._closing.wait(pause):
            pause = min(2 * pause, FLUSH_SECONDS)
            try:
                with self._lock:
                    self._flush()
            except WriteError as error:
                self._failure = error
                return

    def _flush(self) -> None:
        new = self._records[self._flushed :]
        if new:
            self._small_files.append(self._store.put(self._scope, new))
            self._flushed = len(self._records)
        with suppress(FileNotFoundError):
            size = sum(path.stat().st_size for path in self._small_files)
            if len(self._small_files) >= MERGE_FILES or size >= MERGE_BYTES:
                self._merge()

    def _merge(self) -> None:
        if self._records:
            merged = self._store.put(self._scope, self._records)
            for path in set(self._small_files) - {merged}:
                path.unlink(missing_ok=True)
        self._records = []
        self._flushed = 0
        self._small_files = []
