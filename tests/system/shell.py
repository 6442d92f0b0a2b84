"""Running Make as a user would."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from cotdyn.config.options import Options

ROOT = Path(__file__).parents[2]
TWO_QUESTIONS = ("EXPERIMENT=smoke", "DATASETS=sample-choice", "LIMIT=2")
MAKE_VARIABLES = [
    *re.search(r"^VARIABLES := (.*?[^\\])$", (ROOT / "Makefile").read_text(), re.S | re.M)[1].split(),
    *(declaration.make_variable for declaration in Options.declarations().values()),
]


def environment(**changes: str | Path) -> dict[str, str]:
    """Ours, less what an enclosing `make test` was given."""
    dropped = {*MAKE_VARIABLES, "MAKEFLAGS", "MAKELEVEL", "MFLAGS"} - {"HF_HOME", "HF_HUB_OFFLINE", "TMPDIR"}
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {name: str(value) for name, value in changes.items()}


def run(*command: str | Path, check: bool = True, env: dict[str, str] | None = None, **options):
    done = subprocess.run(
        command, env=env or environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert not (check and done.returncode), f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
    return done


def copy_checkout(destination: Path) -> Path:
    """What a fresh clone would hold, with uncommitted changes."""
    destination.mkdir(parents=True)
    for name in ("containers", "data", "src"):
        shutil.copytree(ROOT / name, destination / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".dockerignore", ".gitignore", "LICENSE", "Makefile", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, destination)
    return destination
