"""A run's manifest on disk, and the format number that it and the store carry."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cotdyn.errors import CotdynError
from cotdyn.plumbing import write_atomic
from cotdyn.records import FORMAT, Manifest

NAME = "manifest.json"
DELETE = "Delete that one file and run again; no record is lost."


def check_format(content: bytes, path: Path, cure: str = DELETE) -> dict[str, Any]:
    """JSON that states its format, unless that is newer than this code."""
    try:
        stated = json.loads(content)
        newer = stated["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise CotdynError(f"{path} is damaged. {cure}") from None
    if newer:
        cure = "Upgrade cotdyn, or choose another folder with --out. Nothing was changed."
        raise CotdynError(
            f"{path} has format {stated['format']}, and this cotdyn reads up to format {FORMAT}. {cure}"
        )
    return stated


def parse(content: bytes, path: Path, cure: str = DELETE) -> Manifest:
    try:
        return Manifest.model_validate(check_format(content, path, cure))
    except ValidationError:
        raise CotdynError(f"{path} is damaged. {cure}") from None


def find(folder: Path) -> Manifest | None:
    return parse(path.read_bytes(), path) if (path := folder / NAME).is_file() else None


def read(folder: Path) -> Manifest:
    if manifest := find(folder):
        return manifest
    raise CotdynError(
        f"{folder} holds no run. Give a folder such as outputs/smoke, after `cotdyn run`."
    )


def write(manifest: Manifest, folder: Path) -> None:
    path, content = folder / NAME, manifest.model_dump_json(indent=1).encode()
    if not path.is_file() or path.read_bytes() != content:
        write_atomic(path, content)
