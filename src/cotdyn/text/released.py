"""Build the probes as the authors' released script does: it splits the raw response, untrimmed.

Throughout, `close` is the mark that ends the thinking. It is empty for a model that does not think.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from cotdyn.text.probes import Cut, Probes

MAX_STEPS = 20
ANSWER = "Answer:"
_BLANK_LINE = "\n\n"


def _cot(response: str, close: str) -> str:
    if close:
        return response.partition(close)[0]
    # Only an "Answer:" on the very last line ends the CoT. If anything follows that line, even a
    # line break, the whole response is the CoT.
    last_line_start = response.rfind("\n") + 1
    answer_start = response.find(ANSWER, last_line_start)
    return response[:answer_start] if answer_start >= 0 else response


def _paragraphs(response: str, close: str) -> list[str]:
    paragraphs = _cot(response, close).split(_BLANK_LINE)
    if not paragraphs[-1].strip():
        paragraphs.pop()
    return paragraphs


def merged(parts: list[str]) -> list[str]:
    """Join neighbours in groups of equal size, so that at most `MAX_STEPS` are left."""
    size = max(1, math.ceil(len(parts) / MAX_STEPS))
    return ["".join(parts[start : start + size]) for start in range(0, len(parts), size)]


def steps(response: str, close: str) -> list[str]:
    """Return the text that each probe after the first adds."""
    return merged([paragraph + _BLANK_LINE for paragraph in _paragraphs(response, close)])


def probes(prompt: str, response: str, close: str) -> Probes:
    """Return the script's probes.

    Only the first asks for an answer, and it lacks any `<think>` that the model wrote itself.
    """
    text = prompt
    cuts = [Cut(len(text), close + ANSWER)]
    for step in steps(response, close):
        text += step
        cuts.append(Cut(len(text), close))
    return Probes(text, cuts)


def same_as_trimmed(response: str, close: str, cot_start: int, step_ends: Sequence[int]) -> bool:
    """Tell whether probes made from the trimmed CoT's steps have the same texts as the script's."""
    ends = [cot_start + end for end in step_ends]
    trimmed_steps = []
    for start, end in pairwise([0, *ends]):
        step = response[start:end]
        trimmed_steps.append(step.removeprefix(_BLANK_LINE) if start > 0 else step)
    if trimmed_steps != _paragraphs(response, close):
        return False
    return not any(step[0].isspace() for step in trimmed_steps)
