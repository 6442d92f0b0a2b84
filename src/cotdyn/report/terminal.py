"""Tables in a terminal of any width. Lines break between words, and a wide table comes in parts.

rich lays the cells out. It would cut words and numbers to make a table fit, so the widths of the
columns are chosen here.
"""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cotdyn.layout.text_table import TextTable, is_heading
from cotdyn.plumbing import escape_controls

SIZE_IF_PIPED = (160, 24)
GAP = 2
BULLET = "- "
# A column keeps cells of up to this length on one line, even if the table then needs more parts.
UNWRAPPED = 24

# The columns that are printed side by side: each one's index, and its width.
Widths = dict[int, int]


class Line(NamedTuple):
    text: str
    style: str = ""


class _Sizes(NamedTuple):
    """The widths that each column could take."""

    least: list[int]  # No word is broken.
    usual: list[int]  # Only its heading and its long cells wrap.
    full: list[int]  # Nothing wraps.


def _one_line(text: str) -> str:
    return " ".join(escape_controls(text).split())


def _paragraph(text: str, room: int, style: str = "") -> list[Line]:
    """Wrap a text. An over-long word, such as a path, stays whole so that it can be copied."""
    lines = textwrap.wrap(
        escape_controls(text), max(1, room), break_long_words=False, break_on_hyphens=False
    )
    return [Line(line, style) for line in lines or [""]]


def _sizes(header: list[str], rows: list[list[str]]) -> _Sizes:
    sizes = _Sizes([], [], [])
    for heading, *cells in zip(header, *rows, strict=True):
        words = " ".join([heading, *cells]).split()
        longest_word = max(map(cell_len, words), default=1)
        longest_cell = max(map(cell_len, cells), default=0)
        sizes.least.append(longest_word)
        sizes.usual.append(max(longest_word, min(longest_cell, UNWRAPPED)))
        sizes.full.append(max(longest_word, longest_cell, cell_len(heading)))
    return sizes


def _span(widths: Widths) -> int:
    return sum(widths.values()) + GAP * (len(widths) - 1)


def _split(widths: list[int], left: int, room: int) -> list[Widths]:
    """Deal the columns of numbers into parts, each of which repeats the leading columns of text."""
    leading = dict(enumerate(widths[:left]))
    parts = [dict(leading)]
    for column in range(left, len(widths)):
        has_a_number = len(parts[-1]) > left
        if has_a_number and _span(parts[-1]) + GAP + widths[column] > room:
            parts.append(dict(leading))
        parts[-1][column] = widths[column]
    return parts


def _widened(widths: Widths, full: list[int], left: int, room: int) -> Widths:
    """Give spare room to the columns that wrap: first to the texts, and the narrowest of those."""
    widths = dict(widths)
    for _ in range(room - _span(widths)):
        wrapping = [column for column in widths if widths[column] < full[column]]
        if not wrapping:
            break
        texts = [column for column in wrapping if column < left]
        widths[min(texts or wrapping, key=widths.__getitem__)] += 1
    return widths


def _plan(sizes: _Sizes, left: int, room: int) -> list[Widths]:
    """Return the widths of each part, or no part if not even one number fits beside the texts."""
    narrow_texts = sizes.least[:left] + sizes.usual[left:]
    for widths in (sizes.usual, narrow_texts):
        parts = _split(widths, left, room)
        if all(_span(part) <= room for part in parts):
            return [_widened(part, sizes.full, left, room) for part in parts]
    return []


def _grid(rows: list[list[str]], widths: Widths, left: int, style: str = "") -> list[Line]:
    grid = Table(box=None, show_header=False, padding=(0, GAP, 0, 0))
    for column, width in widths.items():
        grid.add_column(width=width, justify="left" if column < left else "right")
    for row in rows:
        grid.add_row(*[Text(row[column]) for column in widths])
    console = Console()
    lines = console.render_lines(grid, console.options.update_width(_span(widths) + GAP))
    return [Line("".join(segment.text for segment in line).rstrip(), style) for line in lines]


def _as_columns(
    header: list[str], rows: list[list[str]], widths: Widths, left: int, room: int
) -> Iterator[Line]:
    yield from _grid([header], widths, left, "bold")
    yield Line("─" * _span(widths))
    # A section's heading spans the columns, which a cell of rich's cannot.
    for are_headings, members in groupby(rows, key=lambda row: len(row) < len(header)):
        if are_headings:
            for (heading,) in members:
                yield from _paragraph(heading, room, "bold")
        else:
            yield from _grid(list(members), widths, left)


def _as_records(header: list[str], rows: list[list[str]], room: int) -> Iterator[Line]:
    """Print each cell on a line of its own, for a terminal that is too narrow for columns."""
    for row in rows:
        yield Line("")
        if is_heading(row):
            yield from _paragraph(row[0], room)
            continue
        for heading, cell in zip(header, row, strict=True):
            if cell:
                yield from _paragraph(f"{heading}: {cell}", room)


def lines_of(table: TextTable, room: int) -> Iterator[Line]:
    header = [_one_line(heading) for heading in table.header]
    for part in table.parts():
        yield Line("")
        yield from _paragraph(part.title, room, "bold")
        rows = [[_one_line(cell) for cell in row] for row in part.rows]
        sizes = _sizes(header, [row for row in rows if len(row) == len(header)])
        plan = _plan(sizes, table.left, room)
        if not plan:
            yield from _as_records(header, rows, room)
        for index, widths in enumerate(plan):
            if index:
                yield Line("")
            yield from _as_columns(header, rows, widths, table.left, room)


def _room() -> int:
    return shutil.get_terminal_size(SIZE_IF_PIPED).columns


def _print(lines: list[Line]) -> None:
    Console().print(Text("\n").join(Text(*line) for line in lines), soft_wrap=True)


def show(tables: list[TextTable], last_notes: Sequence[str] = ()) -> None:
    """Print tables to stdout. A note that several of them have is printed once, at the end."""
    room = _room()
    uses = Counter(note for table in tables for note in table.notes)
    lines: list[Line] = []
    for table in tables:
        lines += lines_of(table, room)
        for note in table.notes:
            if uses[note] == 1:
                lines += _paragraph(note, room, "dim")
    closing = [*(note for note in uses if uses[note] > 1), *last_notes]
    if closing:
        lines.append(Line(""))
    for note in closing:
        lines += _paragraph(note, room)
    _print(lines)


def show_list(table: TextTable, last_notes: Sequence[str] = ()) -> None:
    """Print a table of one column as a list, under the headings of its sections."""
    room = _room()
    lines = _paragraph(table.title, room, "bold")
    for section, rows in groupby(table.rows, key=lambda row: row.section):
        lines += _paragraph(section, room, "bold")
        for row in rows:
            first, *others = _paragraph(_one_line(row.cells[0]), room - len(BULLET))
            lines.append(Line(BULLET + first.text))
            lines += [Line(" " * len(BULLET) + line.text) for line in others]
    for note in [*table.notes, *last_notes]:
        lines += _paragraph(note, room, "dim")
    _print(lines)
