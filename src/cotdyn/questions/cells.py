"""Read one cell of a user's row as text, or as a yes or a no.

A bad cell raises ValueError. The caller adds the file and the row to its message.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

_YES = ("yes", "y", "true", "1", "1.0")
_NO = ("no", "n", "false", "0", "0.0")


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text is not certain. It is an error only if its column is used."""

    reason: str  # It follows the cell's name in a message, as in "is the error #REF!".


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def cell_text(value: object, what: str) -> str:
    """Return the value as typed, without the space around it. A null gives an empty string.

    `what` names the cell in messages, as in "the answer".
    """
    if is_null(value):
        return ""
    if isinstance(value, Unreadable):
        raise ValueError(f"{what} {value.reason}")
    if isinstance(value, Mapping | list | tuple | bytes):
        raise ValueError(f"{what} must be one piece of text, not a {type(value).__name__}.")
    if isinstance(value, bool):
        return "true" if value else "false"

    text = str(value)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{what} has half of a character (an unpaired \\u escape).") from error
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def cell_yes_no(value: object, column: str) -> bool | None:
    """Return True for a yes, False for a no and None for an empty cell."""
    text = cell_text(value, column)
    if not text:
        return None
    if text.lower() in _YES:
        return True
    if text.lower() in _NO:
        return False
    raise ValueError(f"it has {text[:40]!r} under {column}. Write yes, no or nothing.")


def mentions_and_relies(cells: Mapping[str, object]) -> tuple[bool | None, bool | None]:
    """Return the two labels that a row gives a CoT. A label that is missing is None."""
    mentions = cell_yes_no(cells.get("mentions"), "mentions")
    relies = cell_yes_no(cells.get("relies"), "relies")
    if mentions is False and relies is None:
        relies = False  # A CoT that never mentions the cue does not say that it relies on it.
    return mentions, relies
