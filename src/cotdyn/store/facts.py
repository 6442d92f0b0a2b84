"""Small JSON facts that are slow to work out or need the network, such as a pinned revision."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest, write_atomic


class Facts:
    """A new fact stays in memory until `save`, so that asking a question writes nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: dict[str, Any] = {}

    def file(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    def known(self, key: str) -> Any:
        """Return the fact under this key, or None if there is none."""
        if key in self._unsaved:
            return self._unsaved[key]
        try:
            return json.loads(self.file(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def count(self, fact: Any) -> int:
        """Return the number of keys under which this fact is stored."""
        return sum(self.known(path.stem) == fact for path in self._folder.glob("*.json"))

    def recall(self, key: str, work_out: Callable[[], Any]) -> Any:
        """Return the fact under this key, and work it out first if there is none."""
        if key not in self._unsaved:
            with suppress(FileNotFoundError, ValueError):
                return json.loads(self.file(key).read_bytes())
            self._unsaved[key] = work_out()
        return self._unsaved[key]

    def refresh(self, key: str, work_out: Callable[[], Any]) -> Any:
        """Work the fact out again. The stored one is used only if that fails."""
        stored = self.known(key)
        try:
            fresh = work_out()
        except CotdynError:
            if stored is None:
                raise
            return stored
        if fresh != stored:
            self._unsaved[key] = fresh
        return fresh

    def save(self) -> None:
        for key in list(self._unsaved):
            write_atomic(self.file(key), json.dumps(self._unsaved.pop(key)))

    def mark(self, subject: str, text: str) -> None:
        """Add a text to a set. Each text has its own file, so that jobs can add at once."""
        write_atomic(self._folder / subject / f"{digest(text)}.json", json.dumps(text))

    def marks(self, subject: str) -> list[str]:
        paths = (self._folder / subject).glob("*.json")
        return sorted(json.loads(path.read_bytes()) for path in paths)

    def forget(self, subject: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder / subject)
