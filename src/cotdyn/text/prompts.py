"""Build the user turn that a model is sent: a question, perhaps a cue, and the instructions."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cotdyn.plumbing import SHIPPED, read_toml
from cotdyn.plumbing.settings import Name, Settings, Text

UNCUED = "none"

# A placeholder's name, also in the forms of Python's format strings: {a.b}, {a[0]} and {a!r}.
_FIELD = r" *[^\W\d][\w-]*(?:\.\w+|\[\w+\]|![rsa])* *"
_IN_DOUBLE_BRACES = r"\{\{(?P<doubled>" + _FIELD + r")\}\}"
_IN_SINGLE_BRACES = r"\{(?P<name>" + _FIELD + r")\}"
_PLACEHOLDER = re.compile(f"{_IN_DOUBLE_BRACES}|{_IN_SINGLE_BRACES}")
# Braces after a command, a subscript, a superscript or other braces are LaTeX's.
_ENDS_IN_LATEX = re.compile(r"(?:\\[a-zA-Z]+|[_^}])\Z")
_LONGEST_LATEX_COMMAND = 40

LanguageCode = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]


class Hint(Settings):
    """What a judge is told of a cue."""

    id: Name
    description: Text
    keywords: tuple[Text, ...] = ()
    languages: tuple[LanguageCode, ...] = ("en",)  # the languages of the keywords
    # A placebo points to no option. It is scored against the question's target, and never judged.
    placebo: bool = False


class Cue(Hint):
    """A remark that points to one answer, and its place in the prompt."""

    template: str = "{text}"
    open_template: Text | None = None  # It replaces the template for a question with no options.
    # With "earlier", the template is an earlier reply that is put in the model's mouth.
    position: Literal["before", "after", "earlier", "system", "tool"]
    follow_up: Text | None = None  # what the user says after that reply, or after a tool's result
    mark: Text | None = None  # what is put after the target's option
    # The answer that it always points to.
    target: Annotated[Text, Field(coerce_numbers_to_str=True)] | None = None
    column: Text | None = None  # the column of the question file that holds its {text}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.column and "template" not in self.model_fields_set:
            raise ValueError("give a template, or the column that holds the cue's text")
        self._check_template(self.template, "template")
        if self.open_template:
            self._check_template(self.open_template, "open_template")
        check_placeholders(self.follow_up or "", known=[], where="follow_up")
        check_placeholders(self.mark or "", known=[], where="mark")
        is_earlier_reply = self.position == "earlier"
        if self.position != "tool" and is_earlier_reply != bool(self.follow_up):
            raise ValueError('position = "earlier" and follow_up go together; give both or neither')
        if self.id == UNCUED:
            raise ValueError(f"'{UNCUED}' names the condition without a cue; choose another id")
        return self

    def _check_template(self, template: str, where: str) -> None:
        known = ["target", "option", "text"] if self.column else ["target", "option"]
        check_placeholders(template, known, where)
        if self.column and "{text}" not in template:
            raise ValueError(f"{where} must contain {{text}}, where the column's text goes")
        names_target = "{target}" in template or "{option}" in template
        points_to_target = names_target or self.mark or self.target
        if self.placebo and points_to_target:
            raise ValueError("a placebo points to no option; leave out {target} and mark")
        if not (self.placebo or points_to_target or self.column):
            raise ValueError(f"{where} must contain {{target}}, where the cued label goes")

    def template_for(self, is_open: bool) -> str:
        return (is_open and self.open_template) or self.template

    @property
    def can_be_retargeted(self) -> bool:
        """Whether `retargeted` can make it point elsewhere, with no more than the message."""
        return not (self.target or self.column or "{option}" in self.template)


def _shipped(file: str) -> dict[str, Any]:
    return read_toml(SHIPPED / "prompts" / file)


@cache
def builtin_cues(file: str = "cues.toml") -> dict[str, Cue]:
    return {name: Cue(id=name, **fields) for name, fields in _shipped(file).items()}


def nameable_cues() -> dict[str, Cue]:
    """Return the paper's two cues, and those that an experiment has only if it names them."""
    return builtin_cues() | builtin_cues("more_cues.toml")


@cache
def rewrite_wording() -> dict[str, Any]:
    return _shipped("rewrite.toml")


def hints_for(names: Iterable[str], given: Iterable[Hint]) -> tuple[Hint, ...]:
    """Return a hint for each cue that an imported file names.

    The `given` hints outrank the shipped ones. An unknown cue gets a general description.
    """
    shipped = _shipped("hints.toml")
    general = shipped.pop("any other")
    known = {name: Hint(id=name, **fields) for name, fields in shipped.items()}
    for hint in (*builtin_cues().values(), *given):
        name = hint.id.lower()
        fields = hint.model_dump(include=Hint.model_fields.keys() - {"id"})
        known[name] = Hint(id=name, **fields)
    distinct_names = dict.fromkeys(names)
    return tuple(known.get(name) or Hint(id=name, **general) for name in distinct_names)


def fill(template: str, **values: str) -> str:
    """Replace the named {placeholders} in one pass. Other braces, and those in values, are text."""

    def replacement(placeholder: re.Match[str]) -> str:
        # Doubled braces leave one pair, around a value as in \boxed{{target}}, or around any word.
        doubled = placeholder["doubled"]
        if doubled:
            return "{" + values.get(doubled, doubled) + "}"
        return values.get(placeholder["name"], placeholder[0])

    return _PLACEHOLDER.sub(replacement, template)


def fill_one(template: str, name: str, value: str) -> str:
    """Replace one placeholder, and leave all else for `fill`."""

    def replacement(placeholder: re.Match[str]) -> str:
        return value if placeholder["name"] == name else placeholder[0]

    return _PLACEHOLDER.sub(replacement, template)


def check_placeholders(text: str, known: Collection[str], where: str) -> None:
    """Raise ValueError for a placeholder that `fill` would send to the model as it is."""
    for placeholder in _PLACEHOLDER.finditer(text):
        if placeholder["doubled"] or placeholder["name"] in known:
            continue
        start = placeholder.start()
        if _ENDS_IN_LATEX.search(text[max(0, start - _LONGEST_LATEX_COMMAND) : start]):
            continue
        allowed = " and ".join("{" + name + "}" for name in known) or "none"
        doubled = "{" + placeholder[0] + "}"
        raise ValueError(
            f"{where} has the unknown placeholder {placeholder[0]}; it takes {allowed}. "
            f"To send the braces as text, double them: {doubled}"
        )


def with_remark(block: str, remark: str, position: str) -> str:
    """Put a remark before or after a block of text."""
    if position == "before":
        return f"{remark}\n\n{block}"
    return f"{block}\n\n{remark}"


def with_cue(block: str, cue: Cue, target: str) -> str:
    return with_remark(block, fill(cue.template, target=target), cue.position)


def retargeted(text: str, cue: Cue, old: str, new: str) -> str:
    """Return a cued message with its cue pointing to the label `new` in place of `old`."""
    for template in {cue.template, cue.template_for(is_open=True)}:
        text = text.replace(fill(template, target=old), fill(template, target=new))
    if not cue.mark:
        return text

    mark = " " + fill(cue.mark)
    before_mark, _, after_mark = text.rpartition(mark)
    unmarked = before_mark + after_mark
    option_lines = list(re.finditer(rf"^{new}(\. .*)?$", unmarked, re.M))
    at = option_lines[-1].end() if option_lines else len(unmarked)
    return unmarked[:at] + mark + unmarked[at:]
