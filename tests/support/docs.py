"""The docs' pages, and the examples in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "REPRODUCE.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert found
    return found


def commands(page, program="cotdyn"):
    """The arguments of each line that runs the program."""
    text = (ROOT / page).read_text()
    code = "".join(blocks(page, "sh")) if "```sh" in text else ""
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()]
    return [words[1:] for words in lines if words[:1] == [program]]
