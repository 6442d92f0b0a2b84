"""The table that every format is read into. Each of its rows knows where in the file it stood."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.questions.formats import limits
from cotdyn.questions.names import normalise

LineTest = Callable[[Sequence[str]], bool]  # It is given the cells of one line.


class FileKind(NamedTuple):
    """What the readers need to know about a file of questions, of traces or of labels."""

    row_noun: str  # Messages call a row this, such as "question".
    is_header: LineTest
    max_bytes: int = limits.MAX_BYTES
    # A file whose first line passes this test has no header. Its columns are named 1, 2, …
    is_data: LineTest = lambda cells: False
    # This tells the user what to do if a workbook has several worksheets of such rows.
    worksheet_cure: str = "Save the one that you mean as a file of its own."


class Row(NamedTuple):
    place: str  # Messages name the row by it, as in "row 3" or "line 3".
    cells: Mapping[str, object]
    # In a JSON object that lists its rows under one key, this is what its other keys hold.
    around: Mapping[str, object] = {}


class Table(NamedTuple):
    source: str  # Messages name the file or the hub dataset by it.
    header: dict[str, str]  # It maps each column's normalised name to the file's spelling.
    rows: list[Row]  # Their cells are keyed by normalised names.


def collect_table(raw_rows: Iterable[Row], source: str, row_noun: str) -> Table:
    """Normalise the rows' column names, and drop the rows that are empty."""
    header: dict[str, str] = {}
    rows = []
    for row in raw_rows:
        cells = {}
        for spelling, value in row.cells.items():
            name = normalise(spelling)
            if name and name in cells:
                raise CotdynError(
                    f"{source}, {row.place}: two columns are named '{name}'. Rename one."
                )
            cells[name] = value
            header.setdefault(name, spelling)
        if not all(_is_blank(value) for value in cells.values()):
            rows.append(Row(row.place, cells))
        if len(rows) > limits.MAX_ROWS:
            raise CotdynError(
                f"{source} has more than {limits.MAX_ROWS:,} rows, the limit. Split it."
            )
    if not rows:
        raise CotdynError(
            f"{source} has no {row_noun}s. It needs a header, and one row for each {row_noun}."
        )
    return Table(source, header, rows)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
