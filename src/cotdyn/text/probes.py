"""Build the probes, the texts whose next token is read, as the paper's text describes them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cotdyn.text.reasoning import THINK, Reasoning

_ENDS_IN_OPENING_MARK = re.compile(
    r"""
    (?: [\s(\[{<>（【「：“‘]         # white space, a bracket or a tag
      | (?:^|[\s(\[{])[*_`$"']+     # a quote or emphasis that opens: `Answer: **`, not `Answer:**`
      | :["'`$]                     # a quote straight after a colon
    )\Z
    """,
    re.VERBOSE,
)


class Cut(NamedTuple):
    """Where one probe leaves the text, and what it adds there."""

    end: int
    suffix: str


class Probes(NamedTuple):
    """A trace's probes. Probe i is `text[:end] + suffix` for the i-th cut. Ends never decrease."""

    text: str
    cuts: list[Cut]
    touches_label: bool = False  # whether a label follows a suffix at once, and not after a space

    def texts(self) -> list[str]:
        return [self.text[: cut.end] + cut.suffix for cut in self.cuts]


def touches_label(suffix: str) -> bool:
    """Tell whether a label would follow this suffix at once, and not after a space."""
    return bool(_ENDS_IN_OPENING_MARK.search(suffix))


def default_suffix(thinking: bool, reasoning: Reasoning = THINK) -> str:
    return f"{reasoning.end}Answer:" if thinking else "\n\nAnswer:"


def text_probes(
    prefix: str, cot: str, step_ends: Sequence[int], thinking: bool, suffix: str
) -> Probes:
    """Return one probe before the CoT, and one after each step."""
    # With no CoT, a response that does not think starts at "Answer:", and not at a blank line.
    first_suffix = suffix if thinking else suffix.lstrip()
    cuts = [Cut(len(prefix), first_suffix)]
    cuts += [Cut(len(prefix) + end, suffix) for end in step_ends]
    return Probes(prefix + cot, cuts, touches_label(suffix))
