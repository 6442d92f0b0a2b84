"""A file's bytes, read into rows that know where they came from. Numbers stay as typed."""

import csv
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet

from cotdyn.errors import CotdynError
from cotdyn.questions.columns import plain

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_TITLE_LINES = 50
UNPACKED = 10  # times its limit that a compressed file may unpack to
_DELIMITERS = ",;\t|"
_SAVE_AS = "Save it as CSV UTF-8 (in Excel: File > Save As)."
_SPACE = re.compile(r"\s*")
Records = Iterator[tuple[int, Sequence[object]]]


class Row(NamedTuple):
    place: str  # "row 3" or "line 3"
    cells: Mapping[str, object]


class Expected(NamedTuple):
    """What a kind of file is like."""

    noun: str  # what a row holds
    is_header: Callable[[Sequence[str]], bool]
    max_bytes: int = MAX_BYTES
    is_data: Callable[[Sequence[str]], bool] = lambda cells: (
        False
    )  # of a first line: columns are then 1, 2, …
    worksheet: str | None = None


def load_rows(path: Path, expected: Expected) -> tuple[list[Row], dict[str, str]]:
    """As `plain_rows`."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise CotdynError(
            f"{path} is a kind of spreadsheet that cotdyn does not read. Save it as .xlsx or CSV UTF-8."
        )
    check_size(path, expected.max_bytes)
    if suffix in (".csv", ".tsv", ".txt"):
        rows = _delimited(_text(path), path, expected)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        rows = _json(_text(path), path, expected)
    elif suffix == ".parquet":
        rows = _parquet(path, expected)
    elif suffix in (".xlsx", ".xlsm"):
        from cotdyn.questions.workbook import worksheet

        lines = worksheet(path, expected.worksheet, expected.is_header)
        rows = _table(lines, path, expected, "")
    else:
        raise CotdynError(
            f"{path} does not end in .csv, .tsv, .json, .jsonl, .parquet or .xlsx, so its format is unknown."
        )
    return plain_rows(rows, str(path), expected.noun)


def plain_rows(given: Iterator[Row], source: str, noun: str) -> tuple[list[Row], dict[str, str]]:
    """The rows that are not empty, keyed by plain names, and how the file spells each name."""
    rows: list[Row] = []
    header: dict[str, str] = {}
    for place, cells in given:
        renamed = {}
        for spelled, value in cells.items():
            name = plain(spelled)
            if name in renamed and name:
                raise CotdynError(f"{source}, {place}: two columns are named '{name}'. Rename one.")
            renamed[name] = value
            header.setdefault(name, spelled)
        if any(
            value.strip() if isinstance(value, str) else value is not None
            for value in renamed.values()
        ):
            rows.append(Row(place, renamed))
        if len(rows) > MAX_ROWS:
            raise CotdynError(f"{source} has more than {MAX_ROWS:,} rows, the limit. Split it.")
    if not rows:
        raise CotdynError(
            f"{source} has no {noun}s. It needs a header, and one row for each {noun}."
        )
    return rows, header


def check_size(path: Path, limit: int) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise CotdynError(f"Cannot read {path}: {error.strerror}.") from error
    if size > limit:
        raise CotdynError(
            f"{path} has {size:,} bytes, above the limit of {limit // 10**6:,} MB. Split it."
        )


def check_unpacked(path: Path, limit: int) -> None:
    """Of a zip archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile as error:
        raise ValueError(error) from error
    if size > limit:
        raise CotdynError(
            f"{path} unpacks to more than the limit of {limit // 10**6:,} MB. Split it."
        )


def _text(path: Path) -> str:
    cure = "Save it as UTF-8." if "json" in path.suffix.lower() else _SAVE_AS
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CotdynError(f"{path}, line {line}: the file is not UTF-8 text. {cure}") from error
    if "\0" in text:
        raise CotdynError(f"{path} has NUL bytes, so it is not UTF-8 text. {cure}")
    return text


def _delimited(text: str, path: Path, expected: Expected) -> Iterator[Row]:
    csv.field_size_limit(
        max(csv.field_size_limit(), len(text))
    )  # a passage can exceed the default of 128 KiB
    title_lines, delimiter = _find_header(text, expected)
    return _table(_records(text, title_lines, delimiter, path), path, expected, delimiter)


