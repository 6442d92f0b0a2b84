"""Where the files of a run's tables, figures and report lie.

A product is known by a key: its name, such as "tables", or "released/tables" in that readout.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cotdyn.plumbing import file_digest
from cotdyn.report import BESIDE_THE_PAGE
from cotdyn.text.readout import Readout

# This starts the key of files that lie among a product's, such as a comparison's.
BESIDE = "beside "


class Places(NamedTuple):
    run_folder: Path
    figures_folder: Path
    readout: Readout

    def key(self, product: str) -> str:
        return product if self.readout == Readout.TEXT else f"{self.readout}/{product}"

    def product(self, key: str) -> str:
        return key.removeprefix(BESIDE).rpartition("/")[2]

    def is_of_this_readout(self, key: str) -> bool:
        return key == self.key(self.product(key))

    def folder(self, key: str) -> Path:
        subfolder, _, product = key.removeprefix(BESIDE).rpartition("/")
        if product == "figures":
            return self.figures_folder / subfolder
        if product == "tables":
            return self.run_folder / subfolder / "tables"
        return self.run_folder / subfolder

    def folders(self, key: str) -> list[Path]:
        """Return every folder that a product may write to, the innermost first."""
        return [self.folder(key) / BESIDE_THE_PAGE, self.folder(key)]

    def file(self, key: str, name: str) -> Path:
        """Return the path of a file. A stored name cannot lead out of the product's folders."""
        inner = BESIDE_THE_PAGE if marked_by_size(Path(name)) else ""
        return self.folder(key) / inner / Path(name).name

    def remove_if_empty(self, key: str) -> None:
        for folder in self.folders(key):
            with suppress(OSError):
                folder.rmdir()


def marked_by_size(path: Path) -> bool:
    """Return whether a file holds traces of a large report, which would take too long to hash."""
    return path.parent.name == BESIDE_THE_PAGE


def mark_of(path: Path) -> str:
    """Return a text that shows whether a built file is still as it was."""
    return str(path.stat().st_size) if marked_by_size(path) else file_digest(path)
