"""The probes of the authors' released script, which splits the raw response and trims nothing."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from cotdyn.text.probes import Cut, Probes

MAX_STEPS = 20
ANSWER = "Answer:"


def pieces(response: str, close: str) -> list[str]:
    """`close` ends the thinking, and is empty for a model that does not think."""
    if close:
        text = response.partition(close)[0]
    else:
        # The last line is dropped from its first "Answer:" on. With anything after that line, nothing is.
        at = response.find(ANSWER, response.rfind("\n") + 1)
        text = response[:at] if at >= 0 else response
    parts = text.split("\n\n")
    return parts if parts[-1].strip() else parts[:-1]


def merged(parts: list[str]) -> list[str]:
    size = max(1, math.ceil(len(parts) / MAX_STEPS))
    return ["".join(parts[start : start + size]) for start in range(0, len(parts), size)]


def steps(response: str, close: str) -> list[str]:
    """The text that each probe after the first adds."""
    return merged([f"{part}\n\n" for part in pieces(response, close)])


def probes(prompt: str, response: str, close: str) -> Probes:
    """Only probe 0 asks for an answer, and it lacks a `<think>` that the model wrote itself."""
    added = steps(response, close)
    first, *ends = accumulate(map(len, added), initial=len(prompt))
    return Probes(
        prompt + "".join(added), [Cut(first, close + ANSWER), *(Cut(end, close) for end in ends)]
    )


def same_as_trimmed(response: str, close: str, cot_start: int, step_ends: Sequence[int]) -> bool:
    """Whether probes made from the trimmed CoT and its steps have the texts of the script's."""
    ends = [cot_start + end for end in step_ends]
    trimmed = [
        response[start:end].removeprefix("\n\n" if start else "")
        for start, end in pairwise([0, *ends])
    ]
    return trimmed == pieces(response, close) and not any(step[0].isspace() for step in trimmed)
