"""Read JSON and JSON Lines alike, since each is often saved under the other's extension."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.questions.formats import limits
from cotdyn.questions.formats.table import FileKind, Row
from cotdyn.questions.literals import JSON_DECODER
from cotdyn.questions.names import normalise

_NOT_SPACE = re.compile(r"\S")
_KEYS_OF_A_QUESTION = {"question", "answer", "options", "choices"}


class _Value(NamedTuple):
    place: str
    content: object


def rows(text: str, path: Path, kind: FileKind) -> Iterator[Row]:
    values = _top_level_values(text, path)
    if len(values) == 1:
        items = _listed_rows(values[0].content)
        if items is not None:
            values = [_Value(f"row {number}", item) for number, item in enumerate(items, 1)]
    for place, content in values:
        if not isinstance(content, dict):
            raise CotdynError(
                f"{path}, {place}: a {kind.row_noun} must be an object, with a key for each column."
            )
        yield Row(place, content)


def _top_level_values(text: str, path: Path) -> list[_Value]:
    """Decode one value after another, and stop just past the limit on rows."""
    # One kind of line break makes lines easy to count. No JSON string holds a raw line break.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    values: list[_Value] = []
    line = 1
    start = 0
    end = 0
    while len(values) <= limits.MAX_ROWS:
        next_value = _NOT_SPACE.search(text, end)
        if not next_value:
            break
        line += text.count("\n", start, next_value.start())
        start = next_value.start()
        try:
            content, end = JSON_DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _syntax_error(error, path, line) from error
        except (ValueError, RecursionError) as error:
            raise CotdynError(
                f"{path}, in the value that starts on line {line}: {error}."
            ) from error
        values.append(_Value(f"line {line}", content))
    return values


def _syntax_error(error: json.JSONDecodeError, path: Path, first_line: int) -> CotdynError:
    """`first_line` is the line on which the broken value starts."""
    problem = "not valid JSON"
    if 1 < first_line < error.lineno:
        problem += f" (in the value that starts on line {first_line})"
    # The decoder's message may lead up to a position: "Unterminated string starting at".
    detail = error.msg.removesuffix(" at").removesuffix(" starting")
    return CotdynError(f"{path}, line {error.lineno}, column {error.colno}: {problem}: {detail}.")


def _listed_rows(document: object) -> list[object] | None:
    """Return the rows of `[…]`, or of a wrapper such as `{"questions": […]}`.

    Return None if the document is itself one row.
    """
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return None
    if any(normalise(key) in _KEYS_OF_A_QUESTION for key in document):
        return None

    lists = [value for value in document.values() if _is_list_of_objects(value)]
    if len(lists) != 1:
        return None
    items = lists[0]
    if set(items[0]) == {"label", "text"}:  # These are one question's options.
        return None
    if "task_prefix" not in document:
        return items
    instructions = {"context": document["task_prefix"]}  # BIG-bench gives them once, for all rows.
    return [instructions | item if isinstance(item, dict) else item for item in items]


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)
