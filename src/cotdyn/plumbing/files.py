"""Shipped data, users' text files, and writes that are never seen half done."""

import csv
import io
import json
import math
import os
import re
import tomllib
import unicodedata
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from cotdyn.errors import CotdynError
from cotdyn.plumbing.printable import escape_controls

PACKAGE = Path(__file__).parents[1]
# A wheel holds data/ inside the package; a checkout holds it at the top.
SHIPPED = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1] / "data"

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NOT_IN_A_SLUG = re.compile(r"[^\w.+-]+")
_SHARP_ENDING_A_WORD = re.compile(r"(?<=\w)#(?!\w)")


class WriteError(CotdynError):
    """The disk refused a write, so no other model would fare better."""

    @classmethod
    def of(cls, path: Path, error: OSError) -> Self:
        return cls(
            f"Cannot write {path}: {error.strerror}. Free some space or make the folder writable, "
            "or choose another with --out or --figures, then run the same command again. "
            "All earlier records and tables are whole."
        )


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CotdynError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise CotdynError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise CotdynError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def read_json(path: Path) -> dict[str, Any]:
    """Read a file of settings that another program has saved."""
    try:
        content = json.loads(read_text(path))
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise CotdynError(f"{path} is not valid JSON. Save or download the model again.")
    return content


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return the rows as CSV that is safe to open in a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow([_csv_cell(value) for value in row])
    return text.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return f"{value + 0.0:.12g}"  # Adding zero turns -0.0 into 0.0.
    if isinstance(value, str):
        text = escape_controls(value)
        return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
    return value


def write_atomic(path: Path, content: bytes | str) -> None:
    """Write to a temporary name and then rename, so that no reader sees half a file."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write_to_disk(temporary, content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError.of(path, error) from None


def _write_to_disk(path: Path, content: bytes | str) -> None:
    with path.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())  # NFS reports a full disk only here.


def slug(text: str) -> str:
    """Return the text in a form that is safe as a file's name."""
    return _NOT_IN_A_SLUG.sub("-", text).strip("-.+") or "unnamed"


def name_from(text: str) -> str:
    """Return a slug that keeps what tells command-r+ from command-r, and C# from C."""
    # An accent may be saved apart from its letter, and `slug` would then drop it.
    composed = unicodedata.normalize("NFC", text.strip())
    spelled_out = _SHARP_ENDING_A_WORD.sub("-sharp", composed)
    trailing_pluses = spelled_out.removeprefix(spelled_out.rstrip("+"))
    return slug(spelled_out) + trailing_pluses
