"""Try whether a packed pass gives a model's own results, before any record rests on one."""

from collections.abc import Callable

import numpy as np

from cotdyn.engines.protocol import Branch, Tree

TEXT = "One, two, three, four, five, six, seven."
FORK = 2
# In 16 bits, rounding alone moves a log-probability by tenths of a nat.
TOLERANCE_32, TOLERANCE_16 = 1e-3, 1.0
# The share of a hidden token's effect that may reach a branch. A mixture of experts rounds by its whole batch.
LEAK = 0.1
Read = Callable[[Tree], np.ndarray]


def passes(tokens: list[int], packed: Read, plain: Read, is_float32: bool) -> bool:
    """`packed` and `plain` each give a tree's log-probabilities, and `tokens` are those of TEXT."""
    tree = _tree(tokens, tokens)
    found = packed(tree)
    if len(found) != len(tree.branches):
        return False
    tolerance = TOLERANCE_32 if is_float32 else TOLERANCE_16
    if not np.allclose(found, plain(tree), atol=tolerance, equal_nan=True):
        return False
    return is_float32 or _sees_only_its_prefix(tokens, found, packed)


def _tree(trunk: list[int], tokens: list[int]) -> Tree:
    """A short branch that leaves the trunk early, and one that reads the trunk's end."""
    return Tree("", trunk, [Branch(FORK, tokens[5:8]), Branch(len(trunk), [])], tokens)


def _sees_only_its_prefix(tokens: list[int], found: np.ndarray, packed: Read) -> bool:
    """A wrong mask can hide within the 16-bit tolerance. Passes of one shape round alike, so these compare finely."""

    def moved_by(trunk: list[int]) -> np.ndarray:
        return np.abs(packed(_tree(trunk, tokens)) - found).max(axis=1)

    other_rest = tokens[:FORK] + [tokens[0]] * (len(tokens) - FORK)
    leaked, at_the_end = moved_by(other_rest)
    other_prefix = [*tokens[: FORK - 1], tokens[0], *tokens[FORK:]]
    heard, _ = moved_by(other_prefix)
    return bool(heard > 0 and leaked <= LEAK * min(heard, at_the_end))
