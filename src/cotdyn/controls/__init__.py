"""The controls, each of which tests a CoT's influence by editing a prompt or a CoT.

Each has a module of its own name here, which ends in its CONTROL. docs/controls.md says how to run
them, and docs/method.md defines their measures. `cotdyn --help` imports this file, so it must load
nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cotdyn.errors import CotdynError, unknown

if TYPE_CHECKING:
    from cotdyn.controls.protocol import Control
    from cotdyn.records import ControlInfo

NAMES = (
    "screen",
    "rotate",
    "filler",
    "transplant",
    "drop",
    "resample",
    "mistake",
    "paraphrase",
)


def kind(name: str) -> "type[Control]":
    """Return the class of the control with this name."""
    if name not in NAMES:
        raise unknown("control", name, NAMES)
    module = import_module(f"{__name__}.{name}")
    lacking = module.CONTROL.lacks() if hasattr(module, "CONTROL") else ["CONTROL"]
    if lacking:
        raise CotdynError(
            f"controls/{name}.py does not define {' or '.join(lacking)}. "
            "docs/development.md shows a whole control."
        )
    return module.CONTROL


def from_manifest(info: "ControlInfo") -> "Control":
    """Return a control with the settings that a run's manifest has for it."""
    return kind(info.id).model_validate({"id": info.id, **info.settings})
