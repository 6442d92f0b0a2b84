"""A question file's bytes, read into rows that know where they came from. Numbers stay as typed."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet

from cotdyn.errors import CotdynError
from cotdyn.questions.columns import header_score, plain

MAX_BYTES = 100_000_000
MAX_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_SAVE_AS = "Save it as CSV UTF-8 (in Excel: File > Save As)."
_SPACE = re.compile(r"\s*")


class Row(NamedTuple):
    place: str  # "row 3" or "line 3"
    cells: Mapping[str, object]


def load_rows(path: Path, columns: Mapping[str, str]) -> list[Row]:
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        raise CotdynError(f"{path} is a spreadsheet, which cotdyn does not read. {_SAVE_AS}")
    data = _bytes(path)
    if suffix in (".csv", ".tsv", ".txt"):
        return _delimited(_text(data, path), path, columns)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(_text(data, path), path)
    if suffix == ".parquet":
        return _parquet(data, path)
    raise CotdynError(f"{path} does not end in .csv, .tsv, .json, .jsonl or .parquet, so its format is unknown.")


def _bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise CotdynError(f"{path} has {size:,} bytes, above the limit of {MAX_BYTES // 10**6} MB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise CotdynError(f"Cannot read {path}: {error.strerror}.") from error


def _text(data: bytes, path: Path) -> str:
    cure = "Save it as UTF-8." if "json" in path.suffix.lower() else _SAVE_AS
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CotdynError(f"{path}, line {line}: the file is not UTF-8 text. {cure}") from error
    if "\0" in text:
        raise CotdynError(f"{path} has NUL bytes, so it is not UTF-8 text. {cure}")
    return text


def _delimited(text: str, path: Path, columns: Mapping[str, str]) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # a passage can exceed the default of 128 KiB
    title_lines, delimiter = _find_header(text, columns)
    records = _records(text, title_lines, delimiter, path)
    number, header = next(records, (0, []))
    names = [plain(name) for name in header]
    if twice := _repeated([name for name in names if name]):
        raise CotdynError(f"{path}, row {number}: two columns are named '{twice}'. Rename one.")
    first_named = next((i for i, name in enumerate(names) if name), 0)  # before it: the index that pandas writes
    rows = []
    for number, cells in records:
        where = f"{path}, row {number}"
        if len(cells) != len(header):
            raise CotdynError(
                f"{where}: the header has {len(header)} cells, but this row has {len(cells)}. Give every row "
                f"a cell for each column, and put double quotes around text that contains {delimiter!r}."
            )
        for i in range(first_named, len(cells)):
            if cells[i].strip() and not names[i]:
                raise CotdynError(f"{where}: column {i + 1} has a value but no header. Name the column or remove it.")
        rows.append(Row(f"row {number}", {name: cell for name, cell in zip(header, cells, strict=True) if name}))
    return rows


def _find_header(text: str, columns: Mapping[str, str]) -> tuple[int, str]:
    """The number of lines above the header, and the delimiter: the first that show the two needed column names."""
    first: dict[tuple[str, int], int] = {}
    shapes: Counter[tuple[str, int]] = Counter()
    for i, line in enumerate(islice(io.StringIO(text, newline=""), MAX_TITLE_LINES + 1)):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if header_score(cells, columns) == 2:
                return i, delimiter
            if sum(bool(cell.strip()) for cell in cells) > 1:
                first.setdefault((delimiter, len(cells)), i)
                shapes[delimiter, len(cells)] += 1
    if not shapes:
        return 0, _DELIMITERS[0]
    # Without them, an error should list the first line that is shaped like most: not a title, and not a later row.
    commonest = max(shapes, key=lambda shape: (shapes[shape], shape[1]))
    return first[commonest], commonest[0]


def _records(text: str, skip: int, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The records that are not empty, numbered as a spreadsheet numbers its rows."""
    lines = islice(io.StringIO(text, newline=""), skip, None)
    number = skip
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            if any(cell.strip() for cell in cells):
                yield number, cells
    except csv.Error as error:
        cure = 'A cell that starts with a double quote must end with one, and a quote inside it is written twice ("").'
        raise CotdynError(f"{path}, row {number + 1}: a broken quote. {cure}") from error


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if twice := _repeated([key for key, _ in pairs]):
        raise ValueError(f"the key '{twice}' occurs twice in one object")
    return dict(pairs)


JSON = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_object)


def _json(text: str, path: Path) -> list[Row]:
    """JSON and JSON Lines alike, since each is often saved under the other's extension."""
    values: list[tuple[str, object]] = []
    at, end, line = 0, 0, 1
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", at, space.end())
        at = space.end()
        try:
            value, end = JSON.raw_decode(text, at)
        except json.JSONDecodeError as error:
            start = f" (in the value that starts on line {line})" if 1 < line < error.lineno else ""
            where = f"{path}, line {error.lineno}, column {error.colno}"
            raise CotdynError(f"{where}: not valid JSON{start}: {error.msg}.") from error
        except (ValueError, RecursionError) as error:
            raise CotdynError(f"{path}, in the value that starts on line {line}: {error}.") from error
        values.append((f"line {line}", value))
    if len(values) == 1 and (items := _items(values[0][1])) is not None:
        values = [(f"row {i}", item) for i, item in enumerate(items, 1)]
    rows = []
    for place, value in values:
        if not isinstance(value, dict):
            raise CotdynError(f'{path}, {place}: a question must be an object, such as {{"question": ...}}.')
        rows.append(Row(place, value))
    return rows


def _items(document: object) -> list[object] | None:
    """The rows of `[...]` or of a wrapper such as `{"questions": [...]}`; None for a single question."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or {"question", "answer", "options", "choices"} & set(map(plain, document)):
        return None
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 and set(lists[0][0]) != {"label", "text"} else None


def _parquet(data: bytes, path: Path) -> list[Row]:
    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read()
        if twice := _repeated(table.column_names):
            raise CotdynError(f"{path}: two columns are named '{twice}'. Rename one.")
        return [Row(f"row {i}", cells) for i, cells in enumerate(table.to_pylist(), 1)]
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise CotdynError(f"{path} is not a readable Parquet file: {error}") from error
