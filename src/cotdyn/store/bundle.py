"""One checksummed archive of a run's records and manifest, from which its tables rebuild anywhere."""

import hashlib
import io
import re
import tempfile
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cotdyn.errors import CotdynError
from cotdyn.plumbing import write_atomic
from cotdyn.questions import Question
from cotdyn.questions.benchmarks import credit
from cotdyn.records import MODEL_KINDS, OWN_RECORDS, Manifest, Planned, Reading, Scope, Trace
from cotdyn.store import by_id, manifests
from cotdyn.store.join import Joined
from cotdyn.store.store import TEXT, Store

SUMS = "SHA256SUMS"
ALLOWED = re.compile(r"manifest\.json|format\.json|[a-z]+/[0-9a-f]{32}/[0-9a-f]{32}\.parquet")
Questions = dict[tuple[str, str], Question]  # by dataset and id


def _by_id(joined: Joined, traces: pa.Table, questions: Questions) -> pa.Table:
    asked = pd.concat([joined.rows, joined.controlled.continuations])[
        ["trace_key", "dataset", "question_id"]
    ]
    of = {
        key: (dataset, name)
        for key, dataset, name in asked.itertuples(index=False)
        if (dataset, name) in questions
    }
    found = (Trace(**row) for row in traces.to_pylist())
    kept = [
        by_id.withheld(one, of[one.key][0], questions[of[one.key]]) if one.key in of else one
        for one in found
    ]
    return pa.Table.from_pylist(list(map(vars, kept)), traces.schema)


def write(joined: Joined, path: Path, named: Questions) -> None:
    """Only this run's records go in. A private dataset keeps its numbers, and loses every text.

    The benchmark questions in `named` go by their ids.
    """
    store, rows = joined.store, joined.released
    manifest = joined.manifest.model_copy(
        update={"by_id": {name: credit(name) for name, _ in named}}
    )
    private = rows[rows.dataset.isin(manifest.private)]
    of_controls = [key for _, keys in joined.controlled.records(private=True) for key in keys]
    verdicts = [*private.verdict_key.dropna(), *private.reply_verdict_key.dropna()]
    withheld = pa.array([*private.trace_key, *verdicts, *of_controls], TEXT)

    wanted: dict[Scope, set[str]] = defaultdict(set)
    wanted[manifest.verdicts] = {
        *rows.verdict_key.dropna(),
        *rows.reply_verdict_key.dropna(),
        *manifest.judge.planted,
    }
    wanted[manifest.planned] = store.keys(manifest.planned)
    for model in manifest.models:
        for kind in MODEL_KINDS:
            wanted[model.scope(kind)] |= set(rows[kind.JOINED_BY][rows.model == model.id].dropna())
    for scope, used in joined.controlled.records():
        wanted[scope] |= set(used)

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for scope, keys in wanted.items():
            table = store.read(scope, keys=keys)
            table = (
                table if scope.kind is Planned else table.sort_by("key")
            )  # a plan's order is the tables' order
            table = _by_id(joined, table, named) if named and scope.kind is Trace else table
            for name in scope.kind.TEXTS:
                kept = pc.if_else(pc.is_in(table["key"], withheld), None, table[name])
                table = table.set_column(table.column_names.index(name), name, kept)
            if len(table):
                Store(root).put(scope, table.combine_chunks())
        _check_replacing(path, wanted)
        manifests.write(manifest, root)
        files = {
            file.relative_to(root).as_posix(): file.read_bytes()
            for file in sorted(root.rglob("*.*"))
        }

    sums = "".join(
        f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items()
    )
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in {SUMS: sums.encode(), **files}.items():
            archive.writestr(
                zipfile.ZipInfo(name), content
            )  # ZipInfo's fixed date makes the bytes repeat
    write_atomic(path, out.getvalue())


def _check_replacing(path: Path, wanted: dict[Scope, set[str]]) -> None:
    """A bundle may be the only copy of its records. So only one that has them all may take its place."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    cure = "Choose another name, or delete it first."
    try:
        files = _verified(path)
    except CotdynError:
        raise CotdynError(f"{path} exists, and is not a cotdyn bundle. {cure}") from None
    kept = {f"{scope.kind.KIND}/{scope.id}": keys for scope, keys in wanted.items()}
    lost = 0
    for name, content in files.items():
        if name.endswith(".parquet") and name.partition("/")[0] not in (
            Planned.KIND,
            Reading.KIND,
        ):  # these are derived
            keys = pq.read_table(pa.BufferReader(content), columns=["key"])["key"].to_pylist()
            lost += len(set(keys) - kept.get(name.rpartition("/")[0], set()))
    if lost:
        raise CotdynError(
            f"{path} is a bundle with {lost:,} records that this one would lack. {cure}"
        )


def unpack(path: Path, out: Path) -> str:
    """Returns the name of its run's folder."""
    return place(extract(path, out), out)


def extract(path: Path, out: Path) -> Manifest:
    """Checks everything before writing anything. Its records stay apart from `out`'s own."""
    files = _verified(path)
    manifest = manifests.parse(
        files.pop(manifests.NAME), path / manifests.NAME, "Get the original bundle."
    )
    names = [scope.id for scope in manifest.scopes(released=True)]
    if (
        Path(manifest.name).name != manifest.name
        or not manifest.name.strip(".")
        or not all(map(str.isalnum, names))
    ):
        raise CotdynError(
            f"{path} is refused: its manifest names a path that leads outside. Get the original bundle."
        )
    records = f"bundles/{hashlib.sha256(files.pop(SUMS)).hexdigest()[:16]}"
    for name, content in files.items():
        write_atomic(out / records / name, content)
    return manifest.model_copy(update={"records": records})


def place(manifest: Manifest, out: Path) -> str:
    """Gives it a folder that no run of `out`'s own has, and returns that folder's name."""
    name = manifest.name
    while (there := manifests.find(out / name)) and there.records == OWN_RECORDS:
        name += "-bundle"
    manifests.write(manifest, out / name)
    return name


def _verified(path: Path) -> dict[str, bytes]:
    cure = "Download or copy the bundle again."
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            for entry in entries:
                if entry.filename != SUMS and not ALLOWED.fullmatch(entry.filename):
                    raise CotdynError(
                        f"{path} is refused: {entry.filename!r} is not a path inside a bundle. {cure}"
                    )
            if sum(entry.file_size for entry in entries) > 20 * path.stat().st_size:
                raise CotdynError(
                    f"{path} is refused: it unpacks to far more than records would. {cure}"
                )
            files = {entry.filename: archive.read(entry) for entry in entries}
        listed = {
            name: content for content, name in map(str.split, files[SUMS].decode().splitlines())
        }
    except FileNotFoundError:
        raise CotdynError(f"There is no bundle {path}. Check the path.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        EOFError,
        RuntimeError,
        OSError,
    ) as error:
        raise CotdynError(
            f"{path} is damaged, or is not a cotdyn bundle ({error}). {cure}"
        ) from None
    for name in sorted({manifests.NAME, *listed, *files} - {SUMS}):
        if name not in files or hashlib.sha256(files[name]).hexdigest() != listed.get(name):
            raise CotdynError(
                f"{path} is damaged: {name} is missing, or does not match its checksum. {cure}"
            )
    return files
