"""Find where the steps of a chain of thought end."""

import re
from collections.abc import Iterator

from cotdyn.errors import unknown

STEP_KINDS = ("paragraph", "line", "sentence")

# The look-behinds start each match once per run of spaces or stops, which keeps the scans linear.
_PARAGRAPH_END = re.compile(r"(?<=\S)[^\S\n]*+\n[^\S\n]*+\n")
_LINE_END = re.compile(r"(?<=\S)[^\S\n]*+\n")
_CLOSING_MARKS = r"""[)\]"'”’»」』）*_]*+"""
_LATIN_STOP = rf"(?<![.!?…])[.!?…]++{_CLOSING_MARKS}(?=\s)"
_OTHER_SCRIPTS_STOP = rf"[。！？｡।॥؟۔։።။។]++{_CLOSING_MARKS}"  # These need no space after them.
_STOP = re.compile(f"{_LATIN_STOP}|{_OTHER_SCRIPTS_STOP}")

# A full stop after one of these ends no sentence.
_ITEM_NUMBER = (  # "1", "Step 2", "b" or "iv", at the start of a line or a sentence
    r"(?:^|\n|[.:] )[ \t>#*_-]*+(?:(?i:step|option) )?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})[*_]*+"
)
_ABBREVIATION = r"\b(?i:e\.g|i\.e|u\.s|vs|cf|mrs?|dr|prof|st|fig|eq|etc|approx|et al)"
_ENDS_IN_NUMBER_OR_ABBREVIATION = re.compile(rf"(?:{_ITEM_NUMBER}|{_ABBREVIATION})\Z")
_LOOK_BACK = 24  # how many characters before a full stop are searched for those

# This is a line that starts as "2.", "2)" or "Step 2:" does, directly below another line.
_NUMBERED_NEXT_LINE = re.compile(
    r"(?<=\S)[^\S\n]*+\n[ \t>#*_-]*+(?:(?i:step) \d{1,3}\b|\d{1,3}[.)][*_]*+\s)"
)


def step_ends(cot: str, kind: str) -> list[int]:
    """Return the offset just past each step's last visible character.

    `cot` must have no trailing white space.
    """
    if kind not in STEP_KINDS:
        raise unknown("kind of step", kind, STEP_KINDS)
    if not cot:
        return []
    separator = _PARAGRAPH_END if kind == "paragraph" else _LINE_END
    ends = {match.start() for match in separator.finditer(cot)}
    if kind == "sentence":
        ends.update(_sentence_ends(cot))
    ends.add(len(cot))
    return sorted(ends)


def merges_numbered_steps(cot: str, ends: list[int]) -> bool:
    """Return whether the steps hide at least two numbered lines, and one for each step."""
    boundaries = set(ends)
    hidden = sum(line.start() not in boundaries for line in _NUMBERED_NEXT_LINE.finditer(cot))
    return hidden >= max(2, len(ends))


def _sentence_ends(cot: str) -> Iterator[int]:
    for stop in _STOP.finditer(cot):
        at = stop.start()
        search_start = max(0, at - _LOOK_BACK)
        if cot[at] == "." and _ENDS_IN_NUMBER_OR_ABBREVIATION.search(cot, search_start, at):
            continue
        yield stop.end()
