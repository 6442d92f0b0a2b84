"""Turn a file's rows, whatever their layout, into one flat row for each trace."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.outside import chats, layouts
from cotdyn.outside.cells import Utf8, is_message_or_part
from cotdyn.outside.columns import ColumnNames
from cotdyn.questions.cells import Unreadable
from cotdyn.questions.formats.table import Row

Cells = dict[str, object]

_LONG_TEXT = 200  # characters
_NOT_KEPT = Unreadable("must be one piece of text.")


def flat_rows(rows: Iterable[Row], path: Path, names: ColumnNames) -> Iterator[Row]:
    layout = None
    for number, row in enumerate(rows):
        if number == 0:
            layout = layouts.recognise(row, path)
        try:
            cells = layout.cells(row) if layout else _with_conversation(row, names)
            if cells is None:
                continue
            cells = names.with_mapped(cells, row)
            # A list that nobody has called several traces may be the paragraphs of one.
            may_split = layout is not None or "response" in names.mapping
            traces = list(_split(row.place, cells, names)) if may_split else [(row.place, cells)]
        except ValueError as error:
            raise CotdynError(f"{path}, {row.place}: {error}") from error
        for place, own in traces:
            yield Row(place, _compact(own, names))


def _with_conversation(row: Row, names: ColumnNames) -> Cells:
    """Take from the row's `messages` the prompt and the reply, unless it has those apart."""
    cells = dict(row.cells)
    messages = cells.get("messages")
    if not chats.is_chat(messages):
        return cells
    present = {names.role_of(key) for key in cells} | set(names.mapping)
    if "response" in present and not present.isdisjoint(["prompt", "question"]):
        return cells
    del cells["messages"]
    found = chats.conversation_cells(messages)
    return cells | {ours: value for ours, value in found.items() if ours not in present}


def _split(place: str, cells: Cells, names: ColumnNames) -> Iterator[tuple[str, Cells]]:
    """Yield a trace for each item of a list of responses, with its item of every parallel list."""
    roles = {key: names.role_of(key) for key in cells}
    responses = next((cells[key] for key in cells if roles[key] == "response"), None)
    if not isinstance(responses, list) or chats.is_parts(responses):
        yield place, cells
        return
    if not responses:
        raise ValueError("the list of responses is empty. Fill it in, or remove the row.")

    lists = {key: value for key, value in cells.items() if isinstance(value, list)}
    questions_differ = any(
        roles[key] == "question" and not _is_one_value(lists[key], "question") for key in lists
    )
    parallel = {}
    for key, items in lists.items():
        is_as_long = len(items) == len(responses)
        has_options_of_each = roles[key] == "options" and questions_differ and is_as_long
        if _is_one_value(items, roles[key]) and not has_options_of_each:
            continue
        if is_as_long:
            parallel[key] = items
        elif roles[key]:
            raise ValueError(
                f"there are {len(responses)} responses, but '{key[:60]}' gives {len(items)} items. "
                "Map it to one value, or to one for each response."
            )
    for index in range(len(responses)):
        own = cells | {key: items[index] for key, items in parallel.items()}
        own_place = place if len(responses) == 1 else f"{place}, item {index + 1}"
        yield from _split(own_place, own, names)


def _is_one_value(items: list[object], role: str | None) -> bool:
    """Tell whether a list is one trace's options, prompt or gold, and so holds for every trace."""
    if role == "options":
        return not any(isinstance(item, list) or _holds_all_options(item) for item in items)
    if role in ("prompt", "question"):
        return all(map(is_message_or_part, items))
    return role == "answer" and len(items) == 1


def _holds_all_options(item: object) -> bool:
    return isinstance(item, Mapping) and not isinstance(item.get("text"), str)


def _compact(cells: Cells, names: ColumnNames) -> Cells:
    """Keep long texts as bytes, and drop the nested values that nothing reads, such as logprobs."""
    compact: Cells = {}
    for key, value in cells.items():
        role = names.role_of(key)
        is_long = isinstance(value, str) and len(value) > _LONG_TEXT
        if is_long and role not in ("options", "answer"):
            value = Utf8(str(value))
        elif role is None and isinstance(value, list | dict) and len(str(value)) > _LONG_TEXT:
            value = _NOT_KEPT
        compact[key] = value
    return compact
