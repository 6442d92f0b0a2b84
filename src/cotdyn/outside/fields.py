"""List the fields of a file's rows, each under the JMESPath expression that gives it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cotdyn.outside import chats
from cotdyn.questions.formats.table import Row

_MAX_DEPTH = 8
_MAX_ITEMS = 20  # Only the first items of a list are looked at.
_MAX_KEYS = 200


class _Place(NamedTuple):
    path: str
    key: str  # This is the last key of the path.
    meaning: str = ""  # This says what it holds, where its place in a conversation tells that.


@dataclass(frozen=True, eq=False)
class Field:
    path: str
    key: str
    words: str  # These tell what it may hold.
    values: list[object]

    @property
    def example(self) -> object:
        return self.values[0]

    @property
    def length(self) -> float:
        return sum(len(str(value)) for value in self.values) / len(self.values)

    @property
    def is_prose(self) -> bool:
        """Whether it holds sentences or messages, and not only labels, numbers or names."""
        if chats.is_chat(self.example) or chats.is_parts(self.example):
            return True
        return any(isinstance(value, str) and len(value.split()) > 1 for value in self.values)


def fields_of(rows: Sequence[Row]) -> list[Field]:
    values: dict[_Place, list[object]] = {}
    for row in rows:
        for place, value in _leaves({**row.around, **row.cells}, _Place("", ""), depth=0):
            if value not in (None, ""):
                values.setdefault(place, []).append(value)
    return [
        Field(place.path, place.key, place.meaning or place.path.lower(), own)
        for place, own in values.items()
    ]


def _leaves(value: object, place: _Place, depth: int) -> Iterator[tuple[_Place, object]]:
    if depth > _MAX_DEPTH:
        return
    if chats.is_chat(value):
        yield from _of_conversation(value, place)
    elif _are_options(value, place.key) or chats.is_parts(value):
        yield place, value
    elif isinstance(value, Mapping):
        for key in list(value)[:_MAX_KEYS]:
            name = key if key.isascii() and key.isidentifier() else _quoted(key)
            path = f"{place.path}.{name}" if place.path else name
            yield from _leaves(value[key], _Place(path, key), depth + 1)
    elif isinstance(value, list):
        for item in value[:_MAX_ITEMS]:
            yield from _leaves(item, _Place(f"{place.path}[*]", place.key), depth + 1)
    else:
        yield place, value


def _quoted(key: str) -> str:
    return json.dumps(key, ensure_ascii=False)


def _of_conversation(messages: list[object], place: _Place) -> Iterator[tuple[_Place, object]]:
    cells = chats.conversation_cells(messages)
    if "response" not in cells:
        yield place._replace(meaning=f"{place.path.lower()} prompt"), messages
        return
    yield _Place(f"{place.path}[:-1]", "prompt", f"{place.key} prompt"), cells["prompt"]
    for inner, value in _leaves(messages[-1], _Place(f"{place.path}[-1]", ""), _MAX_DEPTH - 1):
        meaning = "response" if inner.key == "content" else inner.key
        yield inner._replace(meaning=f"{place.key.replace('messages', '')} {meaning}"), value


def _are_options(value: object, key: str) -> bool:
    """A service's `choices` are its replies, and have messages where options have texts."""
    if not isinstance(value, list | Mapping) or not key.lower().endswith(("options", "choices")):
        return False
    if isinstance(value, Mapping):
        return "message" not in value and "finish_reason" not in value
    return not any(isinstance(item, list | Mapping) and "label" not in item for item in value)
