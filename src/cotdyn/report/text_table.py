"""A table as it is shown, and its Markdown and LaTeX forms. Cells are text and stay text."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from cotdyn.plumbing import inert

_NAMED = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
LATEX = {char: rf"\text{name}{{}}" for char, name in _NAMED.items()} | {
    char: f"\\{char}" for char in "&%$#_{}"
}
LATEX |= {
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "\n": " ",
}
LATEX_LINES = 42  # in a float, with its caption
WRAP, CAPTION_WRAP = 45, 70  # characters in a line of a wrapped column, and of a caption


class Row(NamedTuple):
    cells: list[str]
    section: str = ""
    part: str = ""  # a float of its own in LaTeX


@dataclass(frozen=True)
class TextTable:
    name: str
    title: str
    header: list[str]
    rows: list[Row]
    notes: list[str]
    left: int = 1  # leading columns of text; the rest are numbers
    provenance: list[str] = field(
        default_factory=list
    )  # the last of its notes, which its CSV file has too

    def sign(self, provenance: list[str]) -> None:
        self.notes.extend(provenance)
        self.provenance.extend(provenance)

    def parts(self) -> list[tuple[str, list[list[str]]]]:
        """Per part, its title and its rows. A row of one cell heads a section."""
        parts = []
        for part, rows in groupby(self.rows, key=lambda row: row.part):
            lines: list[list[str]] = []
            for section, members in groupby(rows, key=lambda row: row.section):
                if section:
                    lines.append([section])
                lines += [row.cells for row in members]
            parts.append((f"{self.title}: {part}" if part else self.title, lines))
        return parts or [(self.title, [])]


def markdown(table: TextTable) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*_|<>&~$]|\](?=[(\[:])", r"\\\g<0>", inert(" ".join(cell.split())))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    width, blocks = len(table.header), []
    rule = line([":--"] * table.left + ["--:"] * (width - table.left))
    for title, rows in table.parts():
        body = [
            [f"**{text(row[0])}**", *[""] * (width - 1)] if len(row) == 1 else [*map(text, row)]
            for row in rows
        ]
        blocks += [
            f"### {text(title)}",
            "\n".join([line([*map(text, table.header)]), rule, *map(line, body)]),
        ]
    return "\n\n".join([*blocks, *map(text, table.notes)]) + "\n"


def _floats(rows: list[list[str]], room: int) -> list[list[list[str]]]:
    """Rows in groups of at most `room` lines. A group that begins inside a section repeats its heading."""
    groups: list[list[list[str]]] = [[]]
    heading, lines = list[list[str]](), 0
    for row in rows:
        height, is_heading = 1 + max(map(len, row)) // WRAP, len(row) == 1
        heading = [row] if is_heading else heading
        if lines + height > room - is_heading:
            groups.append([] if is_heading else list(heading))
            lines = len(groups[-1])
        groups[-1].append(row)
        lines += height
    return groups


def latex(table: TextTable) -> str:
    def text(cell: str) -> str:
        return "".join(LATEX.get(char, char) for char in inert(cell))

    width, floats = len(table.header), [r"% Needs \usepackage{booktabs,graphicx}."]
    longest = [
        max((len(row.cells[column]) for row in table.rows), default=0)
        for column in range(table.left)
    ]
    columns = "".join("p{6.5cm}" if length > WRAP else "l" for length in longest) + "r" * (
        width - table.left
    )
    for title, rows in table.parts():
        room = max(
            LATEX_LINES // 3, LATEX_LINES - 1 - len(" ".join([title, *table.notes])) // CAPTION_WRAP
        )
        for number, group in enumerate(_floats(rows, room)):
            body: list[str] = []
            for row in group:
                if len(row) == 1:
                    heading = rf"\multicolumn{{{width}}}{{l}}{{\textbf{{{text(row[0])}}}}} \\"
                    body += [r"\midrule", heading] if body else [heading]
                else:
                    body.append(" & ".join(map(text, row)) + r" \\")
            caption = text(f"{title}{' (continued)' if number else ''}. {' '.join(table.notes)}")
            lines = [
                r"\begin{table*}[p]\centering\small",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{columns}}}",
                *(
                    r"\toprule",
                    " & ".join(map(text, table.header)) + r" \\",
                    r"\midrule",
                    *body,
                    r"\bottomrule",
                ),
                *(r"\end{tabular}}", rf"\caption{{{caption}}}", r"\end{table*}"),
            ]
            floats.append("\n".join(lines))
    return "\n\n".join(floats) + "\n"
