"""How a user wants figures to look. This loads no matplotlib, since a finished run ends at once."""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.plumbing import file_digest

# These settings of matplotlib's do not change a saved figure.
IRRELEVANT = ("backend", "backend_fallback", "interactive")


class Looks(NamedTuple):
    bare: bool = False
    style: str | None = None  # A matplotlib style's name or file.
    one_column: bool = False

    def key(self) -> list[object]:
        """Return a value that changes with the looks, even through a matplotlibrc or a notebook."""
        digests = [file_digest(path) for path in self._settings_files() if os.path.isfile(path)]
        return [*self, digests, repr(changed(since="rcParamsOrig"))]

    def _settings_files(self) -> list[Path]:
        """Return every path at which matplotlib may look for its settings, or for the style."""
        named = Path(os.environ.get("MATPLOTLIBRC", ""))  # This is a file or a folder.
        config_folders = [
            Path(os.environ.get("MPLCONFIGDIR", "")),
            Path(os.environ.get("XDG_CONFIG_HOME", Path.home() / ".config"), "matplotlib"),
            Path.home() / ".matplotlib",
        ]
        return [
            Path(self.style or ""),
            named,
            *[folder / "matplotlibrc" for folder in (Path(), named, *config_folders)],
            *[folder / "stylelib" / f"{self.style}.mplstyle" for folder in config_folders],
        ]


def changed(since: str = "rcParamsDefault") -> dict[str, Any]:
    """Return this process's matplotlib settings that differ from the defaults.

    With "rcParamsOrig", return those that differ from the ones that it started with.
    """
    matplotlib = sys.modules.get("matplotlib")
    if matplotlib is None:
        return {}
    now = matplotlib.rcParams
    earlier = getattr(matplotlib, since)
    return {
        name: now[name] for name in now if name not in IRRELEVANT and now[name] != earlier[name]
    }
