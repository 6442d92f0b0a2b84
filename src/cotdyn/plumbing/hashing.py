"""Stable hashes: the source of every record key and every random draw."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Return 128 bits of the SHA-256 of these JSON values, in hex.

    Stored keys depend on this exact encoding.
    """
    encoded = json.dumps(parts, sort_keys=True).encode()
    return hashlib.sha256(encoded).hexdigest()[:32]


def draw(*parts: object) -> int:
    """Return a uniform 63-bit integer that depends on `parts` alone."""
    first_64_bits = int(digest(*parts)[:16], 16)
    return first_64_bits >> 1


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
