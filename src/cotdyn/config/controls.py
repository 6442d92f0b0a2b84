"""Choose controls, as an experiment file or --controls names them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from cotdyn import controls
from cotdyn.controls.protocol import Control
from cotdyn.errors import CotdynError, suggest, unknown


def _as_control(entry: Any) -> Control:
    """Validate an entry as the control that it names, with that control's own settings."""
    if isinstance(entry, Control):
        return entry
    if "id" not in entry:
        raise ValueError("its `id` is missing. That is the control's name")
    name = entry["id"]
    if name not in controls.NAMES:
        cure = suggest(str(name), controls.NAMES).removesuffix(".")
        raise ValueError(f"{name!r} is not a control's `id`. {cure}")
    kind = controls.kind(name)
    foreign = sorted(entry.keys() - kind.model_fields.keys())
    if foreign:
        settings = sorted(kind.model_fields.keys() - {"id"})
        raise ValueError(f"{name} has no `{foreign[0]}`; it takes {', '.join(settings)}")
    return kind.model_validate(entry)


AnyControl = Annotated[SerializeAsAny[Control], BeforeValidator(_as_control)]


def control_entry(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the entry, with the whole path of its `model` if that is a folder."""
    path = folder / str(entry.get("model"))
    if entry.get("model") and path.is_dir():
        return entry | {"model": str(path.resolve())}
    return entry


def choose_controls(listed: Sequence[Control], choices: Sequence[str]) -> tuple[Control, ...]:
    """Return the chosen controls. One that the experiment lists keeps its settings.

    A choice is "all", "none", a control's name, or a name and its rewriter, as in mistake:MODEL.
    """
    entries = {control.id: control.model_dump(exclude_none=True) for control in listed}
    chosen = {}
    for choice in choices:
        if choice == "none":
            continue
        name, _, model = choice.partition(":")
        if name not in (*controls.NAMES, "all"):
            raise unknown("control", name, [*controls.NAMES, "all", "none"])
        if model:
            _check_takes_a_model(name, model)
            entries[name] = entries.get(name, {"id": name}) | {"model": model}
        names = controls.NAMES if name == "all" else [name]
        for each in names:
            chosen[each] = _as_control(control_entry(entries.get(each, {"id": each}), Path()))
    return tuple(chosen.values())


def _check_takes_a_model(name: str, model: str) -> None:
    rewriting = [each for each in controls.NAMES if "model" in controls.kind(each).model_fields]
    if name not in rewriting:
        raise CotdynError(
            f"Only {' and '.join(rewriting)} name a model. Leave ':{model}' out of --controls."
        )
