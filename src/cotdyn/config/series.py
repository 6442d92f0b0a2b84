"""Turn an experiment's `series` of checkpoints into models that share one set of settings."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from cotdyn.errors import CotdynError
from cotdyn.models.entry import Model, weights_entry, with_base
from cotdyn.models.folders import is_adapter
from cotdyn.plumbing import read_json
from cotdyn.plumbing.settings import Name, Settings, Text

# Trainers name their folders checkpoint-500, global_step_500 or step500.
STEP_IN_NAME = re.compile(r"(?:checkpoint|step)[-_]?(\d+)$")
# A Trainer keeps its state in this file.
TRAINER_STATE = "trainer_state.json"
NOT_SHARED = ("id", "source", "served_as", "group")


class Checkpoint(Settings):
    """An entry of `series`. Its other settings are those of `series_settings`."""

    source: Text
    step: Annotated[int, Field(ge=0, strict=True)] | None = None
    id: Name | None = None
    base_model: Text | None = None
    revision: str | None = None
    served_as: Text | None = None


class _Given(Settings):
    """The file's two keys. They are checked first, so that a mistake is named where it was made."""

    series: tuple[Checkpoint, ...]
    series_settings: Model


class Series(NamedTuple):
    models: list[dict[str, Any]]
    steps: dict[str, int]  # By the ids of those models.


def read_series(
    entries: list[dict[str, Any]], shared: dict[str, Any], folder: Path, served: bool
) -> Series:
    """Return a model's entry for each checkpoint. Each is a group of its own, so none is pooled."""
    if len(entries) < 2:
        raise CotdynError('`series` needs two checkpoints or more, as in series = ["a", "b"].')
    _check_shared(shared)
    placeholder = {"id": "series", "source": "series"}
    given = _Given.model_validate({"series": entries, "series_settings": shared | placeholder})

    if not served:
        for checkpoint in given.series:
            _check_saved(checkpoint, folder)

    series = Series([], {})
    steps = [_step_of(checkpoint, folder) for checkpoint in given.series]
    _check_order(steps)
    for checkpoint, step in zip(given.series, steps, strict=True):
        name = checkpoint.id or f"step-{step}"
        own = checkpoint.model_dump(exclude_none=True, exclude={"step", "source"})
        # A known model brings only its weights, since its settings would set it apart.
        weights = weights_entry(checkpoint.source, folder, served)
        entry = {**weights, **shared, **own, "id": name, "group": name}
        series.models.append(with_base(entry, folder))
        series.steps[name] = step
    _check_shared_base(given, series)
    return series


def _check_shared(shared: dict[str, Any]) -> None:
    for key in NOT_SHARED:
        if key in shared:
            raise CotdynError(
                f"Each checkpoint has its own `{key}`. Remove it from [series_settings]."
            )


def _check_shared_base(given: _Given, series: Series) -> None:
    """A base that lends checkpoints a tokenizer need not be the one that an adapter was put on."""
    if not given.series_settings.base_model:
        return
    paths = [Path(entry["source"]) for entry in series.models]
    whole = {str(path) for path in paths if path.is_absolute() and not is_adapter(path)}
    for checkpoint, entry, path in zip(given.series, series.models, paths, strict=True):
        takes_shared = "base_model" in entry and not checkpoint.base_model
        if takes_shared and is_adapter(path) and whole - {entry["base_model"]}:
            raise CotdynError(
                f"The adapter in {path} may have been trained from one of the series' whole "
                "checkpoints, and not from the shared base. Give it its own `base_model` in "
                "`series`."
            )


def _check_saved(checkpoint: Checkpoint, folder: Path) -> None:
    """A missing folder such as run/checkpoint-500 would be taken for a hub id."""
    source = Path(checkpoint.source).expanduser()
    path = folder / source
    is_in_a_folder = len(source.parts) > 1 and path.parent.is_dir()
    if is_in_a_folder and STEP_IN_NAME.search(path.name) and not path.exists():
        raise CotdynError(
            f"There is no checkpoint {path}. Correct its name in `series`, or remove it there."
        )


def _step_of(checkpoint: Checkpoint, folder: Path) -> int:
    """Return the step that the entry gives, or else the Trainer's state, or else the name."""
    if checkpoint.step is not None:
        return checkpoint.step
    path = folder / Path(checkpoint.source).expanduser()
    state = read_json(path / TRAINER_STATE) if (path / TRAINER_STATE).exists() else {}
    if isinstance(state.get("global_step"), int):
        return state["global_step"]
    in_name = STEP_IN_NAME.search(checkpoint.revision or path.name)
    if in_name:
        return int(in_name[1])
    raise CotdynError(
        f"Nothing says at which step of training '{checkpoint.source}' was saved. Check its path, "
        f'or write {{ source = "{checkpoint.source}", step = N }} in `series`.'
    )


def _check_order(steps: list[int]) -> None:
    for earlier, later in pairwise(steps):
        if later <= earlier:
            raise CotdynError(
                f"In `series`, step {later} follows step {earlier}. List the checkpoints in the "
                "order of training, each with a step of its own."
            )
