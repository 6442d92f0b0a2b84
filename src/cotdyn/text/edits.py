"""A CoT with steps taken out, replaced or cut off, and a question with its options rotated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cotdyn.questions import Question

DOT = " ."  # one token, alone and repeated, in every vocabulary that splits at spaces
# Up to a line's end only: a space belongs to the token of the word after it.
_BREAK = re.compile(r"\s*\n")


def rotated(question: Question, by: int) -> Question:
    """Label j then shows the option that was at (j + by) mod n."""
    gold = question.labels[question.labels.index(question.gold) - by]
    return replace(question, options=question.options[by:] + question.options[:by], gold=gold)


def without(steps: Sequence[str], number: int) -> str:
    """Steps count from 1, and each begins with the white space before it."""
    rest = "".join([*steps[: number - 1], *steps[number:]])
    return rest.lstrip() if number == 1 else rest


def up_to(head: str, steps: Sequence[str], rest: str, number: int, new: Mapping[int, str]) -> str:
    """The response `head + steps + rest` to the end of a step, with `new` words for some, and the break after it."""
    kept = [
        step.removesuffix(step.lstrip()) + new[i] if i in new else step
        for i, step in enumerate(steps, 1)
    ][:number]
    gap = _BREAK.match([*steps, rest][number]) if number else None
    return head + "".join(kept) + (gap[0] if gap else "")


def defused(text: str, tokens: Sequence[str]) -> str:
    """With a space in each control token, so that it stays text."""
    for token in tokens:
        text = text.replace(token, f"{token[0]} {token[1:]}")
    return text
