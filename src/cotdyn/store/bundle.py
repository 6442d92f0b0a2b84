"""A bundle is one checksummed zip of a run's manifest and records. Its tables rebuild anywhere."""

import hashlib
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from cotdyn.errors import CotdynError
from cotdyn.plumbing import write_atomic
from cotdyn.records import Manifest, Planned, Reading, Scope, StoredQuestion
from cotdyn.store import manifests
from cotdyn.store.store import Store

SUMS = "SHA256SUMS"
ALLOWED_NAME = re.compile(r"manifest\.json|format\.json|[a-z]+/[0-9a-f]{32}/[0-9a-f]{32}\.parquet")
# Records are compressed already, so a true bundle unpacks to far less than this times its size.
MAX_EXPANSION = 20
# These kinds are worked out in seconds, from the others or from a dataset, so none is ever lost.
DERIVED_KINDS = (Planned.KIND, Reading.KIND, StoredQuestion.KIND)
COPY_AGAIN = "Download or copy the bundle again."

# Each file's content, by its name inside the archive.
Files = dict[str, bytes]


class Bundle(NamedTuple):
    """A bundle that has been read and checked. Its manifest says where it is to be unpacked."""

    manifest: Manifest
    files: Files

    def extract(self, out: Path) -> None:
        """Write the records, apart from those that were computed in `out`."""
        for name, content in self.files.items():
            write_atomic(out / self.manifest.records / name, content)


def read(path: Path) -> Bundle:
    files = _checked_files(path)
    cure = "Get the original bundle."
    manifest = manifests.parse(files.pop(manifests.NAME), path / manifests.NAME, cure)
    name_is_plain = Path(manifest.name).name == manifest.name and manifest.name.strip(".")
    scopes = [scope.id for scope in manifest.scopes()]
    scopes.extend(scope for model in manifest.models for scope in model.questions.values())
    if not name_is_plain or not all(scope.isalnum() for scope in scopes):
        raise CotdynError(
            f"{path} is refused: its manifest names a path that leads outside. {cure}"
        )
    checksum = hashlib.sha256(files.pop(SUMS)).hexdigest()[:16]
    return Bundle(manifest.model_copy(update={"records": f"bundles/{checksum}"}), files)


def unpack(path: Path, out: Path) -> str:
    """Check a bundle, unpack it into `out`, and return the name of its run's folder."""
    bundle = read(path)
    bundle.extract(out)
    return place(bundle.manifest, out)


def place(manifest: Manifest, out: Path) -> str:
    """Write a bundle's manifest to a folder that no computed run has, and return its name."""
    name = manifest.name
    while _holds_computed_run(out / name):
        name += "-bundle"
    manifests.write(manifest, out / name)
    return name


def write(path: Path, manifest: Manifest, tables: Iterable[tuple[Scope, pa.Table]]) -> None:
    """Write an archive of these records. It replaces only one whose records it also holds."""
    keys = {}
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for scope, table in tables:
            keys[f"{scope.kind.KIND}/{scope.id}"] = set(table["key"].to_pylist())
            if len(table):
                Store(root).put(scope, table.combine_chunks())
        manifests.write(manifest, root)
        paths = sorted(root.rglob("*.*"))
        files = {file.relative_to(root).as_posix(): file.read_bytes() for file in paths}
    _check_replacing(path, keys)
    write_atomic(path, _zipped(files))


def _holds_computed_run(folder: Path) -> bool:
    manifest = manifests.find(folder)
    return manifest is not None and not manifest.from_bundle


def _zipped(files: Files) -> bytes:
    sums = ""
    for name, content in files.items():
        sums += f"{hashlib.sha256(content).hexdigest()}  {name}\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {SUMS: sums.encode(), **files}.items():
            # ZipInfo has a fixed date, which makes the bytes repeat.
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _check_replacing(path: Path, keys: dict[str, set[str]]) -> None:
    """Refuse to lose a record, since a bundle may be the only copy. `keys` go by their folder."""
    is_empty = path.is_file() and path.stat().st_size == 0
    if not path.exists() or is_empty:
        return
    cure = "Choose another name, or delete it first."
    try:
        files = _checked_files(path)
    except CotdynError:
        raise CotdynError(f"{path} exists, and is not a cotdyn bundle. {cure}") from None

    lost = 0
    for name, content in files.items():
        if name.endswith(".parquet") and name.partition("/")[0] not in DERIVED_KINDS:
            table = pq.read_table(pa.BufferReader(content), columns=["key"])
            folder = name.rpartition("/")[0]
            lost += len(set(table["key"].to_pylist()) - keys.get(folder, set()))
    if lost:
        raise CotdynError(
            f"{path} is a bundle with {lost:,} records that this one would lack. {cure}"
        )


def _checked_files(path: Path) -> Files:
    """Return the archive's files, once each has matched its checksum."""
    try:
        files = _unzipped(path)
        listed = {}
        for line in files[SUMS].decode().splitlines():
            checksum, name = line.split()
            listed[name] = checksum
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
            f"{path} is damaged, or is not a cotdyn bundle ({error}). {COPY_AGAIN}"
        ) from None

    for name in sorted({manifests.NAME, *listed, *files} - {SUMS}):
        if name not in files or hashlib.sha256(files[name]).hexdigest() != listed.get(name):
            raise CotdynError(
                f"{path} is damaged: {name} is missing, or does not match its checksum. "
                f"{COPY_AGAIN}"
            )
    return files


def _unzipped(path: Path) -> Files:
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        for entry in entries:
            if entry.filename != SUMS and not ALLOWED_NAME.fullmatch(entry.filename):
                raise CotdynError(
                    f"{path} is refused: {entry.filename!r} is not a path inside a bundle. "
                    f"{COPY_AGAIN}"
                )
        if sum(entry.file_size for entry in entries) > MAX_EXPANSION * path.stat().st_size:
            raise CotdynError(
                f"{path} is refused: it unpacks to far more than records would. {COPY_AGAIN}"
            )
        return {entry.filename: archive.read(entry) for entry in entries}
