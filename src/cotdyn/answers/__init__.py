"""The types of answer. Each has a file of its own, and an entry in ANSWER_TYPES."""

from functools import cache

from cotdyn.answers.choice import MultipleChoice
from cotdyn.answers.protocol import AnswerType, Labels
from cotdyn.errors import CotdynError

ANSWER_TYPES: tuple[AnswerType, ...] = (MultipleChoice(),)


@cache
def answer_type(labels: Labels) -> AnswerType:
    """Return the type of a question's answer. Its labels tell that, and every trace stores them."""
    for candidate in ANSWER_TYPES:
        if candidate.accepts(labels):
            return candidate
    raise CotdynError("A question has no labels. Give it 2 to 26 options, or a yes or no answer.")


__all__ = ["ANSWER_TYPES", "AnswerType", "Labels", "answer_type"]
