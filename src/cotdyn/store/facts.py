"""Small JSON facts that are slow to work out, or need the network: a weights digest, a pinned revision."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest, write_atomic


class Facts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new: dict[str, Any] = {}

    def file(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    def known(self, key: str) -> Any:
        """None where there is no such fact."""
        with suppress(FileNotFoundError, ValueError):
            return self._new[key] if key in self._new else json.loads(self.file(key).read_bytes())
        return None

    def count(self, fact: Any) -> int:
        """Under how many keys it is stored."""
        return sum(self.known(path.stem) == fact for path in self._folder.glob("*.json"))

    def recall(self, key: str, work_out: Callable[[], Any]) -> Any:
        if key not in self._new:
            with suppress(FileNotFoundError, ValueError):
                return json.loads(self.file(key).read_bytes())
            self._new[key] = work_out()
        return self._new[key]

    def refresh(self, key: str, work_out: Callable[[], Any]) -> Any:
        """Works it out again. The stored fact serves only where that fails."""
        try:
            found = work_out()
        except CotdynError:
            if self.known(key) is None:
                raise
            return self.recall(key, work_out)
        if self.recall(key, lambda: found) != found:
            self._new[key] = found
        return found

    def save(self) -> None:
        """Stores what `recall` had to work out."""
        for key in list(self._new):
            write_atomic(self.file(key), json.dumps(self._new.pop(key)))

    def mark(self, subject: str, text: str) -> None:
        """Adds to a set of texts. Each has its own file, so that jobs can add at the same time."""
        write_atomic(self._folder / subject / f"{digest(text)}.json", json.dumps(text))

    def marks(self, subject: str) -> list[str]:
        return sorted(
            json.loads(path.read_bytes()) for path in (self._folder / subject).glob("*.json")
        )

    def forget(self, subject: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder / subject)
