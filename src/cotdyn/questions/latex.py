"""Take the LaTeX and Markdown off an open answer."""

import re

BOX = re.compile(r"\\(?:boxed|fbox)\s?\{")

_PAIRS = (
    ("**", "**"),
    ("__", "__"),
    ("*", "*"),
    ("`", "`"),
    ("$$", "$$"),
    ("$", "$"),
    ("\\(", "\\)"),
    ("\\[", "\\]"),
)
_WRAPPING_COMMAND = re.compile(r"\\(?:boxed|fbox|text(?:bf)?|math(?:bf|rm))\s?\{")
_BRACE = re.compile(r"\\.|[{}]", re.S)


def closing_brace(text: str, start: int, end: int) -> int | None:
    """Return where the brace that is open at `start` closes, if it does so before `end`."""
    depth = 1
    for match in _BRACE.finditer(text, start, end):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 0:
            return match.start()
    return None


def last_box(text: str) -> str | None:
    """Return what the text's last box holds."""
    boxes = list(BOX.finditer(text))
    if not boxes:
        return None
    start = boxes[-1].end()
    end = closing_brace(text, start, len(text))
    return None if end is None else text[start:end]


def unwrapped(text: str) -> str:
    """Remove all that encloses the whole text: emphasis, the marks of a formula, and boxes."""
    while True:
        text = text.strip().removesuffix(".")
        inner = _inside(text)
        if inner is None:
            return text
        text = inner


def _inside(text: str) -> str | None:
    for opening, closing in _PAIRS:
        inner = text[len(opening) : -len(closing)]
        is_enclosed = text.startswith(opening) and text.endswith(closing)
        if is_enclosed and inner and closing not in inner.replace("\\$", ""):
            return inner
    command = _WRAPPING_COMMAND.match(text)
    if command and closing_brace(text, command.end(), len(text)) == len(text) - 1:
        return text[command.end() : -1]
    return None
