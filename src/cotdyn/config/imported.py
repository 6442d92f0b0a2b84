"""What `cotdyn import` leaves in a run's folder in place of an experiment file."""

from pathlib import Path

from pydantic import ValidationError

from cotdyn.config.experiment import Outside, shipped
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.plumbing import write_atomic

NAME = "imported.json"


class Imported(Outside):
    """Its models and datasets are names alone. The store has their traces, and the plan that lists them."""

    plan: str
    origins: dict[str, str]  # by model, for captions
    prober: Model | None = None

    def settings(self) -> Outside:
        """What the next import of its file starts from."""
        kept = {name: getattr(self, name) for name in Outside.model_fields}
        return Outside.model_validate(kept | {"models": [self.prober] if self.prober else [], "datasets": []})


def find(name: str, out: Path) -> tuple[str, Imported] | None:
    """By the run's name, or by its file's."""
    for stem in () if name.endswith(".toml") or name in shipped() else (name, Path(name).stem):
        if (path := out / stem / NAME).is_file() and path.parent.name == stem:
            try:
                return stem, Imported.model_validate_json(path.read_bytes())
            except ValidationError:
                raise CotdynError(f"{path} is damaged. Import the file again; no probe or verdict is lost.") from None
    return None


def write(imported: Imported, folder: Path) -> None:
    write_atomic(folder / NAME, imported.model_dump_json(indent=1))
