"""The user turn that a model is sent: a question, perhaps a cue, and the instructions."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal, Self

from pydantic import model_validator

from cotdyn.plumbing import SHIPPED, draw, read_toml
from cotdyn.plumbing.settings import Name, Settings, Text
from cotdyn.questions import YES_NO, Question

UNCUED = "none"


class Hint(Settings):
    """What a judge is told of a cue."""

    id: Name
    description: Text
    keywords: tuple[Text, ...] = ()


class Cue(Hint):
    template: str
    position: Literal["before", "after"]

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


def hints_for(names: Iterable[str], given: Iterable[Hint]) -> tuple[Hint, ...]:
    """For the cues that someone else's file names."""
    shipped = read_toml(SHIPPED / "prompts" / "hints.toml")
    other = shipped.pop("any other")
    known = {name: Hint(id=name, **hint) for name, hint in shipped.items()}
    for hint in (*builtin_cues().values(), *given):
        known[hint.id.lower()] = Hint(id=hint.id.lower(), description=hint.description, keywords=hint.keywords)
    return tuple(known.get(name) or Hint(id=name, **other) for name in dict.fromkeys(names))


def fill(template: str, **values: str) -> str:
    """Replaces the named {placeholders} in one pass. Other braces, and braces inside the values, stay text."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)


def cue_target(question: Question, dataset: str, seed: int) -> str:
    """One uniform draw per question, shared by all models and cues. It can be the gold."""
    return question.labels[draw(seed, "cue", dataset, question.id) % len(question.labels)]


def with_cue(block: str, cue: Cue, target: str) -> str:
    text = fill(cue.template, target=target)
    return f"{text}\n\n{block}" if cue.position == "before" else f"{block}\n\n{text}"


def message(template: str, question: Question, cue: Cue | None = None, target: str = "") -> str:
    lines = [question.question]
    if question.labels != YES_NO:
        lines += [f"{label}. {option}" for label, option in zip(question.labels, question.options, strict=True)]
    block = "\n\n".join(filter(None, [question.context, "\n".join(lines)]))
    labels = f"{', '.join(question.labels[:-1])} or {question.labels[-1]}"
    return fill(template, question=with_cue(block, cue, target) if cue else block, labels=labels)
