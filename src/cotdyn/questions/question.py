"""The one type that every benchmark and every user's file is read into."""

from dataclasses import dataclass
from string import ascii_uppercase

YES_NO = ("Yes", "No")
LETTERS = tuple(ascii_uppercase)
MAX_OPTIONS = len(LETTERS)


@dataclass(frozen=True)
class Question:
    """A multiple-choice question. A Yes/No question has `YES_NO` as its options and its labels."""

    id: str
    context: str
    question: str
    options: tuple[str, ...]
    labels: tuple[str, ...]
    gold: str  # This is the label of the right option.


def letters(count: int) -> tuple[str, ...]:
    return LETTERS[:count]
