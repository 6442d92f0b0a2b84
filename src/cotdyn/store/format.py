"""Check the format number that a store, a manifest and a bundle each carry."""

import json
from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.records import FORMAT

DELETE_IT = "Delete that one file and run again; no record is lost."


def check_format(content: bytes, path: Path, cure: str = DELETE_IT) -> dict[str, Any]:
    """Parse JSON that states its format. Refuse it if it is damaged, or newer than this code."""
    try:
        stated = json.loads(content)
        is_newer = stated["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise CotdynError(f"{path} is damaged. {cure}") from None
    if is_newer:
        raise CotdynError(
            f"{path} has format {stated['format']}, and this cotdyn reads up to format {FORMAT}. "
            "Upgrade cotdyn, or choose another folder with --out. Nothing was changed."
        )
    return stated
