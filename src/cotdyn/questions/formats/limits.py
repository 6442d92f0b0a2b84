"""How large a user's file may be. docs/questions.md states these limits."""

import zipfile
from pathlib import Path

from cotdyn.errors import CotdynError

MEGABYTE = 10**6
MAX_BYTES = 100 * MEGABYTE  # This is for question files. Other kinds of file set their own.
MAX_ROWS = 1_000_000
MAX_TITLE_LINES = 50  # This many lines may stand above the header.
UNPACK_FACTOR = 10  # A compressed file may unpack to this many times its limit.


def check_size(path: Path, max_bytes: int) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise CotdynError(f"Cannot read {path}: {error.strerror}.") from error
    if size > max_bytes:
        raise CotdynError(
            f"{path} has {size:,} bytes, above the limit of {max_bytes // MEGABYTE:,} MB. Split it."
        )


def check_unzipped_size(path: Path, max_bytes: int) -> None:
    """Refuse a zip archive that unpacks to too much. Raise ValueError if it is no zip archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile as error:
        raise ValueError(error) from error
    if size > max_bytes:
        raise CotdynError(
            f"{path} unpacks to more than the limit of {max_bytes // MEGABYTE:,} MB. Split it."
        )
