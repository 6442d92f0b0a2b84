"""Read JSON and JSON Lines alike, since each is often saved under the other's extension."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.questions.formats.json_stream import JsonStream
from cotdyn.questions.formats.table import FileKind, Row
from cotdyn.questions.names import normalise

_KEYS_OF_A_QUESTION = {"question", "answer", "options", "choices"}


def rows(path: Path, kind: FileKind) -> Iterator[Row]:
    # Every kind of line break is read as "\n". No JSON string holds a raw one.
    with path.open(encoding="utf-8-sig") as file:
        for place, content, around in _values(JsonStream(file, path)):
            if not isinstance(content, dict):
                raise CotdynError(
                    f"{path}, {place}: a {kind.row_noun} must be an object, "
                    "with a key for each column."
                )
            yield Row(place, content, around)


def _values(stream: JsonStream) -> Iterator[tuple[str, object, dict[str, object]]]:
    """Yield the place and the value of each row, with what stands around its list."""
    if stream.peek() == "[":
        for number, item in enumerate(stream.items(), 1):
            yield f"row {number}", item, {}
    is_first = True
    while stream.peek():
        place = f"line {stream.line}"
        value = stream.value()
        if is_first and not stream.peek():
            yield from _in_document(place, value)
        else:
            yield place, value, {}
        is_first = False


def _in_document(place: str, document: Any) -> Iterator[tuple[str, object, dict[str, object]]]:
    """Yield the rows of a wrapper such as `{"questions": […]}`, or else the document itself."""
    key = _key_of_rows(document)
    if key is None:
        yield place, document, {}
        return
    items = document.pop(key)
    for index, item in enumerate(items):
        items[index] = None  # The reader may keep less of a row than the file has.
        if "task_prefix" in document and isinstance(item, dict):
            # BIG-bench gives its instructions once, for all rows.
            item = {"context": document["task_prefix"]} | item
        yield f"row {index + 1}", item, document


def _key_of_rows(document: object) -> str | None:
    """Return the one key under which a document lists its rows. It may be one row itself."""
    if not isinstance(document, dict):
        return None
    if any(normalise(key) in _KEYS_OF_A_QUESTION for key in document):
        return None
    keys = [key for key, value in document.items() if _is_list_of_objects(value)]
    if len(keys) != 1:
        return None
    first_item = document[keys[0]][0]
    is_option = set(first_item) == {"label", "text"}
    is_message = {"role", "content"} <= set(first_item)
    return None if is_option or is_message else keys[0]


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)
