"""Read the cells of an Excel worksheet as the sheet shows them."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils.escape import unescape

from cotdyn.errors import CotdynError, unknown
from cotdyn.questions.cells import Unreadable
from cotdyn.questions.formats import limits
from cotdyn.questions.formats.grid import GridRow, named_rows
from cotdyn.questions.formats.table import FileKind, Row

MAX_UNPACKED = 200 * limits.MEGABYTE
MAX_CELLS = 5_000_000  # A cell takes 500 bytes of memory.

# openpyxl has no error of its own for a damaged file, which may raise any of these.
_DAMAGED_FILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    ValueError,
    TypeError,
    SyntaxError,
    EOFError,
    OSError,
)
# These are the number formats whose text is certain, such as 000, 0.00, #,##0 and 0%.
_NUMBER_FORMAT = re.compile(
    r"(?P<thousands>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%)?"
)
_RETYPE_CURE = "Format the cell as text and type it again, or save the sheet as CSV UTF-8."


def rows(path: Path, kind: FileKind, worksheet: str | None) -> Iterator[Row]:
    """Yield the rows of `worksheet`, or else of the only worksheet that has a header."""
    try:
        limits.check_unzipped_size(path, MAX_UNPACKED)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions.
            sheets = _load_sheets(path, worksheet)
            grid = _chosen_grid(sheets, path, kind)
    except _DAMAGED_FILE_ERRORS as error:
        raise CotdynError(
            f"{path} is not a readable workbook ({error}). Save it as CSV UTF-8."
        ) from error
    return named_rows(_padded_to_one_width(grid), path, kind)


def _load_sheets(path: Path, title: str | None) -> dict[str, Any]:
    """Return the worksheets by title: all of them, or only the one that is named."""
    with path.open("rb") as file:
        # The faster `read_only` mode would hide which cells are merged.
        book = openpyxl.load_workbook(file, data_only=True, rich_text=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if any(sheet.max_row * sheet.max_column > MAX_CELLS for sheet in sheets.values()):
        raise CotdynError(
            f"{path} has a worksheet of more than {MAX_CELLS:,} cells. Save it as CSV UTF-8."
        )
    if title is None:
        return sheets
    if title not in sheets:
        raise unknown("worksheet", title, sheets)
    return {title: sheets[title]}


def _chosen_grid(sheets: Mapping[str, Any], path: Path, kind: FileKind) -> list[GridRow]:
    """Return the rows of the one worksheet with a header, from that header on.

    If no worksheet has a header, take the one that is not empty.
    """
    not_empty = []
    header_positions = {}
    for title, sheet in sheets.items():
        top_rows = list(islice(_filled_rows(sheet), limits.MAX_TITLE_LINES + 1))
        if top_rows:
            not_empty.append(title)
        for position, row in enumerate(top_rows):
            if kind.is_header([str(cell) for cell in row.cells]):
                header_positions[title] = position
                break

    titles = list(header_positions) or not_empty
    if not titles:
        return []
    if len(titles) > 1:
        raise CotdynError(
            f"{path} has the worksheets {', '.join(map(repr, titles))}. {kind.worksheet_cure}"
        )
    (title,) = titles
    return list(islice(_filled_rows(sheets[title]), header_positions.get(title, 0), None))


def _padded_to_one_width(grid: Sequence[GridRow]) -> Iterator[GridRow]:
    width = max((len(row.cells) for row in grid), default=0)
    for number, cells in grid:
        padding = [""] * (width - len(cells))
        yield GridRow(number, [*cells, *padding])


def _filled_rows(sheet: Any) -> Iterator[GridRow]:
    """Yield the rows that are not empty, without the empty cells at their ends."""
    # A cell that is merged downwards, such as a passage, belongs to each of its rows.
    merged_cells = {}
    for area in sheet.merged_cells:
        for position in area.left:
            merged_cells[position] = sheet.cell(area.min_row, area.min_col)

    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [
            _shown_value(merged_cells.get((number, column), cell))
            for column, cell in enumerate(row, 1)
        ]
        while cells and not str(cells[-1]).strip():
            cells.pop()
        if cells:
            yield GridRow(number, cells)


def _shown_value(cell: Any) -> str | bool | Unreadable:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"is the error {value}. {_RETYPE_CURE}")
    if isinstance(value, CellRichText) and _has_raised_or_lowered_text(value):
        return Unreadable(
            "has raised or lowered characters, which text cannot show. "
            "Write them as in 10^2 or 10²."
        )
    if isinstance(value, str | CellRichText):
        return unescape(str(value))
    if value is None:
        return ""
    if isinstance(value, bool):
        return value
    if cell.is_date:
        return Unreadable(
            f"is stored as a date or time ({value}), as Excel does to 1/2. {_RETYPE_CURE}"
        )
    return _shown_number(value, cell.number_format)


def _has_raised_or_lowered_text(text: CellRichText) -> bool:
    fonts = [getattr(part, "font", None) for part in text]
    return any(font and font.vertAlign for font in fonts)


def _shown_number(value: float, number_format: str) -> str | Unreadable:
    digits = f"{value:.15g}"  # Excel keeps 15 significant digits.
    if number_format in ("General", "@"):
        return digits
    parts = _NUMBER_FORMAT.fullmatch(number_format)
    if not parts:
        return Unreadable(f"is the number {value} in the format {number_format}. {_RETYPE_CURE}")

    percent_sign = parts["percent"] or ""
    number = Decimal(digits)
    if percent_sign:
        number *= 100
    places = len(parts["decimals"] or "")
    rounded = number.scaleb(places).to_integral(ROUND_HALF_UP).scaleb(-places)

    width = len(parts["whole"])
    if places:
        width += len(".") + places
    grouping = "," if parts["thousands"] else ""
    return f"{rounded:0{width}{grouping}.{places}f}{percent_sign}"
