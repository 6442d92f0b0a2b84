"""Records lie in immutable Parquet files in `<root>/<kind>/<scope>/`, named by their checksums.

Nothing is ever locked, since clusters run Lustre and NFS. Writers add files under new names, and
readers keep one record for each key.
"""

import errno
import hashlib
import json
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cotdyn.plumbing import file_digest, warn, write_atomic
from cotdyn.records import FORMAT, R, Scope
from cotdyn.store.columns import TEXT, schema, to_records, to_table, to_values
from cotdyn.store.facts import Facts
from cotdyn.store.format import check_format

# A file's name holds this many hex digits of its SHA-256.
NAME_LENGTH = 32
# The errors for a file that has just been deleted. NFS gives ESTALE.
GONE = (errno.ENOENT, errno.ESTALE)


def intact(path: Path) -> bool:
    """Return whether a record file still matches the checksum in its name."""
    return file_digest(path)[:NAME_LENGTH] == path.name[:NAME_LENGTH]


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.facts = Facts(root / "facts")
        self._format_file = root / "format.json"
        self._is_intact: dict[Path, bool] = {}
        if self._format_file.exists():
            check_format(self._format_file.read_bytes(), self._format_file)

    def files(self, scope: Scope) -> list[Path]:
        return sorted(self._folder(scope).glob("[0-9a-f]*.parquet"))

    def read(
        self,
        scope: Scope,
        columns: Sequence[str] | None = None,
        keys: Collection[str] | None = None,
    ) -> pa.Table:
        """Return one row for each key, or for each of `keys`.

        A damaged file is left out, with a warning. A column that a file lacks is null.
        """
        names = schema(scope.kind).names if columns is None else ["key", *columns]
        wanted = None if keys is None else pa.array(list(keys), TEXT)
        parts = [schema(scope.kind).empty_table().select(names)]
        for path in self.files(scope):
            try:
                if self._intact(path):
                    parts.append(_read_file(path, names, wanted))
            except OSError as error:
                if error.errno not in GONE or path.is_symlink():
                    raise
                # Another process has just merged that file into a new one.
                return self.read(scope, columns, keys)
        return _one_row_per_key(pa.concat_tables(parts, promote_options="default"))

    def records(self, scope: Scope[R], keys: Collection[str] | None = None) -> Iterator[R]:
        return to_records(scope.kind, self.read(scope, keys=keys))

    def by_key(
        self, scope: Scope, columns: Sequence[str], keys: Collection[str] | None = None
    ) -> dict[str, dict[str, Any]]:
        """Return some columns of each record, by its key. This spares reading the texts."""
        table = self.read(scope, columns, keys)
        values = [to_values(table[name]) for name in columns]
        rows = {}
        for key, *row in zip(table["key"].to_pylist(), *values, strict=True):
            rows[key] = dict(zip(columns, row, strict=True))
        return rows

    def keys(self, scope: Scope) -> set[str]:
        return set(self.read(scope, [])["key"].to_pylist())

    def put(self, scope: Scope[R], records: list[R] | pa.Table) -> Path:
        """Write the records as one new file, and return its path."""
        if not self._format_file.exists():
            write_atomic(self._format_file, json.dumps({"format": FORMAT}))
        table = to_table(scope.kind, records) if isinstance(records, list) else records
        columns = schema(scope.kind)
        sink = pa.BufferOutputStream()
        pq.write_table(table.select(columns.names).cast(columns), sink, compression="zstd")
        content = sink.getvalue().to_pybytes()

        checksum = hashlib.sha256(content).hexdigest()[:NAME_LENGTH]
        path = self._folder(scope) / f"{checksum}.parquet"
        write_atomic(path, content)
        self._is_intact.pop(path, None)  # The new file may have replaced a damaged one.
        return path

    def discard(self, scope: Scope, keys: Collection[str]) -> None:
        """Delete the files that are damaged, or that hold no other records than these."""
        unwanted = set(keys)
        for path in self.files(scope):
            with suppress(OSError):  # Another process has just deleted it.
                if not self._intact(path) or unwanted.issuperset(_keys_in(path)):
                    path.unlink()

    def remove(self, scope: Scope, keys: Collection[str]) -> None:
        """Remove these records. The rest of each file is written anew before it is deleted."""
        unwanted = pa.array(list(keys), TEXT)
        every_column = schema(scope.kind).empty_table()
        for path in self.files(scope):
            with suppress(FileNotFoundError):  # Another process has just removed them.
                parts = [every_column, pq.read_table(path)]
                table = pa.concat_tables(parts, promote_options="default")
                kept = table.filter(pc.invert(pc.is_in(table["key"], unwanted)))
                if len(kept) == len(table):
                    continue
                if len(kept):
                    self.put(scope, kept)
                path.unlink()

    def set_aside_damaged(self, scope: Scope) -> None:
        """Move the files that fail their checksum to `damaged/`."""
        damaged = self.root / "damaged"
        for path in self.files(scope):
            # The file may just have been merged. A read-only store can be read without it.
            with suppress(OSError):
                if not self._intact(path):
                    damaged.mkdir(exist_ok=True)
                    path.replace(damaged / f"{scope.kind.KIND}-{scope.id}-{path.name}")
                    del self._is_intact[path]  # Another process may write it again, whole.

    def delete(self, scope: Scope) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder(scope))

    def _folder(self, scope: Scope) -> Path:
        return self.root / scope.kind.KIND / scope.id

    def _intact(self, path: Path) -> bool:
        """Check each file once, and warn of a damaged one."""
        if path not in self._is_intact:
            self._is_intact[path] = intact(path)
            if not self._is_intact[path]:
                warn(
                    f"{path} is truncated or altered. "
                    f"A run moves it to {self.root / 'damaged'} and recomputes it."
                )
        return self._is_intact[path]


def _read_file(path: Path, columns: Sequence[str], keys: pa.Array | None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        present = [name for name in columns if name in file.schema_arrow.names]
        if keys is None:
            return file.read(present, use_threads=False)
        is_wanted = pc.is_in(file.read(["key"], use_threads=False)["key"], keys)
        if not pc.any(is_wanted).as_py():
            return file.schema_arrow.empty_table().select(present)
        return file.read(present, use_threads=False).filter(is_wanted)


def _keys_in(path: Path) -> list[str]:
    return pq.read_table(path, columns=["key"])["key"].to_pylist()


def _one_row_per_key(table: pa.Table) -> pa.Table:
    distinct = pc.unique(table["key"])
    if len(distinct) == len(table):
        return table
    # Two GPU processes can write different traces for one key. Every reader must choose the same.
    if "digest" in table.column_names:
        table = table.sort_by("digest")
    return table.take(pc.index_in(distinct, table["key"].combine_chunks()))
