"""Tables and figures for a LaTeX document: floats with captions and labels, and bare tabulars."""

import textwrap
from collections.abc import Sequence

from cotdyn.analysis import captions
from cotdyn.layout.text_table import TextTable, is_heading
from cotdyn.report.latex_text import comment, escaped, label_word

FLOAT_LINES = 42  # A float has room for this many, with its caption.
# A line of a wrapped column, and one of a caption, hold about this many characters.
COLUMN_CHARACTERS = 45
CAPTION_CHARACTERS = 70
# A column of a two-column page holds about this many lines of a caption, each this long.
PAGE_LINES = 50
NARROW_CAPTION_CHARACTERS = 48
LEAST_FIGURE_SHARE = 0.4  # A figure may take this share of a page, however long its caption is.


def floats(table: TextTable) -> str:
    """Give each part a float of its own, or several if it would not fit a page."""
    blocks = [r"% Needs \usepackage{booktabs,graphicx}."]
    table_label = f"tab:{label_word(table.name)}"
    taken: set[str] = set()
    for title, rows in table.parts():
        part = table.part_name(title)
        stem = f"{table_label}:{label_word(part)}" if part else table_label
        caption_lines = 1 + len(" ".join([title, *table.notes])) // CAPTION_CHARACTERS
        room = max(FLOAT_LINES // 3, FLOAT_LINES - caption_lines)
        for index, page in enumerate(_paginated(rows, room)):
            labels = [_unused(stem, taken)]
            if not taken and part:
                # The table's own name refers to its first float, whatever its parts are.
                labels.insert(0, table_label)
            taken.update(labels)
            blocks.append(_float(table, f"{title} (continued)" if index else title, page, labels))
    return "\n\n".join(blocks) + "\n"


def bare_tabular(table: TextTable) -> str:
    """Return one tabular of all the parts. It shows each caveat, and the notes are comments."""
    body: list[str] = []
    for title, rows in table.parts():
        part = table.part_name(title)
        if body:
            body.append(r"\midrule")
        if part:
            body += [_spanning(table, "c", rf"\textit{{{escaped(part)}}}"), r"\midrule"]
        body += _body(table, rows)

    caveats = captions.caveat_labels(table.notes)
    footer = [
        _spanning(table, "r", rf"\footnotesize {escaped(line)}")
        for line in textwrap.wrap("; ".join(caveats), COLUMN_CHARACTERS, break_on_hyphens=False)
    ]
    lines = [r"% Needs \usepackage{booktabs}."]
    for note in [table.title, *table.notes]:
        lines += comment(note)
    # The last line's end would be a space beside the tabular.
    return "\n".join([*lines, *_tabular(table, body, footer)]) + "%\n"


def figure(name: str, caption: str, *, one_column: bool) -> str:
    """Return the float of a bare figure, which shrinks it if its caption would not fit the page."""
    environment = "figure" if one_column else "figure*"
    line_length = NARROW_CAPTION_CHARACTERS if one_column else CAPTION_CHARACTERS
    caption_lines = 2 + len(caption) // line_length
    share = max(LEAST_FIGURE_SHARE, 1 - caption_lines / PAGE_LINES)
    limits = rf"width=\linewidth,height={share:.2f}\textheight,keepaspectratio"
    lines = [
        r"% Needs \usepackage{graphicx}, and this folder in \graphicspath.",
        rf"\begin{{{environment}}}[tp]\centering",
        rf"\includegraphics[{limits}]{{{name}.pdf}}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{fig:{label_word(name)}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _unused(stem: str, taken: set[str]) -> str:
    label = stem
    count = 1
    while label in taken:
        count += 1
        label = f"{stem}:{count}"
    return label


def _line(cells: list[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"


def _spanning(table: TextTable, alignment: str, content: str) -> str:
    return rf"\multicolumn{{{len(table.header)}}}{{{alignment}}}{{{content}}} \\"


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
        needed = height + 1 if is_heading(row) else height
        if lines + needed > room:
            pages.append([heading] if heading and not is_heading(row) else [])
            lines = len(pages[-1])
        if is_heading(row):
            heading = row
        pages[-1].append(row)
        lines += height
    return pages


def _body(table: TextTable, rows: list[list[str]]) -> list[str]:
    body: list[str] = []
    for row in rows:
        if not is_heading(row):
            body.append(_line(row))
            continue
        if body:
            body.append(r"\midrule")
        body.append(_spanning(table, "l", rf"\textbf{{{escaped(row[0])}}}"))
    return body


def _tabular(table: TextTable, body: list[str], footer: Sequence[str] = ()) -> list[str]:
    return [
        rf"\begin{{tabular}}{{{_column_types(table)}}}",
        r"\toprule",
        _line(table.header),
        r"\midrule",
        *body,
        r"\bottomrule",
        *footer,
        r"\end{tabular}",
    ]


def _float(table: TextTable, title: str, rows: list[list[str]], labels: list[str]) -> str:
    caption = escaped(captions.caption(title, table.notes))
    lines = [
        r"\begin{table*}[p]\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        "\n".join(_tabular(table, _body(table, rows))) + "}",
        rf"\caption{{{caption}}}",
        *[rf"\label{{{label}}}" for label in labels],
        r"\end{table*}",
    ]
    return "\n".join(lines)
