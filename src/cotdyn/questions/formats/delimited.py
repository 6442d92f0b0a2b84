"""The one reader of delimited text: CSV, TSV, and files with semicolons or bars.

Questions, traces and labels are read by `strict_rows`. The judge's sheet and the benchmarks' files,
of which only a few known columns matter, are read by `lenient_rows`.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.questions.formats import limits
from cotdyn.questions.formats.grid import GridRow, named_rows, without_trailing_blanks
from cotdyn.questions.formats.table import FileKind, Row

_DELIMITERS = ",;\t|"
_MAX_CELL = 2**31 - 1  # A passage or a CoT can exceed the csv module's default of 128 KiB.
_TOP_LINES = 1000  # They hold any title, and the whole of the first row.
_LINE = re.compile(
    r"""
    [^\r\n]*+ (?: \r\n? | \n )  # a line with its line break
    | [^\r\n]++                 # a last line without one
    """,
    re.VERBOSE,
)


class Layout(NamedTuple):
    """Where a file's table starts, and what separates its cells."""

    title_lines: int = 0  # This many lines stand above the header.
    delimiter: str = ","


class Candidate(NamedTuple):
    """A line near the top of a file, split at one delimiter. It may be the header."""

    layout: Layout
    cells: list[str]

    @property
    def shape(self) -> tuple[str, int]:
        return self.layout.delimiter, len(self.cells)


def strict_rows(path: Path, kind: FileKind) -> Iterator[Row]:
    """Find the header and yield the rows below it. Refuse a broken quote or a ragged row."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        layout = _find_layout("".join(islice(file, _TOP_LINES)), kind)
        file.seek(0)
        grid = _grid(file, path, layout, strict=True)
        yield from named_rows(grid, path, kind, layout.delimiter)


def lenient_rows(text: str, path: Path, layout: Layout) -> Iterator[tuple[int, dict[str, object]]]:
    """Yield each row's number, and its cells by their headers as the file spells those.

    A row may be short, a cell under no header is dropped, and a stray quote is accepted.
    """
    grid = _grid(_lines(text), path, layout, strict=False)
    first = next(grid, None)
    if first is None:
        return
    header = [str(cell) for cell in first.cells]
    for number, cells in grid:
        yield number, dict(zip(header, cells, strict=False))


def header_candidates(text: str) -> Iterator[Candidate]:
    """Yield the lines that could be the header, from the top, each split at every delimiter."""
    top_lines = islice(_lines(text), limits.MAX_TITLE_LINES + 1)
    for lines_above, line in enumerate(top_lines):
        for delimiter in _DELIMITERS:
            cells = next(_parse([line], delimiter), [])
            yield Candidate(Layout(lines_above, delimiter), cells)


def _find_layout(text: str, kind: FileKind) -> Layout:
    """Choose the first line and delimiter that show the column names which the file needs."""
    with_several_cells = []
    for candidate in header_candidates(text):
        if kind.is_header(candidate.cells):
            return candidate.layout
        if sum(1 for cell in candidate.cells if cell.strip()) > 1:
            with_several_cells.append(candidate)
    if not with_several_cells:
        return Layout()

    for delimiter in _DELIMITERS:
        first_row = next(_parse(_lines(text), delimiter), [])
        if kind.is_data(without_trailing_blanks(first_row)):
            return Layout(delimiter=delimiter)
    heading = [candidate for candidate in with_several_cells if _heads_a_table(candidate, text)]
    if heading:
        return min(heading, key=lambda each: (each.layout.title_lines, -len(each.cells))).layout
    return _likeliest_header(with_several_cells).layout


def _heads_a_table(candidate: Candidate, text: str) -> bool:
    """Tell whether the next rows have as many cells. One row may take many lines."""
    lines = islice(_lines(text), candidate.layout.title_lines + 1, None)
    rows = filter(None, _parse(lines, candidate.layout.delimiter))
    return {len(cells) for cells in islice(rows, 3)} == {len(candidate.cells)}


def _likeliest_header(candidates: Sequence[Candidate]) -> Candidate:
    """Return the first line that is shaped like most lines. Among equals, the widest shape wins.

    The message about a missing column lists this line, so it should be no title and no later row.
    """
    shapes = Counter(candidate.shape for candidate in candidates)
    return max(candidates, key=lambda candidate: (shapes[candidate.shape], len(candidate.cells)))


def _grid(
    all_lines: Iterable[str], path: Path, layout: Layout, *, strict: bool
) -> Iterator[GridRow]:
    """Yield the rows that are not empty, from the header on."""
    lines = islice(all_lines, layout.title_lines, None)
    number = layout.title_lines
    try:
        for cells in _parse(lines, layout.delimiter, strict=strict):
            number += 1
            if any(cell.strip() for cell in cells):
                yield GridRow(number, cells)
    except csv.Error as error:
        raise CotdynError(
            f"{path}, row {number + 1}: a broken quote. A cell that starts with a double quote "
            'must end with one, and a quote inside it is written twice ("").'
        ) from error


def _parse(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _lines(text: str) -> Iterator[str]:
    """Yield the lines with their breaks. StringIO would copy the text, at 4 bytes a character."""
    return (match[0] for match in _LINE.finditer(text))
