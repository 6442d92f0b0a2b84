"""Read a model's response into its chain of thought, the ends of its steps, and its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cotdyn.text.answers import last_statement
from cotdyn.text.closing import closing_start
from cotdyn.text.steps import step_ends

_QUOTATION_PAIRS = ("``", '""', "''", "“”")


@dataclass(frozen=True)
class Response:
    """A response's parts.

    `cot` is exactly `text[cot_start : cot_start + len(cot)]`, and `step_ends` are offsets into it.
    """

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
    """Read a response, in time linear in its length. docs/responses.md has the rules.

    `steps` is "paragraph", "line" or "sentence". `finished` says, where that is known, whether the
    model ended the text itself or was cut off.
    """
    if thinking:
        opening, closing = delimiters
        cot_start = _thinking_start(text, opening)
        cot, reply = _split_at_closing_mark(text[cot_start:], closing)
        statement = last_statement(_without_thinking(reply, opening, closing), labels, finished)
    else:
        cot_start = 0
        statement = last_statement(text, labels, finished)
        cot = text[: closing_start(text, statement)] if statement else text

    cot = cot.rstrip()
    return Response(
        cot=cot,
        step_ends=step_ends(cot, steps),
        answer=statement.label if statement else None,
        cot_start=cot_start,
    )


def _thinking_start(text: str, opening: str) -> int:
    """Return the offset after the opening mark and its white space, or 0 if there is no mark."""
    stripped = text.lstrip()
    if not opening or not stripped.startswith(opening):
        return 0
    thinking = stripped.removeprefix(opening).lstrip()
    return len(text) - len(thinking)


def _split_at_closing_mark(text: str, closing: str) -> tuple[str, str]:
    """Return the CoT and the reply. A mark in backticks or quotation marks is only spoken of."""
    for mark in re.finditer(re.escape(closing), text):
        start, end = mark.span()
        neighbours = text[start - 1 : start] + text[end : end + 1]
        if neighbours not in _QUOTATION_PAIRS:
            return text[:start], text[end:]
    return text, ""


def _without_thinking(reply: str, opening: str, closing: str) -> str:
    """Remove the think blocks that the model opened again, and any stray closing marks."""
    parts = reply.split(closing)
    if opening:
        parts = [part.partition(opening)[0] for part in parts]
    return "\n".join(parts)
