"""Work for a model's own process, which must be able to import it."""

from pathlib import Path

from cotdyn.pipeline import loading


class Noting:
    """An engine that only notes its opening and closing in a file."""

    def __init__(self, path):
        self._path = path
        self._note("open")

    def close(self):
        self._note("close")

    def _note(self, event):
        with self._path.open("a") as file:
            file.write(f"{event} ")


def load(path):
    loading._loaded["model",] = Noting(path)


def note_library_path(path):
    """As it was when the process started, which is when the loader reads it."""
    entries = Path("/proc/self/environ").read_text().split("\0")
    path.write_text(dict(entry.partition("=")[::2] for entry in entries)["LD_LIBRARY_PATH"])
