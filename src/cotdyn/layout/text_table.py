"""A table as it is shown. Its cells are text, and stay text in every form that it takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, Self


class Row(NamedTuple):
    cells: list[str]
    section: str = ""  # Consecutive rows of a section stand under one heading.
    part: str = ""  # Each part is shown as a table of its own.


class Part(NamedTuple):
    title: str
    rows: list[list[str]]  # A row of one cell is the heading of a section.


def is_heading(row: list[str]) -> bool:
    """Return whether one of a part's rows is the heading of a section."""
    return len(row) == 1


@dataclass(frozen=True)
class TextTable:
    name: str
    title: str
    header: list[str]
    rows: list[Row]
    notes: list[str]
    # This many leading columns hold text, and the rest hold numbers.
    left: int = 1
    # These are the last of the notes. They describe the run, and the CSV file has them too.
    provenance: list[str] = field(default_factory=list)
    # Whether it is one of the paper's main tables, which `cotdyn tables` prints.
    of_the_paper: bool = False
    # Whether it is written to files, and so can be asked for by name.
    has_files: bool = False
    # Whether it has nothing to show.
    is_blank: bool = False

    def with_notes(self, notes: list[str], provenance: list[str]) -> Self:
        """Return a copy with more notes, which end in the provenance."""
        return replace(self, notes=[*self.notes, *notes, *provenance], provenance=provenance)

    def parts(self) -> list[Part]:
        """Group the rows into parts, and insert the headings of their sections."""
        parts = []
        for part, rows in groupby(self.rows, key=lambda row: row.part):
            lines: list[list[str]] = []
            for section, members in groupby(rows, key=lambda row: row.section):
                if section:
                    lines.append([section])
                lines += [row.cells for row in members]
            title = f"{self.title}: {part}" if part else self.title
            parts.append(Part(title, lines))
        return parts or [Part(self.title, [])]

    def part_name(self, title: str) -> str:
        """Return what the title of one of its parts adds to its own."""
        return title.removeprefix(self.title).removeprefix(": ")


def note_on_blanks(tables: Iterable[TextTable]) -> list[str]:
    """Name the tables that are not shown since their rows have no estimate, if there are any."""
    names = [table.name for table in tables if table.is_blank and table.rows]
    if not names:
        return []
    return [f"These tables have only counts, which their files give: {', '.join(names)}."]
