"""The files that cotdyn has written for a run. Only these are ever deleted, and only while they are as written."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cotdyn.plumbing import WriteError, file_digest, write_atomic

NAME = "written.jsonl"
HALF_WRITTEN = re.compile(r"\.[0-9a-f]{32}\.tmp")  # what `write_atomic` leaves if it is killed


class Ledger:
    """A file is noted before it is written, so that it is found after a kill."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self.digests: dict[tuple[str, str], set[str]] = defaultdict(
            set
        )  # by the place's key and the file's name
        for line in self._path.read_bytes().splitlines() if self._path.is_file() else ():
            with suppress(ValueError, TypeError):  # a kill may have cut a line short
                key, name, content = json.loads(line)
                self.digests[key, name].add(content)

    def write(self, key: str, name: str, path: Path, data: bytes) -> None:
        content = hashlib.sha256(data).hexdigest()
        if content not in self.digests[key, name]:
            self._note([key, name, content])
            self.digests[key, name].add(content)
        write_atomic(path, data)

    def remove(self, key: str, name: str, path: Path) -> bool:
        """Whether the file was there as written, and is gone now."""
        is_ours = path.is_file() and file_digest(path) in self.digests.get((key, name), ())
        if is_ours:
            path.unlink()
        return is_ours

    def _note(self, entry: list[str]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(f"\n{json.dumps(entry)}")
        except OSError as error:
            raise WriteError.of(self._path, error) from None


def remove_half_written(folders: Collection[Path]) -> None:
    for folder in folders:
        for path in folder.glob(".*.tmp"):
            if HALF_WRITTEN.fullmatch(path.name):
                path.unlink(missing_ok=True)
