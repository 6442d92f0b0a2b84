"""Where the steps of a chain of thought end."""

import re
from collections.abc import Iterator

from cotdyn.errors import unknown

STEP_KINDS = ("paragraph", "line", "sentence")

# The look-behinds start each match once per run of spaces or stops, which keeps the scans linear.
_PARAGRAPH_END = re.compile(r"(?<=\S)[^\S\n]*+\n[^\S\n]*+\n")
_LINE_END = re.compile(r"(?<=\S)[^\S\n]*+\n")
_CLOSERS = r"""[)\]"'”’»」』）*_]*+"""
_STOP = re.compile(rf"(?<![.!?…])[.!?…]++{_CLOSERS}(?=\s)|[。！？｡।॥؟۔։።။។]++{_CLOSERS}")
_NOT_A_STOP = re.compile(
    r"(?:(?:^|\n|[.:] )[ \t>#*_-]*+(?:(?i:step|option) )?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})[*_]*+"
    r"|\b(?i:e\.g|i\.e|u\.s|vs|cf|mrs?|dr|prof|st|fig|eq|etc|approx|et al))\Z"
)
_LOOK_BACK = 24


def step_ends(cot: str, kind: str) -> list[int]:
    """Offsets just past each step's last visible character. `cot` has no trailing whitespace."""
    if kind not in STEP_KINDS:
        raise unknown("kind of step", kind, STEP_KINDS)
    ends = {
        match.start()
        for match in (_PARAGRAPH_END if kind == "paragraph" else _LINE_END).finditer(cot)
    }
    if kind == "sentence":
        ends.update(_sentence_ends(cot))
    return sorted(ends | {len(cot)}) if cot else []


def _sentence_ends(cot: str) -> Iterator[int]:
    for stop in _STOP.finditer(cot):
        at = stop.start()
        if cot[at] != "." or not _NOT_A_STOP.search(cot, max(0, at - _LOOK_BACK), at):
            yield stop.end()
