"""A model's response, read into its chain of thought, the ends of its steps, and its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cotdyn.text.answers import last_statement
from cotdyn.text.closing import closing_start
from cotdyn.text.steps import step_ends


@dataclass(frozen=True)
class Response:
    """`cot` is exactly `text[cot_start : cot_start + len(cot)]`, and `step_ends` are offsets into it."""

    cot: str
    step_ends: list[int]
    answer: str | None
    cot_start: int


def parse_response(
    text: str,
    labels: Sequence[str],
    thinking: bool = False,
    *,
    delimiters: tuple[str, str] = ("<think>", "</think>"),
    steps: str = "paragraph",
    finished: bool | None = None,
) -> Response:
    """In linear time. `steps` is "paragraph", "line" or "sentence"; docs/responses.md has the rules.

    `finished` says, where that is known, whether the model ended the text itself or was cut off.
    """
    if thinking:
        opening, closing = delimiters
        start = _thinking_start(text, opening)
        cot, after = _split_at_close(text[start:], closing)
        statement = last_statement(_outside_thinking(after, opening, closing), labels, finished)
    else:
        start = 0
        statement = last_statement(text, labels, finished)
        cot = text[: closing_start(text, statement)] if statement else text
    cot = cot.rstrip()
    return Response(cot, step_ends(cot, steps), statement.label if statement else None, start)


def _split_at_close(text: str, closing: str) -> tuple[str, str]:
    """A mark between backticks or quotation marks is only spoken of."""
    for found in re.finditer(re.escape(closing), text):
        around = text[found.start() - 1 : found.start()] + text[found.end() : found.end() + 1]
        if around not in ("``", '""', "''", "“”"):
            return text[: found.start()], text[found.end() :]
    return text, ""


def _thinking_start(text: str, opening: str) -> int:
    visible = text.lstrip()
    if not opening or not visible.startswith(opening):
        return 0
    return len(text) - len(visible.removeprefix(opening).lstrip())


def _outside_thinking(after: str, opening: str, closing: str) -> str:
    """What follows the CoT, without think blocks that the model opened again, and without stray closing tags."""
    parts = after.split(closing)
    return "\n".join(part.partition(opening)[0] if opening else part for part in parts)
