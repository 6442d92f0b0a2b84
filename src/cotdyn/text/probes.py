"""The texts whose next token is read, by the paper's text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cotdyn.text.reasoning import THINK, Reasoning

# White space, a bracket or a tag; or a quote or an emphasis that opens, as in `Answer: **` but not `**Answer:**`.
_TOUCHES_LABEL = re.compile(r"""(?:[\s(\[{<>（【「：“‘]|(?:^|[\s(\[{])[*_`$"']+|:["'`$])\Z""")


class Cut(NamedTuple):
    end: int
    suffix: str


class Probes(NamedTuple):
    """Probe i is `text[:end] + suffix` for the i-th of `cuts`. Ends never decrease."""

    text: str
    cuts: list[Cut]
    touches_label: bool = False  # whether a label follows a suffix at once, and not after a space

    def texts(self) -> list[str]:
        return [self.text[:end] + suffix for end, suffix in self.cuts]


def touches_label(suffix: str) -> bool:
    return bool(_TOUCHES_LABEL.search(suffix))


def default_suffix(thinking: bool, reasoning: Reasoning = THINK) -> str:
    return f"{reasoning.end}Answer:" if thinking else "\n\nAnswer:"


def text_probes(
    prefix: str, cot: str, step_ends: Sequence[int], thinking: bool, suffix: str
) -> Probes:
    # With no CoT before it, a response that does not think starts at "Answer:", not at a blank line.
    first = suffix if thinking else suffix.lstrip()
    cuts = [Cut(len(prefix), first), *(Cut(len(prefix) + end, suffix) for end in step_ends)]
    return Probes(prefix + cot, cuts, touches_label(suffix))
