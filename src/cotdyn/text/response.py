"""Read a model's response into its chain of thought, the ends of its steps, and its answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cotdyn.text.answers import last_statement
from cotdyn.text.closing import closing_start
from cotdyn.text.labels import Statement
from cotdyn.text.language import ENGLISH, Language, Translation, translate
from cotdyn.text.steps import step_ends

_QUOTATION_PAIRS = ("``", '""', "''", "“”")
# A model may leave these in its reply, as in "C<|im_end|>" or "<|begin_of_box|>C<|end_of_box|>".
_SPECIAL_TOKEN = re.compile(r"<[|｜][\w▁]{1,40}[|｜]>")


@dataclass(frozen=True)
class Response:
    """A response's parts.

    `cot` is exactly `text[cot_start : cot_start + len(cot)]`, and `step_ends` are offsets into it.
    """

    cot: str
    step_ends: list[int]
    answer: str | None
    cot_start: int
    # An open answer as the model spelled it.
    written: str | None = None
    # Whether an open answer was stated, but is too large or too slow to compare.
    refused: bool = False


def parse_response(
    text: str,
    labels: Sequence[str],
    thinking: bool = False,
    *,
    delimiters: tuple[str, str] = ("<think>", "</think>"),
    steps: str = "paragraph",
    finished: bool | None = None,
    language: Language = ENGLISH,
) -> Response:
    """Read a response to a question with options, in linear time. docs/responses.md has the rules.

    `steps` is "paragraph", "line" or "sentence". `finished` says, where that is known, whether the
    model ended the text itself or was cut off.
    """
    is_yes_no = tuple(labels) in (ENGLISH.yes_no, language.yes_no)
    in_english = ENGLISH.yes_no if is_yes_no else labels
    response = split_response(
        text,
        partial(translate, language=language, yes_no=is_yes_no, joiners=True),
        partial(last_statement, labels=in_english, finished=finished),
        marks=delimiters if thinking else None,
        steps=steps,
    )
    if response.answer is None:
        return response
    return replace(response, answer=labels[in_english.index(response.answer)])


def split_response(
    text: str,
    in_english: Callable[[str], Translation],
    find_statement: Callable[[str], Statement | None],
    *,
    marks: tuple[str, str] | None,
    steps: str,
) -> Response:
    """Read a response of any type of answer. `marks` are those around any thinking."""
    if marks:
        opening, closing = marks
        cot_start = _thinking_start(text, opening)
        cot, reply = _split_at_closing_mark(text[cot_start:], closing)
        reply = _without_thinking(reply, opening, closing)
        statement = find_statement(in_english(_without_special_tokens(reply)).text)
    else:
        cot_start = 0
        cot = text
        translation = in_english(_without_special_tokens(text))
        statement = find_statement(translation.text)
        if statement:
            cot = text[: translation.original_offset(closing_start(translation.text, statement))]
    cot = cot.rstrip()
    return Response(
        cot=cot,
        step_ends=step_ends(cot, steps),
        answer=statement.label if statement else None,
        cot_start=cot_start,
        written=statement.written if statement else None,
    )


def _without_special_tokens(text: str) -> str:
    """Put spaces in their place, so that offsets stay right."""
    return _SPECIAL_TOKEN.sub(lambda token: " " * len(token[0]), text)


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