def _table(records: Records, path: Path, expected: Expected, delimiter: str) -> Iterator[Row]:
    """The first record is the header, unless it looks like data."""
    number, first = next(records, (0, []))
    header = list(map(str, first))
    if not expected.is_header(header) and expected.is_data(filled := _trimmed(header)):
        records = chain([(number, first)], records)
        header = [str(i + 1) if i < len(filled) else "" for i in range(len(header))]
    names = [plain(name) for name in header]
    if twice := _repeated([name for name in names if name]):
        raise CotdynError(f"{path}, row {number}: two columns are named '{twice}'. Rename one.")
    first_named = next(
        (i for i, name in enumerate(names) if name), 0
    )  # before it: the index that pandas writes
    for number, cells in records:
        where = f"{path}, row {number}"
        if len(cells) != len(header):
            raise CotdynError(
                f"{where}: the header has {len(header)} cells, but this row has {len(cells)}. Give every row "
                f"a cell for each column, and put double quotes around text that contains {delimiter!r}."
            )
        for i in range(first_named, len(cells)):
            if not names[i] and str(cells[i]).strip():
                raise CotdynError(
                    f"{where}: column {i + 1} has a value but no header. Name the column or remove it."
                )
        yield Row(
            f"row {number}", {name: cell for name, cell in zip(header, cells, strict=True) if name}
        )


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet leaves at the end."""
    return cells[: max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def _lines(text: str) -> Iterator[str]:
    """StringIO would copy the text, at four bytes a character."""
    return (line[0] for line in re.finditer(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++", text))


def _find_header(text: str, expected: Expected) -> tuple[int, str]:
    """The number of lines above the header, and the delimiter: the first that show the needed column names."""
    first: dict[tuple[str, int], int] = {}
    shapes: Counter[tuple[str, int]] = Counter()
    for i, line in enumerate(islice(_lines(text), MAX_TITLE_LINES + 1)):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if expected.is_header(cells):
                return i, delimiter
            if sum(bool(cell.strip()) for cell in cells) > 1:
                first.setdefault((delimiter, len(cells)), i)
                shapes[delimiter, len(cells)] += 1
    if not shapes:
        return 0, _DELIMITERS[0]
    for delimiter in _DELIMITERS:
        if expected.is_data(
            _trimmed(next(csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True), []))
        ):
            return 0, delimiter
    # Without them, an error should list the first line that is shaped like most: not a title, and not a later row.
    commonest = max(shapes, key=lambda shape: (shapes[shape], shape[1]))
    return first[commonest], commonest[0]


def _records(text: str, skip: int, delimiter: str, path: Path) -> Records:
    """The records that are not empty, numbered as a spreadsheet numbers its rows."""
    lines = islice(_lines(text), skip, None)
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


def _json(text: str, path: Path, expected: Expected) -> Iterator[Row]:
    """JSON and JSON Lines alike, since each is often saved under the other's extension."""
    text = text.replace("\r\n", "\n").replace(
        "\r", "\n"
    )  # for the lines' numbers: no JSON string holds these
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
            raise CotdynError(
                f"{where}: not valid JSON{start}: {error.msg.removesuffix(' at').removesuffix(' starting')}."
            ) from error
        except (ValueError, RecursionError) as error:
            raise CotdynError(
                f"{path}, in the value that starts on line {line}: {error}."
            ) from error
        values.append((f"line {line}", value))
        if len(values) > MAX_ROWS:
            break
    if len(values) == 1 and (items := _items(values[0][1])) is not None:
        values = [(f"row {i}", item) for i, item in enumerate(items, 1)]
    for place, value in values:
        if not isinstance(value, dict):
            raise CotdynError(
                f"{path}, {place}: a {expected.noun} must be an object, with a key for each column."
            )
        yield Row(place, value)


def _items(document: object) -> list[object] | None:
    """The rows of `[...]` or of a wrapper such as `{"questions": [...]}`; None for a single question."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or {"question", "answer", "options", "choices"} & set(
        map(plain, document)
    ):
        return None
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) != 1 or set(lists[0][0]) == {"label", "text"}:
        return None
    shared = (
        {"context": document["task_prefix"]} if "task_prefix" in document else {}
    )  # BIG-bench's instructions
    return [shared | item if isinstance(item, dict) else item for item in lists[0]]


def _parquet(path: Path, expected: Expected) -> Iterator[Row]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if twice := _repeated(file.schema_arrow.names):
                raise CotdynError(f"{path}: two columns are named '{twice}'. Rename one.")
            room, number = UNPACKED * expected.max_bytes, 0
            for batch in file.iter_batches(256):
                if (room := room - batch.nbytes) < 0 or file.metadata.num_rows > MAX_ROWS:
                    limits = f"{UNPACKED * expected.max_bytes // 10**6:,} MB or {MAX_ROWS:,} rows"
                    raise CotdynError(
                        f"{path} unpacks to more than the limit of {limits}. Split it."
                    )
                yield from (
                    Row(f"row {number + i}", cells) for i, cells in enumerate(batch.to_pylist(), 1)
                )
                number += len(batch)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise CotdynError(f"{path} is not a readable Parquet file: {error}") from error
