"""Which option a user's answer means: a label, a position or the option's text. The whole file decides."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.plumbing import say
from cotdyn.questions.columns import plain
from cotdyn.questions.question import letters

_LABEL = re.compile(r"(?:(?:option|choice) )?[(\[]? ?(\w+) ?(?:[)\].:]|$)\.? ?(.*)")
_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0+)?")  # pandas writes 2.0 once a column has a blank
_BASE_CURE = "--answer-base 0 or --answer-base 1 (in a TOML: answer_base = 0)"


def _bare(text: str) -> str:
    return plain(text).strip('"“”').rstrip(".。 ")


_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    plain,
    _bare,
)  # an answer's text is matched in the strictest that fits


class Answer(NamedTuple):
    where: str
    text: str
    options: Sequence[str]
    own_labels: Sequence[str]  # the file's labels for the options, if it has any


def gold_positions(answers: Sequence[Answer], base: int | None) -> list[int]:
    """The position of each answer among its options."""
    bases = (
        [base] if base is not None else [b for b in (0, 1) if all(_position(a, b) for a in answers)]
    )
    readings = [_readings(answer, bases, told=base is not None) for answer in answers]
    # A row that can be read in only one way shows how this file writes its answers.
    shown = {way for reading in readings if len(reading) == 1 for way in reading}
    positions = []
    for answer, reading in zip(answers, readings, strict=True):
        kept = {way: found for way, found in reading.items() if way in shown} or reading
        candidates = set().union(*kept.values())
        if len(candidates) != 1:
            raise CotdynError(
                f"{answer.where}: the answer {answer.text[:60]!r} {_problem(answer, kept, base)}"
            )
        positions.append(candidates.pop())
    if base is None and shown == {"position"}:
        say(
            f"{answers[0].where} and on: answers are read as positions, counted from {' or '.join(map(str, bases))}."
        )
    return positions


def _readings(answer: Answer, bases: list[int], told: bool) -> dict[str, set[int]]:
    label = _by_label(answer)
    number = set() if label else {i for base in bases for i in _position(answer, base)}
    if told and not label and _NUMBER.fullmatch(answer.text):
        return {"position": number} if number else {}
    matches = (
        {i for i, text in enumerate(answer.options) if form(text) == form(answer.text)}
        for form in _FORMS
    )
    text = next(filter(None, matches), set())
    return {
        way: found
        for way, found in (("label", label), ("position", number), ("text", text))
        if found
    }


def _by_label(answer: Answer) -> set[int]:
    """The option that "b", "(B)" or "B. its text" names."""
    match = _LABEL.fullmatch(plain(answer.text))
    if not match:
        return set()
    for labels in (answer.own_labels, letters(len(answer.options))):
        found = {
            i
            for i, label in enumerate(labels[: len(answer.options)])
            if label and plain(label) == match[1]
        }
        if found:
            return {i for i in found if _bare(match[2]) in ("", _bare(answer.options[i]))}
    return set()


def _position(answer: Answer, base: int) -> set[int]:
    number = _NUMBER.fullmatch(answer.text)
    return {int(number[1]) - base} & set(range(len(answer.options))) if number else set()


def _problem(answer: Answer, reading: dict[str, set[int]], base: int | None) -> str:
    labels = letters(len(answer.options))
    if not reading:
        problem = f"is neither a label (A to {labels[-1]}) nor the text of an option."
        if not _NUMBER.fullmatch(answer.text):
            return problem
        if base is not None:
            return f"is out of range: with an answer base of {base}, positions run {base} to {len(labels) - 1 + base}."
        return f"{problem} If it is a position, say where counting starts with {_BASE_CURE}."
    if list(reading) == ["position"]:
        return f"could count from 0 or from 1, and no row of the file settles it. Say which with {_BASE_CURE}."
    named = {way: " or ".join(labels[i] for i in sorted(found)) for way, found in reading.items()}
    ways = " or ".join(f"the {way} of option {options}" for way, options in named.items())
    if "position" in reading:
        return f"is ambiguous: it could be {ways}. Write the answers as letters, or for positions give {_BASE_CURE}."
    example = labels[min(min(found) for found in reading.values())]
    return f"is ambiguous: it could be {ways}. Write the label in brackets, such as ({example})."
