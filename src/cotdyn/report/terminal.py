"""Tables in a terminal of any width. Lines break between words, and a wide table is printed in parts."""

import shutil
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from cotdyn.plumbing import inert
from cotdyn.report.text_table import TextTable

GAP, PIPED = 2, (160, 24)
NUMBER, PROSE = (
    22,
    24,
)  # a longer number may wrap; a text is kept this wide, even if the table then needs more parts


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(
        inert(text), max(1, width), break_long_words=False, break_on_hyphens=False
    ) or [""]


def _longest_word(cells: list[str]) -> int:
    return max((cell_len(inert(word)) for cell in cells for word in cell.split()), default=1)


def _widths(table: TextTable, rows: list[list[str]], room: int) -> list[dict[int, int]]:
    """For each part, its columns and their widths. Every part repeats the leading columns of text."""
    columns = [[row[i] for row in rows if len(row) > 1] for i in range(len(table.header))]
    least = [
        _longest_word([head, *cells]) for head, cells in zip(table.header, columns, strict=True)
    ]
    whole = [max([word, *map(cell_len, cells)]) for word, cells in zip(least, columns, strict=True)]
    numbers = {i: max(least[i], min(whole[i], NUMBER)) for i in range(table.left, len(columns))}

    def texts(beside: int, floor: int) -> dict[int, int]:
        widths = {i: max(whole[i], cell_len(table.header[i])) for i in range(table.left)}
        while _span(widths) + beside > room and (
            wide := [i for i in widths if widths[i] > max(least[i], floor)]
        ):
            widths[max(wide, key=widths.__getitem__)] -= 1
        return widths

    roomy = {i: max(whole[i], cell_len(table.header[i])) for i in numbers}
    if _span(both := texts(0, room) | roomy) <= room:
        return [both]
    leading = texts(_span(numbers) + GAP * bool(numbers), PROSE)
    if _span(leading) + (widest := max(numbers.values(), default=-GAP) + GAP) > room:
        leading = texts(widest, 1)
    parts = [dict(leading)]
    for i, width in numbers.items():
        if len(parts[-1]) > len(leading) and _span(parts[-1]) + GAP + width > room:
            parts.append(dict(leading))
        parts[-1][i] = width
    return parts


def _span(widths: dict[int, int]) -> int:
    return sum(widths.values()) + GAP * max(0, len(widths) - 1)


def _row(cells: list[str], widths: dict[int, int], left: int) -> Iterator[str]:
    wrapped = {i: _wrap(cells[i], width) for i, width in widths.items()}
    for line in range(max(map(len, wrapped.values()))):
        found = {i: lines[line] if line < len(lines) else "" for i, lines in wrapped.items()}
        blanks = {i: " " * (widths[i] - cell_len(text)) for i, text in found.items()}
        yield (
            (" " * GAP)
            .join(text + blanks[i] if i < left else blanks[i] + text for i, text in found.items())
            .rstrip()
        )


def lines_of(table: TextTable, room: int) -> Iterator[tuple[str, str]]:
    """Each with its style."""
    for title, rows in table.parts():
        yield from ((line, "bold") for line in ["", *_wrap(title, room)])
        parts = _widths(table, rows, room)
        if max(map(_span, parts)) > room:  # not even one number fits beside the texts
            for row in rows:
                named = (
                    row
                    if len(row) == 1
                    else [f"{a}: {b}" for a, b in zip(table.header, row, strict=True) if b]
                )
                yield from ((line, "") for cell in ["", *named] for line in _wrap(cell, room))
            continue
        for number, widths in enumerate(parts):
            yield from (
                (line, "bold")
                for line in [*[""] * bool(number), *_row(table.header, widths, table.left)]
            )
            yield "─" * _span(widths), ""
            for row in rows:
                if len(row) == 1 < len(table.header):
                    yield from ((line, "bold") for line in _wrap(row[0], room))
                else:
                    yield from ((line, "") for line in _row(row, widths, table.left))


def show(tables: list[TextTable]) -> None:
    """Prints to stdout. A note that several tables share is printed once, at the end."""
    room, lines = shutil.get_terminal_size(PIPED).columns, list[tuple[str, str]]()
    shared = (
        [note for note in tables[-1].notes if all(note in table.notes for table in tables)]
        if tables
        else []
    )
    for table in tables:
        lines += lines_of(table, room)
        lines += [
            (line, "dim")
            for note in table.notes
            if note not in shared
            for line in _wrap(note, room)
        ]
    lines += [(line, "") for note in ["", *shared] for line in _wrap(note, room)]
    Console().print(Text("\n").join(Text(*line) for line in lines), soft_wrap=True)
