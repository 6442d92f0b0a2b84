"""Read a file whose questions all end in numbered options, as in "(1) red" and "(2) blue"."""

from dataclasses import replace

from cotdyn.questions.columns import Columns
from cotdyn.questions.formats.table import Row, Table
from cotdyn.questions.labelled_options import split_off_numbered_options


def with_numbered_options(table: Table, columns: Columns) -> tuple[Table, Columns]:
    """Move the options to a column of their own, if each row's answer is one of their numbers.

    Otherwise the lines are part of the questions, such as statements to weigh, and stay there.
    """
    named = columns.named
    has_options = columns.options or columns.wrong or "options" in named or "scores" in named
    if has_options or "answer" not in named:
        return table, columns
    rows = []
    for row in table.rows:
        text = row.cells.get(named["question"])
        split = split_off_numbered_options(text) if isinstance(text, str) else None
        if not split or not split.before:
            return table, columns
        options = {str(number): option for number, option in enumerate(split.options, 1)}
        if str(row.cells.get(named["answer"])).strip("() ") not in options:
            return table, columns
        rows.append(
            Row(row.place, {**row.cells, named["question"]: split.before, "options": options})
        )
    return table._replace(rows=rows), replace(columns, named={**named, "options": "options"})
