"""Name the cells of a delimited file or a worksheet by the header above them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.questions.formats.table import FileKind, Row
from cotdyn.questions.names import first_repeated, normalise


class GridRow(NamedTuple):
    number: int  # Rows are counted from 1, as a spreadsheet shows them.
    cells: Sequence[object]


def named_rows(
    grid: Iterator[GridRow], path: Path, kind: FileKind, delimiter: str = ""
) -> Iterator[Row]:
    """Take the first row as the header, unless it looks like data, and yield the others.

    Only a message uses `delimiter`.
    """
    first = next(grid, None)
    if first is None:
        return
    header = [str(cell) for cell in first.cells]
    filled = without_trailing_blanks(header)
    if not kind.is_header(header) and kind.is_data(filled):
        grid = chain([first], grid)
        numbers = [str(i + 1) for i in range(len(filled))]
        header = numbers + [""] * (len(header) - len(filled))

    names = [normalise(spelling) for spelling in header]
    repeated = first_repeated(name for name in names if name)
    if repeated:
        raise CotdynError(
            f"{path}, row {first.number}: two columns are named '{repeated}'. Rename one."
        )

    unnamed_columns = _unnamed_columns(names)
    for number, cells in grid:
        where = f"{path}, row {number}"
        if len(cells) != len(header):
            raise CotdynError(
                f"{where}: the header has {len(header)} cells, but this row has {len(cells)}. "
                "Give every row a cell for each column, and put double quotes around text that "
                f"contains {delimiter!r}."
            )
        for column in unnamed_columns:
            if str(cells[column]).strip():
                raise CotdynError(
                    f"{where}: column {column + 1} has a value but no header. "
                    "Name the column or remove it."
                )
        named_cells = {name: cell for name, cell in zip(header, cells, strict=True) if name}
        yield Row(f"row {number}", named_cells)


def _unnamed_columns(names: Sequence[str]) -> list[int]:
    """Return the columns that lack a name, except leading ones: pandas puts its index there."""
    first_named = next((column for column, name in enumerate(names) if name), 0)
    return [column for column in range(first_named, len(names)) if not names[column]]


def without_trailing_blanks(cells: Sequence[str]) -> list[str]:
    """Drop the empty cells that a spreadsheet leaves at the end of a row."""
    kept = list(cells)
    while kept and not kept[-1].strip():
        kept.pop()
    return kept
