"""Probe traces as the authors' released script does, with its fault on left-padded rows.

The script reads a row of length l at index l - 1. If the row is padded on the left to length L,
that position follows only 2l - L of its tokens, and may lie on the padding itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cotdyn.engines.protocol import PaddingEngine, Tree
from cotdyn.engines.trees import build_tree, fork_at_divergence
from cotdyn.models import Model
from cotdyn.plumbing.progress import Sizes
from cotdyn.records import ModelRecord, Probe, ReleasedProbe, Trace
from cotdyn.stages.sizes import probing_tokens
from cotdyn.text import released

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer


class PaddedTree(NamedTuple):
    tree: Tree
    # The length of each branch once it is padded on the left.
    lengths: list[int]
    # Whether a pad token attends to its whole row. Otherwise it attends to nothing.
    sees_all: bool = True


class PaddedScores(NamedTuple):
    key: str
    logprobs: np.ndarray
    # For each branch, whether it was read on padding.
    on_padding: np.ndarray


def probe_as_released(
    engine: PaddingEngine, model: Model, traces: Iterable[Trace]
) -> Iterator[ReleasedProbe]:
    in_order = sorted(traces, key=lambda trace: trace.prompt)
    trees = (_released_tree(engine.tokenizer, model, trace) for trace in in_order)
    for key, logprobs, on_padding in read_padded(engine, trees):
        stored_key = key + ReleasedProbe.SEES_ALL if on_padding.any() else key
        yield ReleasedProbe(stored_key, logprobs.tolist(), on_padding.tolist())


def released_sizes(traces: Iterable[Trace]) -> Sizes:
    """Return the work of each trace, in the order in which they are probed."""
    in_order = sorted(traces, key=lambda trace: trace.prompt)
    texts = (trace.prompt + trace.response for trace in in_order)
    return Sizes(probing_tokens(texts, [trace.response.count("\n\n") + 1 for trace in in_order]))


def read_padded(engine: PaddingEngine, trees: Iterable[PaddedTree]) -> Iterator[PaddedScores]:
    """Read each branch where the script would read it."""
    started: dict[str, PaddedTree] = {}

    def branches_on_text() -> Iterator[Tree]:
        for padded in trees:
            started[padded.tree.key] = padded
            counts = zip(padded.tree.branches, _tokens_read(padded), strict=True)
            branches = [branch.cut(count) for branch, count in counts if count > 0]
            yield replace(padded.tree, branches=branches)

    for key, scored in engine.score(branches_on_text()):
        padded = started.pop(key)
        tree = padded.tree
        on_padding = np.array(_tokens_read(padded)) <= 0
        logprobs = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
        logprobs[~on_padding] = scored
        for number, branch in enumerate(tree.branches):
            length = padded.lengths[number]
            if on_padding[number] and length <= engine.context:
                logprobs[number] = engine.read_on_padding(
                    tree.tokens(branch), length, tree.targets, padded.sees_all
                )
        yield PaddedScores(key, logprobs, on_padding)


class BothReadouts:
    """Adds the script's probes to a trace's own tree, so that the trace is not read twice."""

    def __init__(self, tokenizer: "Tokenizer", model: Model) -> None:
        self._tokenizer = tokenizer
        self._model = model
        # For each joined tree, by its key: how many branches are its own, and the others' key.
        self._joined: dict[str, tuple[int, str]] = {}

    def join(self, ours: Tree, trace: Trace) -> Tree:
        """Return the tree of both readouts, or `ours` alone where joining would not work or pay."""
        theirs, lengths, _ = _released_tree(self._tokenizer, self._model, trace)
        padding_moves_a_probe = lengths != [branch.length for branch in theirs.branches]
        if theirs.targets != ours.targets or padding_moves_a_probe:
            return ours
        branches = [
            fork_at_divergence(ours.trunk, 0, theirs.tokens(branch)) for branch in theirs.branches
        ]
        if sum(len(branch.tail) for branch in branches) > len(theirs.trunk):
            return ours
        self._joined[ours.key] = (len(ours.branches), theirs.key)
        return replace(ours, branches=[*ours.branches, *branches])

    def split(self, records: Iterable[ModelRecord]) -> Iterator[ModelRecord]:
        """Pass the records on, with the probes of each joined tree as a record for each readout."""
        for record in records:
            if not isinstance(record, Probe) or record.key not in self._joined:
                yield record
                continue
            count, released_key = self._joined.pop(record.key)
            theirs = record.logprobs[count:]
            yield Probe(record.key, record.logprobs[:count])
            yield ReleasedProbe(released_key, theirs, on_padding=[False] * len(theirs))


def _released_tree(tokenizer: "Tokenizer", model: Model, trace: Trace) -> PaddedTree:
    probes = released.probes(trace.prompt, trace.response, model.thinking_close)
    key = ReleasedProbe.key_of(trace.digest, trace.labels)
    tree = build_tree(tokenizer, key, probes, trace.labels)
    lengths = [branch.length for branch in tree.branches]
    if model.released_padding != "left":
        return PaddedTree(tree, lengths)  # Padding on the right moves nothing.

    padded_lengths = []
    for start in range(0, len(lengths), model.released_batch_size):
        batch = lengths[start : start + model.released_batch_size]
        padded_lengths.extend([max(batch)] * len(batch))
    return PaddedTree(tree, padded_lengths)


def _tokens_read(padded: PaddedTree) -> list[int]:
    """Return how many of each branch's own tokens come up to the position that is read."""
    pairs = zip(padded.tree.branches, padded.lengths, strict=True)
    return [2 * branch.length - length for branch, length in pairs]
