"""Read a user's file into a table, in the format that its extension names."""

from collections.abc import Iterator
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.questions.formats import delimited, json_files, limits, parquet
from cotdyn.questions.formats.table import FileKind, Row, Table, collect_table


def load_table(path: Path, kind: FileKind, worksheet: str | None = None) -> Table:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise CotdynError(
            f"{path} is a kind of spreadsheet that cotdyn does not read. "
            "Save it as .xlsx or CSV UTF-8."
        )
    limits.check_size(path, kind.max_bytes)
    return collect_table(_rows(path, kind, worksheet), str(path), kind.row_noun)


def _rows(path: Path, kind: FileKind, worksheet: str | None) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        text = _decode(path, cure="Save it as CSV UTF-8 (in Excel: File > Save As).")
        return delimited.strict_rows(text, path, kind)
    if suffix in (".json", ".jsonl", ".ndjson"):
        text = _decode(path, cure="Save it as UTF-8.")
        return json_files.rows(text, path, kind)
    if suffix == ".parquet":
        return parquet.rows(path, kind)
    if suffix in (".xlsx", ".xlsm"):
        from cotdyn.questions.formats import workbook  # openpyxl is slow to import.

        return workbook.rows(path, kind, worksheet)
    raise CotdynError(
        f"{path} does not end in .csv, .tsv, .json, .jsonl, .parquet or .xlsx, "
        "so its format is unknown."
    )


def _decode(path: Path, cure: str) -> str:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CotdynError(f"{path}, line {line}: the file is not UTF-8 text. {cure}") from error
    if "\0" in text:
        raise CotdynError(f"{path} has NUL bytes, so it is not UTF-8 text. {cure}")
    return text
