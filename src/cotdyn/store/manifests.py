"""Read and write a run's manifest."""

from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.plumbing import write_atomic
from cotdyn.records import Manifest
from cotdyn.store import migrations
from cotdyn.store.format import DELETE_IT, check_format

NAME = "manifest.json"


def parse(content: bytes, path: Path, cure: str = DELETE_IT) -> Manifest:
    stored = check_format(content, path, cure)
    try:
        return Manifest.model_validate(migrations.manifest(stored))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CotdynError(f"{path} is damaged. {cure}") from None


def find(folder: Path) -> Manifest | None:
    path = folder / NAME
    if not path.is_file():
        return None
    return parse(path.read_bytes(), path)


def read(folder: Path) -> Manifest:
    manifest = find(folder)
    if manifest is None:
        raise CotdynError(
            f"{folder} holds no run. Give a folder such as outputs/smoke, after `cotdyn run`."
        )
    return manifest


def read_all(out: Path) -> dict[Path, Manifest]:
    """Return the manifest of every run in an output folder, by the run's folder."""
    return {path.parent: read(path.parent) for path in sorted(out.glob(f"*/{NAME}"))}


def write(manifest: Manifest, folder: Path) -> None:
    """Write the manifest, unless the file already says the same."""
    path = folder / NAME
    content = manifest.model_dump_json(indent=1).encode()
    if not path.is_file() or path.read_bytes() != content:
        write_atomic(path, content)
