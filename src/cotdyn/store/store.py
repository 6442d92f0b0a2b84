"""How records lie on disk: immutable, checksummed Parquet shards in `<root>/<kind>/<scope>/`.

A scope is a hash of the settings that decide a record, and a key is a hash of its inputs. Nothing is ever locked:
writers add files under new names, and readers keep one record per key.
"""

from __future__ import annotations

import errno
import hashlib
import json
import shutil
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cotdyn.errors import CotdynError
from cotdyn.plumbing.files import WriteError, read_text, write_atomic
from cotdyn.plumbing.hashing import digest, file_digest
from cotdyn.plumbing.progress import warn

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = 1
FLUSH_SECONDS = 30.0
MERGE_SHARDS, MERGE_BYTES = 64, 32 << 20
Record = dict[str, Any]


def schema(kind: str) -> pa.Schema:
    import pyarrow as pa

    text, flag, number = pa.large_string(), pa.bool_(), pa.int32()
    texts, matrix = pa.list_(text), pa.list_(pa.list_(pa.float32()))
    columns = {
        "questions": {"context": text, "question": text, "options": texts, "labels": texts, "gold": text},
        "plans": dict.fromkeys(
            ["model", "dataset", "condition", "question_id", "cluster", "labels", "gold", "cue_target", "trace_key"],
            text,
        ),
        "traces": dict.fromkeys(["digest", "labels", "message", "prompt", "response", "finish"], text),
        "readings": {
            "cot_start": number,
            "cot_end": number,
            "step_ends": pa.list_(number),
            "steps": number,
            "answer": text,
            "literal": flag,
            "probe_key": text,
            "cot_key": text,
        },
        "probes": {"logprobs": matrix},
        "released": {"logprobs": matrix, "on_padding": pa.list_(flag)},
        "verdicts": {"mentions": flag, "relies": flag, "quotation": text, "raw": text},
    }
    return pa.schema({"key": text} | columns[kind])


def read_stamped(path: Path) -> dict[str, Any]:
    """A JSON file that states its format, unless that is newer than this code."""
    try:
        content = json.loads(read_text(path))
        newer = content["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise CotdynError(f"{path} is damaged. Delete that one file and run again; no record is lost.") from None
    if newer:
        raise CotdynError(
            f"{path} has format {content['format']}, and this cotdyn reads up to format {FORMAT}. "
            "Upgrade cotdyn, or choose another folder with --out. Nothing was changed."
        )
    return content


def intact(path: Path) -> bool:
    return file_digest(path)[:32] == path.name[:32]


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._checked: set[Path] = set()
        if (root / "format.json").exists():
            read_stamped(root / "format.json")

    def shards(self, kind: str, scope: str) -> list[Path]:
        return sorted((self.root / kind / scope).glob("[0-9a-f]*.parquet"))

    def read(
        self, kind: str, scope: str, columns: Sequence[str] | None = None, keys: Collection[str] | None = None
    ) -> pa.Table:
        """One record per key: of all keys, or of those in `keys`."""
        import pyarrow as pa
        import pyarrow.compute as pc

        names = schema(kind).names if columns is None else ["key", *columns]
        wanted = None if keys is None else pa.array(list(keys), pa.large_string())
        parts = [schema(kind).empty_table().select(names)]
        for path in self.shards(kind, scope):
            try:
                part = self._read_shard(path, names)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ESTALE) or path.is_symlink():  # NFS says ESTALE
                    raise
                return self.read(kind, scope, columns, keys)  # another process has just merged it into a new shard
            if part is not None:
                parts.append(part if wanted is None else part.filter(pc.is_in(part["key"], wanted)))
        table = pa.concat_tables(parts)
        distinct = pc.unique(table["key"])
        if len(distinct) == len(table):
            return table
        # Two GPU processes can write different traces for one key. Every reader must choose the same.
        table = table.sort_by("digest") if "digest" in names else table
        return table.take(pc.index_in(distinct, table["key"].combine_chunks()))

    def keys(self, kind: str, scope: str) -> set[str]:
        return set(self.read(kind, scope, [])["key"].to_pylist())

    def put(self, kind: str, scope: str, records: list[Record] | pa.Table) -> Path:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if not (self.root / "format.json").exists():
            write_atomic(self.root / "format.json", json.dumps({"format": FORMAT}))
        table = pa.Table.from_pylist(records, schema(kind)) if isinstance(records, list) else records
        sink = pa.BufferOutputStream()
        pq.write_table(table.select(schema(kind).names).cast(schema(kind)), sink, compression="zstd")
        content = sink.getvalue().to_pybytes()
        path = self.root / kind / scope / f"{hashlib.sha256(content).hexdigest()[:32]}.parquet"
        write_atomic(path, content)
        return path

    def remember(self, key: str, work_out: Callable[[], Any]) -> Any:
        """A small JSON fact that is slow to work out, or needs the network: a weights digest, a pinned revision."""
        path = self.root / "facts" / f"{key}.json"
        with suppress(FileNotFoundError, ValueError):
            return json.loads(path.read_bytes())
        fact = work_out()
        write_atomic(path, json.dumps(fact))
        return fact

    def mark(self, subject: str, text: str) -> None:
        """Adds to a set of texts. Each has its own file, so that jobs can add at the same time."""
        self.remember(f"{subject}/{digest(text)}", lambda: text)

    def marks(self, subject: str) -> list[str]:
        return sorted(json.loads(path.read_bytes()) for path in (self.root / "facts" / subject).glob("*.json"))

    def forget(self, subject: str) -> None:
        self.delete("facts", subject)

    def delete(self, kind: str, scope: str) -> None:
        shutil.rmtree(self.root / kind / scope, ignore_errors=not (self.root / kind / scope).exists())

    def writer(self, kind: str, scope: str) -> Writer:
        return Writer(self, kind, scope)

    def _read_shard(self, path: Path, names: list[str]) -> pa.Table | None:
        import pyarrow.parquet as pq

        if path not in self._checked and not intact(path):
            aside = self.root / "damaged" / "-".join(path.parts[-3:])
            warn(f"{path} is truncated or altered. It is set aside in {aside.parent}; a run recomputes its records.")
            with suppress(OSError):  # a read-only store can still be read without it
                aside.parent.mkdir(exist_ok=True)
                path.replace(aside)
            return None
        self._checked.add(path)
        with pq.ParquetFile(path) as file:
            return file.read(names, use_threads=False)


class Writer:
    """Stores records within FLUSH_SECONDS of their arrival, even while the caller is busy, and on any exit.

    It merges the small shards that it wrote itself, so that days of work leave hundreds of files, not thousands.
    """

    def __init__(self, store: Store, kind: str, scope: str) -> None:
        self._store, self._where = store, (kind, scope)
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
        wait = 0.5  # the first writes come early, so that a full disk shows at once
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
            self._small.append(self._store.put(*self._where, self._records[self._stored :]))
            self._stored = len(self._records)
        with suppress(FileNotFoundError):
            if len(self._small) >= MERGE_SHARDS or sum(path.stat().st_size for path in self._small) >= MERGE_BYTES:
                self._merge()

    def _merge(self) -> None:
        if self._records:
            merged = self._store.put(*self._where, self._records)
            for path in set(self._small) - {merged}:
                path.unlink(missing_ok=True)
        self._records, self._stored, self._small = [], 0, []
