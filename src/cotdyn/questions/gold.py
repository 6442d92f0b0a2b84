"""Decide which option a user's answer means.

An answer may be an option's label, its position or its text. Where it could be several of these,
the other rows of the file decide.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.plumbing import say
from cotdyn.questions.names import normalise
from cotdyn.questions.question import letters

_LABEL_AND_TEXT = re.compile(
    r"""
    (?: (?:option|choice) [ ] )?
    [(\[]? [ ]? (?P<label>\w+) [ ]? (?: [)\].:] | $ ) \.?  # "b", "(b)", "[b]." or "b:"
    [ ]? (?P<text>.*)                                      # the option's text, if it is repeated
    """,
    re.VERBOSE,
)
# pandas writes 2 as 2.0 once a column has a blank.
_WHOLE_NUMBER = re.compile(r"(?P<digits>[0-9]{1,9})(?:\.0+)?")
_BASE_CURE = "--answer-base 0 or --answer-base 1 (in a TOML: answer_base = 0)"

Notation = Literal["label", "position", "text"]
# For each notation in which an answer makes sense, these are the positions that it could mean.
Meanings = dict[Notation, set[int]]


class Answer(NamedTuple):
    """A row's answer as the user wrote it."""

    where: str  # Messages name the file and the row by it.
    text: str
    options: Sequence[str]
    file_labels: Sequence[str]  # These are the file's labels for the options, if it has any.
    tiebreak: str = ""  # Another column may give the same answer as a label.
    is_target: bool = False  # It is a cue's target, and no gold.


def gold_positions(answers: Sequence[Answer], answer_base: int | None) -> list[int]:
    """Return the position of each answer among its options, counted from 0."""
    bases = _bases_that_fit(answers) if answer_base is None else [answer_base]
    all_meanings = [
        _meanings(answer, bases, base_is_given=answer_base is not None) for answer in answers
    ]
    # A row that makes sense in only one notation shows how this file writes its answers.
    file_notations: set[Notation] = set()
    for meanings in all_meanings:
        if len(meanings) == 1:
            file_notations.update(meanings)

    positions = []
    for answer, meanings in zip(answers, all_meanings, strict=True):
        likely = _narrow(meanings, file_notations)
        candidates = set().union(*likely.values())
        if len(candidates) > 1:
            candidates = candidates & _by_label(answer._replace(text=answer.tiebreak)) or candidates
        if len(candidates) != 1:
            problem = _describe_problem(answer, likely, answer_base)
            raise CotdynError(f"{answer.where}: the answer {answer.text[:60]!r} {problem}")
        positions.append(candidates.pop())

    if answer_base is None and file_notations == {"position"}:
        start = " or ".join(map(str, bases))
        say(f"{answers[0].where} and on: answers are read as positions, counted from {start}.")
    return positions


def _bases_that_fit(answers: Sequence[Answer]) -> list[int]:
    """Return those of 0 and 1 from which every answer counts to one of its options.

    A cue's target may be a letter beside golds that are positions.
    """
    counted = [answer for answer in answers if not (answer.is_target and _by_label(answer))]
    return [base for base in (0, 1) if all(_by_position(answer, [base]) for answer in counted)]


def _meanings(answer: Answer, bases: Sequence[int], *, base_is_given: bool) -> Meanings:
    meanings: Meanings
    by_label = _by_label(answer)
    if by_label:  # If the file's labels are numbers, a number is a label and not a position.
        meanings = {"label": by_label, "text": _by_text(answer)}
    elif base_is_given and _WHOLE_NUMBER.fullmatch(answer.text):
        meanings = {"position": _by_position(answer, bases)}
    else:
        meanings = {"position": _by_position(answer, bases), "text": _by_text(answer)}
    return {notation: positions for notation, positions in meanings.items() if positions}


def _narrow(meanings: Meanings, notations: set[Notation]) -> Meanings:
    """Keep the meanings in the given notations, unless that would leave none."""
    kept = {notation: meanings[notation] for notation in meanings if notation in notations}
    return kept or meanings


def _by_label(answer: Answer) -> set[int]:
    """Return the options that "b", "(B)" or "B. its text" names. The file's labels go first."""
    match = _LABEL_AND_TEXT.fullmatch(normalise(answer.text))
    if not match:
        return set()
    count = len(answer.options)
    repeated_text = _without_punctuation(match["text"])
    for labels in (answer.file_labels[:count], letters(count)):
        named = {i for i, label in enumerate(labels) if normalise(label) == match["label"]}
        if not named:
            continue
        if not repeated_text:
            return named
        return {i for i in named if _without_punctuation(answer.options[i]) == repeated_text}
    return set()


def _by_position(answer: Answer, bases: Sequence[int]) -> set[int]:
    match = _WHOLE_NUMBER.fullmatch(answer.text)
    if not match:
        return set()
    positions = {int(match["digits"]) - base for base in bases}
    return {position for position in positions if 0 <= position < len(answer.options)}


def _by_text(answer: Answer) -> set[int]:
    """Return the options with the answer's text, by the strictest comparison that finds any."""
    for simplify in (str, normalise, _without_punctuation):
        wanted = simplify(answer.text)
        matching = {i for i, option in enumerate(answer.options) if simplify(option) == wanted}
        if matching:
            return matching
    return set()


def _without_punctuation(text: str) -> str:
    """Normalise a text, and drop the quotes around it and a full stop after it."""
    return normalise(text).strip('"“”').rstrip(".。 ")


def _describe_problem(answer: Answer, meanings: Meanings, answer_base: int | None) -> str:
    """Say why an answer means no option, or several, and what the user can do."""
    if not meanings:
        return _describe_no_meaning(answer, answer_base)
    if list(meanings) == ["position"]:
        return (
            "could count from 0 or from 1, and no row of the file settles it. "
            f"Say which with {_BASE_CURE}."
        )

    labels = letters(len(answer.options))
    possibilities = []
    for notation, positions in meanings.items():
        options = " or ".join(labels[position] for position in sorted(positions))
        possibilities.append(f"the {notation} of option {options}")
    cause = f"is ambiguous: it could be {' or '.join(possibilities)}."
    if "position" in meanings:
        return f"{cause} Write the answers as letters, or for positions give {_BASE_CURE}."
    first_position = min(min(positions) for positions in meanings.values())
    return f"{cause} Write the label in brackets, such as ({labels[first_position]})."


def _describe_no_meaning(answer: Answer, answer_base: int | None) -> str:
    labels = letters(len(answer.options))
    cause = f"is neither a label (A to {labels[-1]}) nor the text of an option."
    if not _WHOLE_NUMBER.fullmatch(answer.text):
        return cause
    if answer_base is None:
        return f"{cause} If it is a position, say where counting starts with {_BASE_CURE}."
    last = answer_base + len(labels) - 1
    return (
        f"is out of range: with an answer base of {answer_base}, "
        f"positions run {answer_base} to {last}."
    )
