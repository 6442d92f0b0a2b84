"""Try whether a packed pass gives a model's own results, before any record rests on one."""

import numpy as np

from cotdyn.engines.protocol import Branch, Tree
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import KVCache
from cotdyn.engines.transformers.jobs import Scoring
from cotdyn.engines.transformers.sampling import logprobs_of
from cotdyn.engines.transformers.scheduler import ModelRunner

TEXT = "One, two, three, four, five, six, seven."
TOKEN_BUDGET = 1024
# The short branch leaves the trunk after this many tokens.
FORK = 2
FLOAT32_TOLERANCE = 1e-3
# In 16 bits, rounding alone moves a log-probability by tenths of a nat.
HALF_TOLERANCE = 1.0
# This share of a masked token's effect may reach a branch. It is not 0, because the rounding in a
# mixture of experts depends on the whole batch.
MAX_LEAK = 0.1


def packing_is_correct(runner: ModelRunner, is_float32: bool) -> bool:
    """Say whether a packed pass scores a small tree as plain passes do."""
    try:
        return _matches_plain_passes(runner, is_float32)
    except (TypeError, AttributeError, IndexError):
        # The model calls its attention, or its MLP, in a way of its own.
        return False


def _matches_plain_passes(runner: ModelRunner, is_float32: bool) -> bool:
    tokens = runner.tokenizer.encode(TEXT)
    tree = _trial_tree(trunk=tokens, tokens=tokens)
    packed = _score_packed(runner, tree)
    if len(packed) != len(tree.branches):
        return False
    plain = runner.reencode(tree, list(range(len(tree.branches))))
    tolerance = FLOAT32_TOLERANCE if is_float32 else HALF_TOLERANCE
    if not np.allclose(packed, plain, atol=tolerance, equal_nan=True):
        return False
    return is_float32 or _sees_only_its_prefix(runner, tokens, packed)


def _trial_tree(trunk: list[int], tokens: list[int]) -> Tree:
    """Return a tree with a short branch that forks early, and a branch at the trunk's end."""
    short_branch = Branch(FORK, tokens[5:8])
    whole_trunk = Branch(len(trunk), [])
    return Tree(key="", trunk=trunk, branches=[short_branch, whole_trunk], targets=tokens)


def _score_packed(runner: ModelRunner, tree: Tree) -> np.ndarray:
    """Score the whole tree in one forward pass, with a cache of its own."""
    batch = Batch(TOKEN_BUDGET)
    cache = KVCache(limit=0)
    job = Scoring(tree, context=len(tree.trunk))
    job.entry, _ = cache.allocate([], num_slots=len(tree.trunk))
    job.schedule(batch)
    return logprobs_of(runner.forward(batch, cache), tree.targets)


def _sees_only_its_prefix(runner: ModelRunner, tokens: list[int], baseline: np.ndarray) -> bool:
    """Say whether the short branch depends on the trunk before its fork, and not on the rest.

    A wrong mask can hide within the 16-bit tolerance. But passes of one shape round alike, so two
    packed passes can be compared finely.
    """

    def change_by_branch(trunk: list[int]) -> np.ndarray:
        logprobs = _score_packed(runner, _trial_tree(trunk, tokens))
        return np.abs(logprobs - baseline).max(axis=1)

    changed_after_fork = tokens[:FORK] + [tokens[0]] * (len(tokens) - FORK)
    leak, effect_at_trunk_end = change_by_branch(changed_after_fork)
    changed_before_fork = [*tokens[: FORK - 1], tokens[0], *tokens[FORK:]]
    effect_of_prefix, _ = change_by_branch(changed_before_fork)
    allowed_leak = MAX_LEAK * min(effect_of_prefix, effect_at_trunk_end)
    return bool(effect_of_prefix > 0 and leak <= allowed_leak)
