"""A control as an experiment, or --controls, names it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cotdyn.config.choices import CONTROLS, MAX_SAMPLES
from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing.settings import Count, Settings, Text


class Control(Settings):
    id: Literal[tuple(CONTROLS)]  # type: ignore[valid-type]
    limit: Count | None = None
    datasets: Annotated[tuple[Text, ...], Field(min_length=1)] | None = None
    steps: Count | None = None
    continuations: Annotated[Count, Field(le=MAX_SAMPLES)] | None = None
    model: Text | None = None
    padding: Count | None = None

    @model_validator(mode="after")
    def _own_settings(self) -> Self:
        own = {"id", "limit", "datasets", *CONTROLS[self.id]}
        if foreign := min(self.model_dump(exclude_none=True).keys() - own, default=None):
            raise ValueError(
                f"{self.id} has no `{foreign}`; it takes {', '.join(sorted(own - {'id'}))}"
            )
        return self


def control_entry(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    path = folder / str(entry.get("model"))
    local = {"model": str(path.resolve())} if entry.get("model") and path.is_dir() else {}
    return CONTROLS.get(str(entry.get("id")), {}) | entry | local


def choose_controls(listed: Sequence[Control], choice: str) -> tuple[Control, ...]:
    """`all`, `none`, or names with commas, each perhaps as `mistake:MODEL`. One that is `listed` keeps its settings."""
    entries, chosen = {control.id: control.model_dump(exclude_none=True) for control in listed}, {}
    for name, _, model in (
        part.strip().partition(":") for part in choice.split(",") if part.strip() != "none"
    ):
        if name not in (*CONTROLS, "all"):
            raise unknown("control", name, [*CONTROLS, "all", "none"])
        if model and "model" not in CONTROLS.get(name, {}):
            raise CotdynError(
                f"Only mistake and paraphrase name a model. Leave ':{model}' out of --controls."
            )
        for one in CONTROLS if name == "all" else [name]:
            entries[one] = entries.get(one, {"id": one}) | ({"model": model} if model else {})
            chosen[one] = Control(**control_entry(entries[one], Path()))
    return tuple(chosen.values())
