"""Cut a CoT off after a step, with other words for some steps, so that a model can go on from it.

Steps count from 1, and each begins with the white space that precedes it.
"""

import re
from collections.abc import Mapping, Sequence

# It stops at a line's end, because a space belongs to the token of the word after it.
_LINE_BREAKS = re.compile(r"\s*\n")


def up_to(head: str, steps: Sequence[str], rest: str, number: int, new: Mapping[int, str]) -> str:
    """Cut the response `head + steps + rest` after step `number` and the line breaks that follow.

    `new` gives other words for some of the steps, by their numbers.
    """
    if number == 0:
        return head
    parts = [head]
    for step_number, step in enumerate(steps[:number], start=1):
        if step_number in new:
            white_space = step.removesuffix(step.lstrip())
            parts.append(white_space + new[step_number])
        else:
            parts.append(step)

    following = [*steps, rest][number]
    line_breaks = _LINE_BREAKS.match(following)
    if line_breaks:
        parts.append(line_breaks[0])
    return "".join(parts)


def break_control_tokens(text: str, tokens: Sequence[str]) -> str:
    """Put a space into each of these control tokens, so that a tokenizer reads it as plain text."""
    for token in tokens:
        text = text.replace(token, f"{token[0]} {token[1:]}")
    return text
