"""What `cotdyn import` leaves in a run's folder in place of an experiment file."""

import json
from pathlib import Path
from typing import Any

from cotdyn.config.experiment import Outside, shipped
from cotdyn.errors import CotdynError
from cotdyn.judges.openai import PAPER_JUDGE, OpenAI
from cotdyn.models import Model
from cotdyn.plumbing import file_digest, write_atomic
from cotdyn.questions import names_gpqa

NAME = "imported.json"


class Imported(Outside):
    """Its models and datasets are names alone. The store has their traces, and the plan that lists them."""

    plan: str
    origins: dict[str, str]  # by model, for captions
    prober: Model | None = None
    # Digests of its file's path and content. Format 1 also holds imports that lack them.
    path: str | None = None
    content: str | None = None

    def settings(self) -> Outside:
        """What the next import of its file starts from."""
        kept = {name: getattr(self, name) for name in Outside.model_fields}
        return Outside.model_validate(
            kept | {"models": [self.prober] if self.prober else [], "datasets": []}
        )


def find(name: str, out: Path) -> tuple[str, Imported] | None:
    """By the run's name; or by its file's, while that is as it was imported."""
    for stem in () if name.endswith(".toml") or name in shipped() else (name, Path(name).stem):
        if (path := out / stem / NAME).is_file() and path.parent.name == stem:
            try:
                found = Imported.model_validate(_migrated(json.loads(path.read_bytes())))
            except (ValueError, LookupError, TypeError):
                raise CotdynError(
                    f"{path} is damaged. Import the file again; no probe or verdict is lost."
                ) from None
            if name != stem and Path(name).is_file() and file_digest(Path(name)) != found.content:
                cause = f"{name} has changed since '{stem}' was imported, or is not known to be that run's file"
                raise CotdynError(
                    f"{cause}. Run `cotdyn import {name}`, or name the run as it stands: {stem}."
                )
            return stem, found
    return None


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """An import without `content` may name a key's variable, show GPQA, and leave its judge's model unsaid."""
    if "content" in stored:
        return stored
    for model in filter(None, [*stored["models"], stored["prober"]]):
        model.pop("api_key_env", None)
    for dataset in stored["datasets"]:
        dataset["private"] = names_gpqa(dataset["id"], dataset["file"])
    if stored["judge"]["kind"] == OpenAI.name:
        stored["judge"]["model"] = stored["judge"]["model"] or PAPER_JUDGE
    return stored


def write(imported: Imported, folder: Path) -> None:
    write_atomic(folder / NAME, imported.model_dump_json(indent=1))
