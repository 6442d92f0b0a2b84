"""The controls, each of which tests a CoT's influence by editing a prompt or a CoT.

Each has a module of its own name here, which ends in its CONTROL. docs/controls.md says how to run
them, and docs/method.md defines their measures. `cotdyn --help` imports this file, so it must load
nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cotdyn.errors import unknown

if TYPE_CHECKING:
    from cotdyn.controls.protocol import Control

NAMES = ("screen", "rotate", "filler", "transplant", "drop", "resample", "mistake", "paraphrase")


def control(name: str) -> "Control":
    if name not in NAMES:
        raise unknown("control", name, NAMES)
    return import_module(f"{__name__}.{name}").CONTROL
