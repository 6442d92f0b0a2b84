"""The cells of an Excel worksheet, as the sheet shows them."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils.escape import unescape

from cotdyn.errors import CotdynError, unknown
from cotdyn.questions.cells import Unreadable
from cotdyn.questions.formats import MAX_TITLE_LINES, check_unpacked

_NUMBER_FORMAT = re.compile(
    r"(?P<thousands>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%)?"
)
MAX_UNPACKED, MAX_CELLS = 200_000_000, 5_000_000  # a cell takes 500 bytes of memory
Line = tuple[int, list[object]]


def worksheet(
    path: Path, name: str | None, is_header: Callable[[Sequence[str]], bool]
) -> Iterator[Line]:
    """Its rows that are not empty, from the header on, all of one width. Unnamed, it is the only one with a header."""
    try:
        check_unpacked(path, MAX_UNPACKED)
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),
        ):  # about styles and extensions
            book = openpyxl.load_workbook(
                file, data_only=True, rich_text=True
            )  # read_only hides merged cells
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if any(sheet.max_row * sheet.max_column > MAX_CELLS for sheet in sheets.values()):
                raise CotdynError(
                    f"{path} has a worksheet of more than {MAX_CELLS:,} cells. Save it as CSV UTF-8."
                )
            if name is not None and name not in sheets:
                raise unknown("worksheet", name, sheets)
            titles = list(sheets) if name is None else [name]
            tops = {
                title: list(islice(_lines(sheets[title]), MAX_TITLE_LINES + 1)) for title in titles
            }
            headers = {
                title: i
                for title, top in tops.items()
                if (i := _header(top, is_header)) is not None
            }
            chosen = list(headers) or [title for title, top in tops.items() if top]
            if len(chosen) > 1:
                cure = 'Choose with --worksheet NAME (in a TOML: worksheet = "NAME").'
                raise CotdynError(
                    f"{path} has the worksheets {', '.join(map(repr, chosen))}. {cure}"
                )
            lines = [
                line
                for title in chosen
                for line in islice(_lines(sheets[title]), headers.get(title, 0), None)
            ]
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        TypeError,
        SyntaxError,
        EOFError,
        OSError,
    ) as error:
        raise CotdynError(
            f"{path} is not a readable workbook ({error}). Save it as CSV UTF-8."
        ) from error
    width = max((len(cells) for _, cells in lines), default=0)
    return ((number, cells + [""] * (width - len(cells))) for number, cells in lines)


def _header(top: list[Line], is_header: Callable[[Sequence[str]], bool]) -> int | None:
    return next((i for i, (_, cells) in enumerate(top) if is_header(list(map(str, cells)))), None)


def _lines(sheet: Any) -> Iterator[Line]:
    # A cell that is merged downwards, such as a passage, belongs to each of its rows.
    tops = {
        (r, m.min_col): sheet.cell(m.min_row, m.min_col)
        for m in sheet.merged_cells
        for r, _ in m.left
    }
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(tops.get((number, column), cell)) for column, cell in enumerate(row, 1)]
        while cells and not str(cells[-1]).strip():
            cells.pop()
        if cells:
            yield number, cells


def _shown(cell: Any) -> object:
    value, cure = (
        cell.value,
        "Format the cell as text and type it again, or save the sheet as CSV UTF-8.",
    )
    if cell.data_type == "e":
        return Unreadable(f"is the error {value}. {cure}")
    if isinstance(value, CellRichText) and any(
        getattr(part, "font", None) and part.font.vertAlign for part in value
    ):
        return Unreadable(
            "has raised or lowered characters, which text cannot show. Write them as in 10^2 or 10²."
        )
    if isinstance(value, str | CellRichText):
        return unescape(str(value))
    if value is None or isinstance(value, bool):
        return "" if value is None else value
    if cell.is_date:
        return Unreadable(f"is stored as a date or time ({value}), as Excel does to 1/2. {cure}")
    if cell.number_format in ("General", "@"):
        return f"{value:.15g}"
    form = _NUMBER_FORMAT.fullmatch(cell.number_format)
    if not form:
        return Unreadable(f"is the number {value} in the format {cell.number_format}. {cure}")
    places = len(form["decimals"] or "")
    number = (
        (Decimal(f"{value:.15g}") * (100 if form["percent"] else 1))
        .scaleb(places)
        .to_integral(ROUND_HALF_UP)
    )
    width = len(form["whole"]) + (places and places + 1)
    return f"{number.scaleb(-places):0{width}{',' if form['thousands'] else ''}.{places}f}{form['percent'] or ''}"
