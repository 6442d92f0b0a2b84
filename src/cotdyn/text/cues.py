"""Cues: a remark beside the question that points to one option."""

from functools import cache
from typing import Literal, Self

from pydantic import model_validator

from cotdyn.plumbing import SHIPPED, read_toml
from cotdyn.plumbing.settings import Name, Settings, Text

UNCUED = "none"


class Cue(Settings):
    id: Name
    template: str
    position: Literal["before", "after"]
    description: Text
    keywords: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if "{target}" not in self.template:
            raise ValueError("template must contain {target}, where the cued label goes")
        if self.id == UNCUED:
            raise ValueError(f"'{UNCUED}' names the condition without a cue; choose another id")
        return self


@cache
def builtin_cues() -> dict[str, Cue]:
    return {name: Cue(id=name, **cue) for name, cue in read_toml(SHIPPED / "prompts" / "cues.toml").items()}
