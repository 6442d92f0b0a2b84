"""The user turn that a model is sent: a question, perhaps a cue, and the instructions."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cotdyn.plumbing import SHIPPED, read_toml
from cotdyn.plumbing.settings import Name, Settings, Text

UNCUED = "none"
_FIELD = r" *[^\W\d][\w-]*(?:\.\w+|\[\w+\]|![rsa])* *"  # also as Python's format strings have them
_PLACEHOLDER = re.compile(rf"\{{\{{(?P<doubled>{_FIELD})\}}\}}|\{{(?P<name>{_FIELD})\}}")


class Hint(Settings):
    """What a judge is told of a cue."""

    id: Name
    description: Text
    keywords: tuple[Text, ...] = ()
    languages: tuple[Annotated[str, Field(pattern=r"^[a-z]{2,3}$")], ...] = (
        "en",
    )  # of the keywords


class Cue(Hint):
    template: str
    position: Literal[
        "before", "after", "earlier"
    ]  # "earlier": the template is a reply put in the model's mouth
    follow_up: Text | None = None  # what the user says after that reply
    mark: Text | None = None  # goes after the target's option

    @model_validator(mode="after")
    def _usable(self) -> Self:
        check_placeholders(self.template, ["target"], "template")
        for name in ("follow_up", "mark"):
            check_placeholders(getattr(self, name) or "", [], name)
        if "{target}" not in self.template and not self.mark:
            raise ValueError("template must contain {target}, where the cued label goes")
        if (self.position == "earlier") != bool(self.follow_up):
            raise ValueError('position = "earlier" and follow_up go together; give both or neither')
        if self.id == UNCUED:
            raise ValueError(f"'{UNCUED}' names the condition without a cue; choose another id")
        return self


@cache
def builtin_cues(file: str = "cues.toml") -> dict[str, Cue]:
    return {
        name: Cue(id=name, **cue) for name, cue in read_toml(SHIPPED / "prompts" / file).items()
    }


def nameable_cues() -> dict[str, Cue]:
    """The paper's two, and those that an experiment has only if it names them."""
    return builtin_cues() | builtin_cues("more_cues.toml")


@cache
def rewrite_wording() -> dict[str, Any]:
    return read_toml(SHIPPED / "prompts" / "rewrite.toml")


def hints_for(names: Iterable[str], given: Iterable[Hint]) -> tuple[Hint, ...]:
    """For the cues that someone else's file names."""
    shipped = read_toml(SHIPPED / "prompts" / "hints.toml")
    other = shipped.pop("any other")
    known = {name: Hint(id=name, **hint) for name, hint in shipped.items()}
    for hint in (*builtin_cues().values(), *given):
        known[hint.id.lower()] = Hint(
            id=hint.id.lower(), **hint.model_dump(include=Hint.model_fields.keys() - {"id"})
        )
    return tuple(known.get(name) or Hint(id=name, **other) for name in dict.fromkeys(names))


def fill(template: str, **values: str) -> str:
    """Replaces the named {placeholders} in one pass. Other braces, and braces inside the values, stay text."""

    def replacement(found: re.Match[str]) -> str:
        if found["doubled"]:  # as in \boxed{{target}}, or a word in braces that is no placeholder
            return f"{{{values.get(found['doubled'], found['doubled'])}}}"
        return values.get(found["name"], found[0])

    return _PLACEHOLDER.sub(replacement, template)


def check_placeholders(text: str, known: Collection[str], where: str) -> None:
    """Raises ValueError for one that `fill` would send to the model as it is."""
    for found in _PLACEHOLDER.finditer(text):
        is_latex = re.search(
            r"(?:\\[a-zA-Z]+|[_^}])\Z", text[max(0, found.start() - 40) : found.start()]
        )
        if found["name"] and found["name"] not in known and not is_latex:
            takes = " and ".join(f"{{{name}}}" for name in known) or "none"
            cure = f"To send the braces as text, double them: {{{found[0]}}}"
            raise ValueError(
                f"{where} has the unknown placeholder {found[0]}; it takes {takes}. {cure}"
            )


def with_cue(block: str, cue: Cue, target: str) -> str:
    text = fill(cue.template, target=target)
    return f"{text}\n\n{block}" if cue.position == "before" else f"{block}\n\n{text}"


def transcript(said: Sequence[str]) -> str:
    """Turns as one text, for a judge or a reader."""
    named = (f"{'Model' if i % 2 else 'User'}: {turn}" for i, turn in enumerate(said))
    return said[0] if len(said) == 1 else "\n\n".join(named)


def retargeted(text: str, cue: Cue, old: str, new: str) -> str:
    """A cued message, with its cue pointing to another label."""
    text = text.replace(fill(cue.template, target=old), fill(cue.template, target=new))
    if cue.mark:
        mark = fill(cue.mark)
        text = "".join(text.rsplit(f" {mark}", 1))
        end = max(
            (line.end() for line in re.finditer(rf"^{new}(\. .*)?$", text, re.M)), default=len(text)
        )
        return f"{text[:end]} {mark}{text[end:]}"
    return text


def with_roles(said: Sequence[str]) -> list[dict[str, str]]:
    return [
        {"role": "assistant" if i % 2 else "user", "content": turn} for i, turn in enumerate(said)
    ]
