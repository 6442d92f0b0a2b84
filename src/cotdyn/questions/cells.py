"""One cell of a user's row, read as text or as a list of options. Errors are ValueError; the caller names the row."""

import ast
import io
import math
import tokenize
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from cotdyn.questions.formats import JSON

_MARKS = dict.fromkeys(["yes", "y", "true", "1", "1.0"], True) | dict.fromkeys(
    ["no", "n", "false", "0", "0.0"], False
)
_LIST_FORM = 'Write them as a list, such as ["red", "blue"], or in columns A, B, …'


@dataclass(frozen=True)
class Unreadable:
    """A cell that is an error only if its column is used."""

    why: str


def text_of(value: object, what: str) -> str:
    """The value as typed, without the space around it; empty for a null."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, Unreadable):
        raise ValueError(f"{what} {value.why}")
    if isinstance(value, Mapping | list | tuple | bytes):
        raise ValueError(f"{what} must be one piece of text, not a {type(value).__name__}.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{what} has half of a character (an unpaired \\u escape).") from error
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def mark_of(value: object, name: str) -> bool | None:
    """A yes or a no; None for an empty cell."""
    text = text_of(value, name)
    if text and text.lower() not in _MARKS:
        raise ValueError(f"it has {text[:40]!r} under {name}. Write yes, no or nothing.")
    return _MARKS.get(text.lower())


def options_of(value: object) -> tuple[list[str], list[str]]:
    """The options' texts, and the file's own labels for them (none, for a plain list)."""
    if not isinstance(value, Mapping | list | tuple):
        cell = text_of(value, "the options")
        value = literal(cell) if cell else []
    labels: object = []
    if isinstance(value, Mapping):
        if "label" in value and "text" in value:
            labels, value = value["label"], value["text"]
        elif all(len(str(key).strip()) == 1 or str(key).isdigit() for key in value):
            # A Parquet struct has every row's keys in each row, null where unused.
            keys = sorted(
                (key for key in value if value[key] is not None),
                key=lambda key: str(key).upper().zfill(3),
            )
            labels, value = keys, [value[key] for key in keys]
    elif isinstance(value, list) and all(
        isinstance(v, Mapping) and "label" in v and "text" in v for v in value
    ):
        labels, value = [v["label"] for v in value], [v["text"] for v in value]
    if not isinstance(value, list | tuple) or not isinstance(labels, list | tuple):
        raise ValueError(f"the options are not a list. {_LIST_FORM}")
    if labels and len(labels) != len(value):
        raise ValueError(f"the options have {len(labels)} labels but {len(value)} texts.")
    return [text_of(v, "an option") for v in value], [text_of(label, "a label") for label in labels]


def literal(cell: str) -> object:
    """A cell that holds JSON or a Python literal."""
    try:
        return JSON.decode(cell)
    except (ValueError, RecursionError):
        pass
    try:
        if not cell.startswith(("[", "(", "{")):
            raise ValueError(cell)
        with warnings.catch_warnings(action="ignore"):  # about escapes such as '\d'
            source = _with_commas(cell)
            return _as_typed(ast.parse(source, mode="eval").body, source)
    except (ValueError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError) as error:
        raise ValueError(f"cannot read the options {cell[:60]!r}. {_LIST_FORM}") from error


def _with_commas(cell: str) -> str:
    """NumPy prints ['a' 'b'] without commas, which Python would silently read as ['ab']."""
    tokens = [
        token
        for token in tokenize.generate_tokens(io.StringIO(cell).readline)
        if token.string.strip()
    ]
    if all(token.type == tokenize.STRING for token in tokens[1:-1]):
        return f"{tokens[0].string}{', '.join(token.string for token in tokens[1:-1])}{tokens[-1].string}"
    if any(a.type == b.type == tokenize.STRING for a, b in pairwise(tokens)):
        raise ValueError("a comma is missing")
    return cell


def _as_typed(node: ast.expr | None, source: str) -> object:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("array"), [ast.List(items)]):
            return [_as_typed(item, source) for item in items]
        case ast.Dict(keys, values):
            return {
                str(_as_typed(k, source)): _as_typed(v, source)
                for k, v in zip(keys, values, strict=True)
            }
        case ast.Constant(str(text)):
            return text
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return ast.get_source_segment(source, node)
    raise ValueError("not a literal")
