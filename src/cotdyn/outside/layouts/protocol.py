"""What is particular to the files of one tool."""

from pathlib import Path
from typing import ClassVar, Protocol

from cotdyn.questions.formats.table import Row

NO_TEXT = (
    "this task compared the likelihoods of given answers, so the model wrote no text. "
    "Import a task in which it generates its reasoning."
)


class Layout(Protocol):
    """One is made for each file, and is shown its rows in order."""

    # A row that has all these keys is of this layout.
    keys: ClassVar[set[str]]

    def __init__(self, path: Path) -> None: ...

    def cells(self, row: Row) -> dict[str, object] | None:
        """Return the row under our column names, or None if it only repeats an earlier one.

        A list of responses holds several samples. A bad row raises ValueError.
        """
