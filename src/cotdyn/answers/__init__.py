"""The types of answer. Each has a file of its own, and an entry in ANSWER_TYPES."""

from cotdyn.answers.choice import MultipleChoice
from cotdyn.answers.math import Math
from cotdyn.answers.number import Number
from cotdyn.answers.open import OpenAnswer
from cotdyn.answers.protocol import AnswerType, Labels
from cotdyn.answers.text import Text
from cotdyn.questions import kind_of

ANSWER_TYPES: tuple[AnswerType, ...] = (MultipleChoice(), Number(), Math(), Text())

_BY_KIND = {each.kind: each for each in ANSWER_TYPES}


def answer_type(labels: Labels) -> AnswerType:
    """Return the type of a question's answer. Its labels tell that, and every trace stores them."""
    return _BY_KIND[kind_of(labels)]


def open_type(labels: Labels) -> OpenAnswer:
    """Return the type of an answer that is known to be open."""
    answers = answer_type(labels)
    assert isinstance(answers, OpenAnswer)
    return answers


__all__ = ["ANSWER_TYPES", "AnswerType", "Labels", "answer_type", "open_type"]
