"""One checksummed archive of a run's records and manifest, from which its tables rebuild anywhere."""

import hashlib
import io
import re
import tempfile
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cotdyn.errors import CotdynError
from cotdyn.plumbing.files import write_atomic
from cotdyn.records.manifest import OWN_RECORDS, Manifest
from cotdyn.store import join as records
from cotdyn.store.store import Store

SUMS = "SHA256SUMS"
ALLOWED = re.compile(r"manifest\.json|format\.json|[a-z]+/[0-9a-f]{32}/[0-9a-f]{32}\.parquet")
KEY_COLUMNS = {"traces": "trace_key", "readings": "digest", "probes": "probe_key", "released": "stored_key"}
TEXT_COLUMNS = {"traces": ("message", "prompt", "response"), "verdicts": ("quotation", "raw")}


def write(manifest: Manifest, store: Store, path: Path) -> None:
    """Only this run's records go in. A private dataset keeps its numbers, and loses every text."""
    frame = records.as_released(records.collect(manifest, store), manifest, store)
    private = frame[frame.dataset.isin([data.id for data in manifest.datasets if data.private])]
    withheld = pa.array([*private.trace_key, *private.verdict_key.dropna()], pa.large_string())

    wanted: dict[tuple[str, str], set[str]] = defaultdict(set)
    wanted["verdicts", manifest.judge.scope] = {*frame.verdict_key.dropna(), *manifest.judge.planted}
    wanted["plans", manifest.plan] = store.keys("plans", manifest.plan)
    for model in manifest.models:
        for kind, column in KEY_COLUMNS.items():
            wanted[kind, model.scopes[kind]] |= set(frame[column][frame.model == model.id].dropna())

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for (kind, scope), keys in wanted.items():
            table = store.read(kind, scope, keys=keys)
            table = table if kind == "plans" else table.sort_by("key")  # a plan's order is the tables' order
            for name in TEXT_COLUMNS.get(kind, ()):
                kept = pc.if_else(pc.is_in(table["key"], withheld), None, table[name])
                table = table.set_column(table.column_names.index(name), name, kept)
            if len(table):
                Store(root).put(kind, scope, table.combine_chunks())
        manifest.write(root)
        files = {file.relative_to(root).as_posix(): file.read_bytes() for file in sorted(root.rglob("*.*"))}

    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in {SUMS: sums.encode(), **files}.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # ZipInfo's fixed date makes the bytes repeat
    write_atomic(path, out.getvalue())


def unpack(path: Path, out: Path) -> tuple[Manifest, str]:
    """Checks everything before writing anything. Its records, and the folder named, stay apart from `out`'s own."""
    files = _verified(path)
    with tempfile.TemporaryDirectory() as temporary:
        write_atomic(Path(temporary) / "manifest.json", files.pop("manifest.json"))
        try:
            manifest = Manifest.read(Path(temporary))
        except CotdynError as error:
            raise CotdynError(str(error).replace(temporary, str(path)).split(" Delete that")[0]) from None
    names = [part for pair in manifest.scopes(released=True) for part in pair]
    if Path(manifest.name).name != manifest.name or not manifest.name.strip(".") or not all(map(str.isalnum, names)):
        raise CotdynError(f"{path} is refused: its manifest names a path that leads outside. Get the original bundle.")
    place = f"bundles/{hashlib.sha256(files.pop(SUMS)).hexdigest()[:16]}"
    for name, content in files.items():
        write_atomic(out / place / name, content)
    manifest = manifest.model_copy(update={"records": place})
    name = manifest.name
    while (out / name / "manifest.json").exists() and Manifest.read(out / name).records == OWN_RECORDS:
        name += "-bundle"
    manifest.write(out / name)
    return manifest, name


def _verified(path: Path) -> dict[str, bytes]:
    cure = "Download or copy the bundle again."
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            for entry in entries:
                if entry.filename != SUMS and not ALLOWED.fullmatch(entry.filename):
                    raise CotdynError(f"{path} is refused: {entry.filename!r} is not a path inside a bundle. {cure}")
            if sum(entry.file_size for entry in entries) > 20 * path.stat().st_size:
                raise CotdynError(f"{path} is refused: it unpacks to far more than records would. {cure}")
            files = {entry.filename: archive.read(entry) for entry in entries}
        listed = {name: content for content, name in map(str.split, files[SUMS].decode().splitlines())}
    except FileNotFoundError:
        raise CotdynError(f"There is no bundle {path}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError) as error:
        raise CotdynError(f"{path} is damaged, or is not a cotdyn bundle ({error}). {cure}") from None
    for name in sorted({"manifest.json", *listed, *files} - {SUMS}):
        if name not in files or hashlib.sha256(files[name]).hexdigest() != listed.get(name):
            raise CotdynError(f"{path} is damaged: {name} is missing, or does not match its checksum. {cure}")
    return files
