"""Print the stack that computes an experiment: python -m cotdyn.config.stack FILE.toml [ENGINE]

Make asks this before anything is installed, so it may import only the standard library.
"""

import sys
from pathlib import Path

from cotdyn.engines import ENGINES, SERVED
from cotdyn.errors import CotdynError
from cotdyn.plumbing import read_toml


def stack(file: Path, engine: str = "") -> str:
    raw = read_toml(file)
    if engine == SERVED:
        return ENGINES[SERVED].stack
    named = [kind for name, kind in ENGINES.items() if name in (engine, raw.get("engine"))]
    if raw.get("gpu") is True or any(kind.stack == "gpu" for kind in named):
        return "gpu"
    return "cpu"


if __name__ == "__main__":
    try:
        print(stack(Path(sys.argv[1]), *sys.argv[2:]))
    except CotdynError as error:
        sys.exit(f"Error: {error}")
