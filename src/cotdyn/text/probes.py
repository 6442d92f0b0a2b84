"""Build the probes, the texts whose next token is read, as the paper's text describes them."""

from collections.abc import Sequence
from typing import NamedTuple

from cotdyn.text.language import ENGLISH, touches_label
from cotdyn.text.reasoning import THINK, Reasoning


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


def default_suffix(
    thinking: bool, reasoning: Reasoning = THINK, marker: str = ENGLISH.marker
) -> str:
    return reasoning.end + marker if thinking else f"\n\n{marker}"


def text_probes(
    prefix: str, cot: str, step_ends: Sequence[int], thinking: bool, suffix: str
) -> Probes:
    """Return one probe before the CoT, and one after each step."""
    # With no CoT, a response that does not think starts at "Answer:", and not at a blank line.
    first_suffix = suffix if thinking else suffix.lstrip()
    cuts = [Cut(len(prefix), first_suffix)]
    cuts += [Cut(len(prefix) + end, suffix) for end in step_ends]
    return Probes(prefix + cot, cuts, touches_label(suffix))
