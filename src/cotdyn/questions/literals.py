"""Parse JSON and Python literals. Numbers stay as typed, so an option 1.50 never becomes 1.5."""

import ast
import io
import json
import tokenize
import warnings
from itertools import pairwise

from cotdyn.questions.names import first_repeated

OPENING_BRACKETS = ("[", "(", "{")
LIST_CURE = 'Write them as a list, such as ["red", "blue"], or in columns A, B, …'


def _object_without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    repeated = first_repeated(key for key, _ in pairs)
    if repeated:
        raise ValueError(f"the key '{repeated}' occurs twice in one object")
    return dict(pairs)


JSON_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, object_pairs_hook=_object_without_repeats
)


def parse_literal(cell: str) -> object:
    """Parse a cell that holds options as JSON or as a Python literal, or raise ValueError."""
    try:
        return JSON_DECODER.decode(cell)
    except (ValueError, RecursionError):
        pass
    try:
        return _parse_python(cell)
    except (ValueError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError) as error:
        raise ValueError(f"cannot read the options {cell[:60]!r}. {LIST_CURE}") from error


def _parse_python(cell: str) -> object:
    if not cell.startswith(OPENING_BRACKETS):
        raise ValueError(cell)
    with warnings.catch_warnings(action="ignore"):  # Python warns of escapes such as '\d'.
        source = _with_commas(cell)
        tree = ast.parse(source, mode="eval")
        return _evaluate(tree.body, source)


def _with_commas(cell: str) -> str:
    """Add the commas that NumPy leaves out of ['a' 'b'], which Python would read as ['ab']."""
    all_tokens = tokenize.generate_tokens(io.StringIO(cell).readline)
    tokens = [token for token in all_tokens if token.string.strip()]
    inside_brackets = tokens[1:-1]
    if all(token.type == tokenize.STRING for token in inside_brackets):
        items = ", ".join(token.string for token in inside_brackets)
        return f"{tokens[0].string}{items}{tokens[-1].string}"
    if any(left.type == right.type == tokenize.STRING for left, right in pairwise(tokens)):
        raise ValueError("a comma is missing")
    return cell


def _evaluate(node: ast.expr | None, source: str) -> object:
    """Work like `ast.literal_eval`, but accept NumPy's array([…]) and keep constants as typed."""
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("array"), [ast.List(items)]):
            return [_evaluate(item, source) for item in items]
        case ast.Dict(keys, values):
            return {
                str(_evaluate(key, source)): _evaluate(value, source)
                for key, value in zip(keys, values, strict=True)
            }
        case ast.Constant(str(text)):
            return text
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return ast.get_source_segment(source, node)
    raise ValueError("not a literal")
