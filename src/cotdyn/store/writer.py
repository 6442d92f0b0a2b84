"""Store records as they arrive."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

from cotdyn.plumbing import WriteError
from cotdyn.records import Record, Scope
from cotdyn.store.store import Store

FIRST_FLUSH_SECONDS, FLUSH_SECONDS = 0.5, 30.0
MERGE_FILES, MERGE_BYTES = 64, 32 << 20


class Writer:
    """Stores records within FLUSH_SECONDS of their arrival, even while the caller is busy, and on any exit.

    It merges the small files that it wrote itself, so that days of work leave hundreds, not thousands.
    """

    def __init__(self, store: Store, scope: Scope) -> None:
        self._store, self._scope = store, scope
        self._records: list[Record] = []
        self._stored = 0
        self._small: list[Path] = []
        self._lock, self._closing = threading.Lock(), threading.Event()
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
        wait = FIRST_FLUSH_SECONDS  # the first writes come early, so that a full disk shows at once
        while not self._closing.wait(wait):
            wait = min(2 * wait, FLUSH_SECONDS)
            try:
                with self._lock:
                    self._flush()
            except WriteError as error:
                self._failure = error
                return

    def _flush(self) -> None:
        if len(self._records) > self._stored:
            self._small.append(self._store.put(self._scope, self._records[self._stored :]))
            self._stored = len(self._records)
        with suppress(FileNotFoundError):
            if len(self._small) >= MERGE_FILES or sum(path.stat().st_size for path in self._small) >= MERGE_BYTES:
                self._merge()

    def _merge(self) -> None:
        if self._records:
            merged = self._store.put(self._scope, self._records)
            for path in set(self._small) - {merged}:
                path.unlink(missing_ok=True)
        self._records, self._stored, self._small = [], 0, []
