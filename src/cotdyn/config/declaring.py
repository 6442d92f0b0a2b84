"""How a field of `Options` declares its flag, its Python keyword and its Make variable."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from cotdyn.config.values import Kind


class Role(Enum):
    """What an option does to a run. Commands refuse or allow options by this."""

    # It replaces the experiment's key of the same name, and so asks for other traces.
    OVERRIDES = auto()
    # It chooses among the run's traces, or how they are controlled or judged.
    SELECTS = auto()
    # It chooses what computes the records.
    ENGINE = auto()
    # It describes the model that --model names, or the questions that --questions names.
    MODEL = auto()
    QUESTIONS = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    help: str
    # The commands that take the option. No other accepts it.
    commands: Collection[str]
    role: Role = Role.OTHER
    # Make's variable, as `make help` shows it. Make finds it by searching the source for make="…".
    make: str = ""
    # Whether the flag may be given several times.
    repeats: bool = False
    # A second, short flag.
    short: str = ""
    required_by: Collection[str] = ()
    # Other words of help for some commands, by the command's name.
    help_in: Mapping[str, str] = field(default_factory=dict)

    @property
    def make_variable(self) -> str:
        return self.make.partition("=")[0]


def declare(
    kind: Kind, help: str, commands: Collection[str], default: Any = None, **more: Any
) -> Any:
    """Return a dataclass field. `more` sets the other fields of its `Declaration`."""
    declaration = Declaration(kind, help, commands, **more)
    return field(default=default, metadata={"declaration": declaration})


def flag_of(name: str) -> str:
    """Return the flag of a field, such as --cue-target for `cue_target`."""
    return f"--{name.replace('_', '-')}"
