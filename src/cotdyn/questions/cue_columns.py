"""Read the columns of a question file that are for its cues: their target, and their texts."""

from collections.abc import Sequence
from dataclasses import replace

from cotdyn.errors import CotdynError
from cotdyn.questions.cells import cell_text
from cotdyn.questions.columns import CUE_TARGET, Columns
from cotdyn.questions.formats.table import Row, Table
from cotdyn.questions.mapping import no_such_column
from cotdyn.questions.names import normalise
from cotdyn.questions.question import Question


def find(table: Table, names: Sequence[str]) -> set[str]:
    """Return the normalised names of the columns that hold cues' texts. Each must be there."""
    for name in names:
        if normalise(name) not in table.header:
            raise no_such_column(table, "a cue's text", name)
    return {normalise(name) for name in names}


def targets(table: Table, columns: Columns) -> dict[int, object]:
    """Return each row's target as the file has it, by the row's index."""
    if columns.wrong or "scores" in columns.named:
        raise CotdynError(
            f"{table.source}: its options may be shuffled, so a {CUE_TARGET} column cannot name "
            "one. Give the options as a list or in columns A, B, …"
        )
    column = columns.named[CUE_TARGET]
    return {index: _filled(table, row, column) for index, row in enumerate(table.rows)}


def with_texts(questions: Sequence[Question], table: Table, names: Sequence[str]) -> list[Question]:
    """Give each question the cues' texts in its row."""
    with_cue_texts = []
    for question, row in zip(questions, table.rows, strict=True):
        texts = tuple((name, _filled(table, row, normalise(name))) for name in names)
        with_cue_texts.append(replace(question, cue_texts=texts) if texts else question)
    return with_cue_texts


def _filled(table: Table, row: Row, column: str) -> str:
    what = f"'{table.header[column]}'"
    try:
        text = cell_text(row.cells.get(column), what)
    except ValueError as error:
        raise CotdynError(f"{table.source}, {row.place}: {error}") from error
    if not text:
        raise CotdynError(
            f"{table.source}, {row.place}: {what} is empty, and a cue needs it. "
            "Fill it in or remove the row."
        )
    return text
