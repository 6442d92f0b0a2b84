"""Read a user's file into a table, in the format that its extension names."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.questions.formats import delimited, json_files, limits, parquet
from cotdyn.questions.formats.table import FileKind, Row, Table, collect_table

_BLOCK_BYTES = 1 << 20


def load_table(path: Path, kind: FileKind, worksheet: str | None = None) -> Table:
    return collect_table(stream_rows(path, kind, worksheet), str(path), kind.row_noun)


def stream_rows(path: Path, kind: FileKind, worksheet: str | None = None) -> Iterator[Row]:
    """Return the file's rows, which are read as they are asked for."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise CotdynError(
            f"{path} is a kind of spreadsheet that cotdyn does not read. "
            "Save it as .xlsx or CSV UTF-8."
        )
    limits.check_size(path, kind.max_bytes)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        _check_is_text(path, cure="Save it as CSV UTF-8 (in Excel: File > Save As).")
        return delimited.strict_rows(path, kind)
    if suffix in (".json", ".jsonl", ".ndjson"):
        _check_is_text(path, cure="Save it as UTF-8.")
        return json_files.rows(path, kind)
    if suffix == ".parquet":
        return parquet.rows(path, kind)
    if suffix in (".xlsx", ".xlsm"):
        from cotdyn.questions.formats import workbook  # openpyxl is slow to import.

        return workbook.rows(path, kind, worksheet)
    raise CotdynError(
        f"{path} does not end in .csv, .tsv, .json, .jsonl, .parquet or .xlsx, "
        "so its format is unknown."
    )


def _check_is_text(path: Path, cure: str) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    line = 1
    with path.open("rb") as file:
        while file.peek():
            block = file.read(_BLOCK_BYTES)
            try:
                decoder.decode(block, final=not file.peek())
            except UnicodeDecodeError as error:
                line += error.object.count(b"\n", 0, error.start)
                raise CotdynError(
                    f"{path}, line {line}: the file is not UTF-8 text. {cure}"
                ) from error
            if b"\0" in block:
                raise CotdynError(f"{path} has NUL bytes, so it is not UTF-8 text. {cure}")
            line += block.count(b"\n")
