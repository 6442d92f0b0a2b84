"""Evaluate the JMESPath expressions that say where in a nested row a column's value lies."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter


class _KeepingNulls(TreeInterpreter):
    """JMESPath drops the nulls of `a[*].b`. That would lose traces, and misalign parallel lists."""

    def visit_projection(self, node: dict[str, Any], value: object) -> list[object] | None:
        left, right = node["children"]
        items = self.visit(left, value)
        if not isinstance(items, list):
            return None
        return [self.visit(right, item) for item in items]

    def visit_value_projection(self, node: dict[str, Any], value: object) -> list[object] | None:
        left, right = node["children"]
        items = self.visit(left, value)
        if not isinstance(items, dict):
            return None
        return [self.visit(right, item) for item in items.values()]


_INTERPRETER = _KeepingNulls()


def search(expression: str, value: object) -> Any:
    """Return what the expression finds, or None. Raise ValueError if a function is misused."""
    tree = _parsed(expression)
    if tree is None:
        return None
    try:
        return _INTERPRETER.visit(tree, value)
    except (JMESPathError, TypeError) as error:
        raise ValueError(f"cannot evaluate {expression}: {error}"[:300]) from None


def is_valid(expression: str) -> bool:
    return _parsed(expression) is not None


@cache
def keys_in(expression: str) -> frozenset[str]:
    """Return every key that the expression looks up, at any depth."""
    return frozenset(_keys(_parsed(expression)))


@cache
def _parsed(expression: str) -> dict[str, Any] | None:
    """Return None for what is no expression. It may still be a column's name."""
    try:
        return jmespath.compile(expression).parsed
    except (JMESPathError, RecursionError):
        return None


def _keys(node: object) -> Iterator[str]:
    if not isinstance(node, dict):
        return
    if node["type"] == "field":
        yield node["value"]
    for child in node["children"]:
        yield from _keys(child)
