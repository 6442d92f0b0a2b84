"""The one type that every benchmark and every user's file is read into."""

from dataclasses import dataclass
from string import ascii_uppercase

from cotdyn.plumbing.answer_kinds import CHOICE, OPEN_KINDS

YES_NO = ("Yes", "No")
LETTERS = tuple(ascii_uppercase)
MAX_OPTIONS = len(LETTERS)
MAX_ANSWER_CHARACTERS = 200


@dataclass(frozen=True)
class Question:
    """A Yes/No question has those two words as its options and its labels.

    A question with an open answer has no options, and `open_labels` as its labels.
    """

    id: str
    context: str
    question: str
    options: tuple[str, ...]
    labels: tuple[str, ...]
    gold: str  # This is the right option's label, or an open answer, which is empty if not known.
    # A file may give the answer that cues point to, and cues' texts by the names of their columns.
    cue_target: str = ""
    cue_texts: tuple[tuple[str, str], ...] = ()


def letters(count: int) -> tuple[str, ...]:
    return LETTERS[:count]


def is_yes_no(labels: tuple[str, ...]) -> bool:
    """Tell whether the labels are Yes and No, in any language."""
    return len(labels) == 2 and labels != letters(2)


def open_labels(kind: str) -> tuple[str, ...]:
    """Return the one placeholder, such as "<number>", that an open answer has in place of labels.

    Every record's key covers its labels, and so also the type of its answer.
    """
    return (f"<{kind}>",)


_KINDS_BY_LABELS = {open_labels(kind): kind for kind in OPEN_KINDS}


def kind_of(labels: tuple[str, ...]) -> str:
    return _KINDS_BY_LABELS.get(labels, CHOICE)


def is_open(labels: tuple[str, ...]) -> bool:
    return labels in _KINDS_BY_LABELS
