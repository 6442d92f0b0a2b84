"""Shipped data, users' text files, and writes that are never seen half done."""

import csv
import io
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
from cotdyn.plumbing.printable import inert

PACKAGE = Path(__file__).parents[1]
# A wheel holds data/ inside the package; a checkout holds it at the top.
SHIPPED = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1] / "data"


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


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Floats keep 12 digits."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value + 0.0:.12g}"
        if not isinstance(value, str):
            return value
        text = inert(value)
        return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text

    out = io.StringIO()
    csv.writer(out).writerows(map(cell, row) for row in rows)
    return out.getvalue()


def write_atomic(path: Path, content: bytes | str) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())  # NFS reports a full disk only here
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError.of(path, error) from None


class WriteError(CotdynError):
    """The disk refused a write, so no other model would fare better."""

    @classmethod
    def of(cls, path: Path, error: OSError) -> Self:
        return cls(
            f"Cannot write {path}: {error.strerror}. Free some space or make the folder writable, or choose another "
            "with --out or --figures, then run the same command again. All earlier records and tables are whole."
        )


def slug(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.+") or "unnamed"


def name_from(text: str) -> str:
    """A slug that keeps what tells command-r+ from command-r, and C# from C.

    An accent may be saved apart from its letter, and a slug would drop it.
    """
    spelled = re.sub(r"(?<=\w)#(?!\w)", "-sharp", unicodedata.normalize("NFC", text.strip()))
    pluses = len(spelled) - len(spelled.rstrip("+"))
    return slug(spelled) + "+" * pluses
