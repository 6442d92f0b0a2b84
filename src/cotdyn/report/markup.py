"""A table in Markdown and in LaTeX. Its cells are text, and stay text in both."""

import re

from cotdyn.layout.text_table import TextTable
from cotdyn.plumbing import escape_controls

_MARKDOWN_SYNTAX = re.compile(
    r"""
      [\\`*_|<>&~$]
    | \] (?=[(\[:])     # A closing bracket matters only where it could make a link.
    """,
    re.VERBOSE,
)
_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "×": r"$\times$",
        "\n": " ",
    }
)
FLOAT_LINES = 42  # A float has room for this many, with its caption.
# A line of a wrapped column, and one of a caption, hold about this many characters.
COLUMN_CHARACTERS = 45
CAPTION_CHARACTERS = 70


def _is_heading(row: list[str]) -> bool:
    return len(row) == 1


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
            if _is_heading(row):
                cells = [f"**{cells[0]}**"] + [""] * (width - 1)
            lines.append(_markdown_line(cells))
        blocks += [f"### {_markdown_text(title)}", "\n".join(lines)]
    blocks += [_markdown_text(note) for note in table.notes]
    return "\n\n".join(blocks) + "\n"


def _latex_text(text: str) -> str:
    return escape_controls(text).translate(_LATEX_ESCAPES)


def _latex_line(cells: list[str]) -> str:
    return " & ".join(map(_latex_text, cells)) + r" \\"


def _column_types(table: TextTable) -> str:
    types = []
    for column in range(table.left):
        longest = max((len(row.cells[column]) for row in table.rows), default=0)
        types.append("p{6.5cm}" if longest > COLUMN_CHARACTERS else "l")
    return "".join(types) + "r" * (len(table.header) - table.left)


def _paginated(rows: list[list[str]], room: int) -> list[list[list[str]]]:
    """Split rows into pages of `room` lines. A page that starts mid-section repeats its heading."""
    pages: list[list[list[str]]] = [[]]
    heading = None
    lines = 0
    for row in rows:
        height = 1 + max(map(len, row)) // COLUMN_CHARACTERS
        # A heading needs room for a line below it.
        needed = height + 1 if _is_heading(row) else height
        if lines + needed > room:
            pages.append([heading] if heading and not _is_heading(row) else [])
            lines = len(pages[-1])
        if _is_heading(row):
            heading = row
        pages[-1].append(row)
        lines += height
    return pages


def _float(table: TextTable, title: str, rows: list[list[str]]) -> str:
    body: list[str] = []
    for row in rows:
        if not _is_heading(row):
            body.append(_latex_line(row))
            continue
        if body:
            body.append(r"\midrule")
        bold = rf"\textbf{{{_latex_text(row[0])}}}"
        body.append(rf"\multicolumn{{{len(table.header)}}}{{l}}{{{bold}}} \\")
    caption = _latex_text(f"{title}. {' '.join(table.notes)}")
    lines = [
        r"\begin{table*}[p]\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{_column_types(table)}}}",
        r"\toprule",
        _latex_line(table.header),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{caption}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def latex(table: TextTable) -> str:
    """Give each part a float of its own, or several if it would not fit a page."""
    blocks = [r"% Needs \usepackage{booktabs,graphicx}."]
    for title, rows in table.parts():
        caption_lines = 1 + len(" ".join([title, *table.notes])) // CAPTION_CHARACTERS
        room = max(FLOAT_LINES // 3, FLOAT_LINES - caption_lines)
        first, *later = _paginated(rows, room)
        blocks.append(_float(table, title, first))
        blocks += [_float(table, f"{title} (continued)", page) for page in later]
    return "\n\n".join(blocks) + "\n"
