"""How a user wants figures to look. It loads no matplotlib, since a finished run must end at once."""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.plumbing import file_digest

NOT_LOOKS = ("backend", "backend_fallback", "interactive")


class Looks(NamedTuple):
    bare: bool = False
    style: str | None = None  # a matplotlib style's name or file

    def key(self) -> list[object]:
        """Changes with anything that could change the looks: a matplotlibrc too, or a style that a notebook has set."""
        home, named = Path.home(), Path(os.environ.get("MATPLOTLIBRC", ""))
        settings = Path(os.environ.get("XDG_CONFIG_HOME", home / ".config"), "matplotlib")
        folders = [
            Path(),
            named,
            Path(os.environ.get("MPLCONFIGDIR", "")),
            settings,
            home / ".matplotlib",
        ]
        files = [Path(self.style or ""), named, *(folder / "matplotlibrc" for folder in folders)]
        files += [folder / "stylelib" / f"{self.style}.mplstyle" for folder in folders[2:]]
        return [
            *self,
            [file_digest(path) for path in files if os.path.isfile(path)],
            repr(changed("rcParamsOrig")),
        ]


def changed(since: str = "rcParamsDefault") -> dict[str, Any]:
    """The matplotlib settings of this process that differ from the defaults, or from those that it started with."""
    if not (loaded := sys.modules.get("matplotlib")):
        return {}
    now, then = loaded.rcParams, getattr(loaded, since)
    return {name: now[name] for name in now if name not in NOT_LOOKS and now[name] != then[name]}
