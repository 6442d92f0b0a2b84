"""Read the gold of a question that has no options, and tell when a file's answers are numbers."""

import re
from collections.abc import Sequence

from cotdyn.plumbing.answer_kinds import NUMBER, TEXT
from cotdyn.questions import latex, numbers
from cotdyn.questions.question import MAX_ANSWER_CHARACTERS

# GSM8K's worked solutions end in this mark and their answer.
_END_OF_SOLUTION = "####"
_EATEN_COMMAND = re.compile(r"[\x08\f\t\r][a-z]")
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
    if numbers.DECIMAL_COMMA.search(text):
        raise ValueError(
            f"the answer {text[:60]!r} has a decimal comma. Write the file's numbers with a "
            "decimal point, since one such as 3,125 would be read as thousands."
        )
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


def first_exception(cells: Sequence[str]) -> tuple[int, str] | None:
    """Where most given answers are numbers, return the index of the first that is not, and why."""
    exceptions = []
    for index, cell in enumerate(cells):
        try:
            open_gold(NUMBER, cell)
        except ValueError as error:
            exceptions.append((index, str(error) if cell else "the answer is empty. Fill it in."))
    others = sum(bool(cells[index]) for index, _ in exceptions)
    return exceptions[0] if exceptions and others < len(cells) - len(exceptions) else None


def check_backslashes(cell: object) -> None:
    r"""Refuse a formula in which JSON took the start of \frac or \times for a control character."""
    if isinstance(cell, str) and _EATEN_COMMAND.search(cell):
        raise ValueError(
            "the answer has a control character where a LaTeX command should start. "
            r"In JSON, write each backslash twice, as in \\frac."
        )
