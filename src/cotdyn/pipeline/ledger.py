"""List the files that cotdyn has written for a run.

Only these are ever deleted, and only while they are as they were written.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cotdyn.plumbing import WriteError, file_digest, write_atomic

NAME = "written.jsonl"
# The name of the file that `write_atomic` leaves if it is killed.
HALF_WRITTEN = re.compile(r"\.[0-9a-f]{32}\.tmp")


class Ledger:
    """A file is noted before it is written, so that it is found after a kill."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        # Every content that a file was written with, by its product's key and its name.
        self.digests: dict[tuple[str, str], set[str]] = defaultdict(set)
        if not self._path.is_file():
            return
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A kill may have cut the line short.
                key, name, checksum = json.loads(line)
                self.digests[key, name].add(checksum)

    def write(self, key: str, name: str, path: Path, data: bytes) -> None:
        checksum = hashlib.sha256(data).hexdigest()
        if checksum not in self.digests[key, name]:
            self._note([key, name, checksum])
            self.digests[key, name].add(checksum)
        write_atomic(path, data)

    def remove(self, key: str, name: str, path: Path) -> bool:
        """Delete the file if it is as it was written, and return whether it was."""
        is_as_written = path.is_file() and file_digest(path) in self.digests.get((key, name), ())
        if is_as_written:
            path.unlink()
        return is_as_written

    def _note(self, entry: list[str]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(f"\n{json.dumps(entry)}")
        except OSError as error:
            raise WriteError.of(self._path, error) from None


def remove_half_written(folders: Iterable[Path]) -> None:
    for folder in folders:
        for path in folder.glob(".*.tmp"):
            if HALF_WRITTEN.fullmatch(path.name):
                path.unlink(missing_ok=True)
