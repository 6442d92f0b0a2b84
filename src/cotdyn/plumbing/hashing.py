"""Stable hashes: the source of every record key and every random draw."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """128 bits of SHA-256 over JSON values, as hex. Stored keys depend on this exact encoding."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def draw(*parts: object) -> int:
    """A uniform 63-bit integer that depends on `parts` alone."""
    return int(digest(*parts)[:16], 16) >> 1


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
