"""How records lie on disk: immutable Parquet files in `<root>/<kind>/<scope>/`, each named by its checksum.

Nothing is ever locked: writers add files under new names, and readers keep one record per key.
"""

import errno
import hashlib
import json
import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, Self, get_args, get_origin

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cotdyn.plumbing import WriteError, file_digest, warn, write_atomic
from cotdyn.records import FORMAT, R, Record, Scope
from cotdyn.store.facts import Facts
from cotdyn.store.manifests import check_format

TEXT = pa.large_string()
COLUMN_TYPES = {
    str: TEXT,
    str | None: TEXT,
    bool: pa.bool_(),
    bool | None: pa.bool_(),
    int: pa.int32(),
    int | None: pa.int32(),
    float: pa.float32(),
}
BATCH = 2000
FIRST_FLUSH_SECONDS, FLUSH_SECONDS = 0.5, 30.0
MERGE_FILES, MERGE_BYTES = 64, 32 << 20


def schema(kind: type[Record]) -> pa.Schema:
    def column(hint: Any) -> pa.DataType:
        return pa.list_(column(*get_args(hint))) if get_origin(hint) is list else COLUMN_TYPES[hint]

    return pa.schema({field.name: column(field.type) for field in fields(kind)})


def intact(path: Path) -> bool:
    return file_digest(path)[:32] == path.name[:32]


class Store:
    def __init__(self, root: Path) -> None:
        self.root, self.facts = root, Facts(root / "facts")
        self._checked: dict[Path, bool] = {}
        if (path := root / "format.json").exists():
            check_format(path.read_bytes(), path)

    def files(self, scope: Scope) -> list[Path]:
        return sorted(self._folder(scope).glob("[0-9a-f]*.parquet"))

    def read(
        self,
        scope: Scope,
        columns: Sequence[str] | None = None,
        keys: Collection[str] | None = None,
    ) -> pa.Table:
        """One record per key: of all keys, or of those in `keys`. A damaged file is warned of, and left out."""
        names = schema(scope.kind).names if columns is None else ["key", *columns]
        wanted = None if keys is None else pa.array(list(keys), TEXT)
        parts = [schema(scope.kind).empty_table().select(names)]
        for path in self.files(scope):
            try:
                if self._intact(path):
                    with pq.ParquetFile(path) as file:
                        part = file.read(
                            [name for name in names if name in file.schema_arrow.names],
                            use_threads=False,
                        )
                    parts.append(
                        part if wanted is None else part.filter(pc.is_in(part["key"], wanted))
                    )
            except OSError as error:
                if (
                    error.errno not in (errno.ENOENT, errno.ESTALE) or path.is_symlink()
                ):  # NFS says ESTALE
                    raise
                return self.read(
                    scope, columns, keys
                )  # another process has just merged it into a new file
        table = pa.concat_tables(
            parts, promote_options="default"
        )  # a column that a file lacks is null
        distinct = pc.unique(table["key"])
        if len(distinct) == len(table):
            return table
        # Two GPU processes can write different traces for one key. Every reader must choose the same.
        table = table.sort_by("digest") if "digest" in names else table
        return table.take(pc.index_in(distinct, table["key"].combine_chunks()))

    def records(self, scope: Scope[R], keys: Collection[str] | None = None) -> Iterator[R]:
        for batch in self.read(scope, keys=keys).to_batches(BATCH):
            yield from (scope.kind(**row) for row in batch.to_pylist())

    def discard(self, scope: Scope, keys: Collection[str]) -> None:
        """Deletes the files that hold no other records than these."""
        for path in self.files(scope):
            with suppress(OSError):  # another process has just done so
                if not self._intact(path) or set(keys).issuperset(
                    pq.read_table(path, columns=["key"])["key"].to_pylist()
                ):
                    path.unlink()

    def remove(self, scope: Scope, keys: Collection[str]) -> None:
        """Each file that holds any of these records is written again without them, before it is deleted."""
        unwanted = pa.array(list(keys), TEXT)
        for path in self.files(scope):
            with suppress(FileNotFoundError):  # another process has just done so
                table = pa.concat_tables(
                    [schema(scope.kind).empty_table(), pq.read_table(path)],
                    promote_options="default",
                )
                kept = table.filter(pc.invert(pc.is_in(table["key"], unwanted)))
                if len(kept) == len(table):
                    continue
                if len(kept):
                    self.put(scope, kept)
                path.unlink()

    def keys(self, scope: Scope) -> set[str]:
        return set(self.read(scope, [])["key"].to_pylist())

    def put(self, scope: Scope[R], records: list[R] | pa.Table) -> Path:
        if not (self.root / "format.json").exists():
            write_atomic(self.root / "format.json", json.dumps({"format": FORMAT}))
        columns, sink = schema(scope.kind), pa.BufferOutputStream()
        table = (
            pa.Table.from_pylist(list(map(vars, records)), columns)
            if isinstance(records, list)
            else records
        )
        pq.write_table(table.select(columns.names).cast(columns), sink, compression="zstd")
        content = sink.getvalue().to_pybytes()
        path = self._folder(scope) / f"{hashlib.sha256(content).hexdigest()[:32]}.parquet"
        write_atomic(path, content)
        self._checked.pop(path, None)  # it may take the place of a damaged one
        return path

    def set_aside_damaged(self, scope: Scope) -> None:
        for path in self.files(scope):
            with suppress(
                OSError
            ):  # it has just been merged; or the store is read-only, and can be read without it
                if not self._intact(path):
                    (self.root / "damaged").mkdir(exist_ok=True)
                    path.replace(self.root / "damaged" / "-".join(path.parts[-3:]))
                    del self._checked[path]  # another process may write it again, whole

    def delete(self, scope: Scope) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder(scope))

    def _folder(self, scope: Scope) -> Path:
        return self.root / scope.kind.KIND / scope.id

    def _intact(self, path: Path) -> bool:
        if path not in self._checked:
            self._checked[path] = intact(path)
            if not self._checked[path]:
                warn(
                    f"{path} is truncated or altered. A run moves it to {self.root / 'damaged'} and recomputes it."
                )
        return self._checked[path]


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
            if (
                len(self._small) >= MERGE_FILES
                or sum(path.stat().st_size for path in self._small) >= MERGE_BYTES
            ):
                self._merge()

    def _merge(self) -> None:
        if self._records:
            merged = self._store.put(self._scope, self._records)
            for path in set(self._small) - {merged}:
                path.unlink(missing_ok=True)
        self._records, self._stored, self._small = [], 0, []
