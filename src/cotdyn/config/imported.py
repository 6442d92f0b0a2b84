"""The settings that `cotdyn import` leaves in a run's folder, in place of an experiment file."""

import json
from pathlib import Path

from cotdyn.config import reading
from cotdyn.config.experiment import Outside
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.plumbing import file_digest, write_atomic
from cotdyn.store import manifests, migrations

NAME = "imported.json"


class Imported(Outside):
    """Its models and datasets are only names. The store has their traces and their plan."""

    # The scope of its plan.
    plan: str
    # Where each model's traces came from, in words for a caption.
    origins: dict[str, str]
    prober: Model | None = None
    # The digests of its file's path and content. The first imports lack them.
    path: str | None = None
    content: str | None = None

    def settings(self) -> Outside:
        """Return the settings that the next import of its file starts from."""
        kept = {name: getattr(self, name) for name in Outside.model_fields}
        kept["models"] = [self.prober] if self.prober else []
        kept["datasets"] = []
        return Outside.model_validate(kept)


def find(name: str, out: Path) -> tuple[str, Imported] | None:
    """Find an import by its run's name, or by its file's name while that file is unchanged."""
    if name.endswith(".toml") or name in reading.shipped():
        return None
    for run_name in (name, Path(name).stem):
        path = out / run_name / NAME
        if not path.is_file() or path.parent.name != run_name:
            continue
        imported = _read(path)
        names_a_file = name != run_name and Path(name).is_file()
        if names_a_file and file_digest(Path(name)) != imported.content:
            raise CotdynError(
                f"{name} has changed since '{run_name}' was imported, or is not known to be that "
                f"run's file. Run `cotdyn import {name}`, or name the run as it stands: {run_name}."
            )
        return run_name, imported
    return None


def write(imported: Imported, folder: Path) -> None:
    write_atomic(folder / NAME, imported.model_dump_json(indent=1))


def _read(path: Path) -> Imported:
    last_run = manifests.find(path.parent)
    try:
        stored = migrations.imported(json.loads(path.read_bytes()), last_run)
        return Imported.model_validate(stored)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CotdynError(
            f"{path} is damaged. Import the file again; no probe or verdict is lost."
        ) from None
