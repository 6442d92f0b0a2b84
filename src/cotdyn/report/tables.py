"""Tables as files: CSV, Markdown and LaTeX."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import pandas as pd

from cotdyn.layout.text_table import TextTable
from cotdyn.plumbing import csv_text
from cotdyn.report import latex
from cotdyn.report.latex_text import warn_of_unsettable
from cotdyn.report.markup import markdown

# These columns hold names that a user chose.
NAME_COLUMNS = ("model", "model_b", "group", "dataset", "task_group", "condition", "cue", "cue_b")


def csv_file(frame: pd.DataFrame) -> bytes:
    return csv_text([frame.columns, *frame.itertuples(index=False)]).encode()


def read_csv_file(path: Path) -> pd.DataFrame:
    """Only an empty cell is missing, and a name stays text, even if it is "None" or "7"."""
    frame = pd.read_csv(
        path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(NAME_COLUMNS, "str")
    )
    for column in NAME_COLUMNS:
        if column in frame:
            # `csv_text` puts this mark before a text that a spreadsheet would take for a formula.
            frame[column] = frame[column].str.removeprefix("'")
    return frame


def csv_of(frame: pd.DataFrame, table: TextTable) -> bytes:
    return csv_file(frame.assign(provenance=" ".join(table.provenance)))


def files(
    frames: Mapping[str, pd.DataFrame], tables: list[TextTable]
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file, for the tables that have a frame."""
    written = [table for table in tables if table.name in frames]
    for table in written:
        yield f"{table.name}.csv", csv_of(frames[table.name], table)
        yield f"{table.name}.md", markdown(table).encode()
        yield f"{table.name}.tex", latex.floats(table).encode()
        yield f"{table.name}.tabular.tex", latex.bare_tabular(table).encode()
    warn_of_unsettable("tables", {table.name: _all_text(table) for table in written})


def _all_text(table: TextTable) -> str:
    texts = [*table.header, *table.notes]
    for title, rows in table.parts():
        texts += [title, *chain(*rows)]
    return " ".join(texts)
