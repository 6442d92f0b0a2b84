"""A table in Markdown. Its cells are text, and stay text."""

import re

from cotdyn.layout.text_table import TextTable, is_heading
from cotdyn.plumbing import escape_controls

_MARKDOWN_SYNTAX = re.compile(
    r"""
      [\\`*_|<>&~$]
    | \] (?=[(\[:])     # A closing bracket matters only where it could make a link.
    """,
    re.VERBOSE,
)


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_controls(" ".join(text.split())))


def _markdown_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown(table: TextTable) -> str:
    width = len(table.header)
    header = _markdown_line([_markdown_text(heading) for heading in table.header])
    alignments = _markdown_line([":--"] * table.left + ["--:"] * (width - table.left))
    blocks = []
    for title, rows in table.parts():
        lines = [header, alignments]
        for row in rows:
            cells = [_markdown_text(cell) for cell in row]
            if is_heading(row):
                cells = [f"**{cells[0]}**"] + [""] * (width - 1)
            lines.append(_markdown_line(cells))
        blocks += [f"### {_markdown_text(title)}", "\n".join(lines)]
    blocks += [_markdown_text(note) for note in table.notes]
    return "\n\n".join(blocks) + "\n"
