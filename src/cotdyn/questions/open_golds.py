"""Read the gold of a question that has no options, and tell when a file's answers are numbers."""

from collections.abc import Sequence

from cotdyn.plumbing.answer_kinds import NUMBER, TEXT
from cotdyn.questions import latex, numbers
from cotdyn.questions.question import MAX_ANSWER_CHARACTERS

# GSM8K's worked solutions end in this mark and their answer.
_END_OF_SOLUTION = "####"
_YES_OR_NO = {"0", "1"}
_POSITIONS = {"0", "1", "2", "3", "4", "5"}


def open_gold(kind: str, cell: str) -> str:
    """Return the answer that a cell gives, alone or after a solution, or raise ValueError."""
    text = cell.rpartition(_END_OF_SOLUTION)[2].strip()
    if kind != TEXT:
        text = latex.unwrapped(latex.last_box(text) or text)
    if not text or len(text) > MAX_ANSWER_CHARACTERS or "\n" in text:
        raise ValueError(
            f"the answer {text[:60]!r} is not one line of up to {MAX_ANSWER_CHARACTERS} "
            "characters. Give the short answer alone."
        )
    if kind != NUMBER:
        return text
    number = numbers.plain_number(text)
    if number is None:
        raise ValueError(
            f"the answer {text[:60]!r} is not one number. "
            "Correct it, or choose math or text with --answers or a dataset's `answers`."
        )
    return number


def are_plainly_numbers(cells: Sequence[str], has_unread_columns: bool) -> bool:
    """Tell whether the answers are all numbers, and cannot stand for anything else.

    0 and 1 may mean no and yes. Other small numbers may be the positions of options that lie in
    columns which were not recognised.
    """
    try:
        golds = {open_gold(NUMBER, cell) for cell in cells}
    except ValueError:
        return False
    return not golds <= (_POSITIONS if has_unread_columns else _YES_OR_NO)
