"""Probe traces: by the paper's text, or as the authors' released script does."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from cotdyn.engines.protocol import Branch, Engine, PaddingEngine, Tree
from cotdyn.engines.trees import build_tree, fork_at_divergence
from cotdyn.models import Model
from cotdyn.records import ModelRecord, Probe, ReadTrace, ReleasedProbe, Trace
from cotdyn.text import released
from cotdyn.text.probes import text_probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer


def tree_of(tokenizer: "Tokenizer", model: Model, read: ReadTrace) -> Tree:
    probes = text_probes(
        read.probe_prefix, read.cot, read.reading.step_ends, bool(model.thinking), model.suffix
    )
    return build_tree(tokenizer, read.reading.probe_key, probes, read.trace.labels.split())


def probe(engine: Engine, model: Model, traces: Iterable[ReadTrace]) -> Iterator[Probe]:
    alike_together = sorted(traces, key=lambda read: read.trace.prompt)
    for key, logprobs in engine.score(
        tree_of(engine.tokenizer, model, read) for read in alike_together
    ):
        yield Probe(key, logprobs.tolist())


def _padded_lengths(branches: list[Branch], model: Model) -> np.ndarray:
    """Per probe, the row's length once it is padded on the left. Padding on the right moves nothing."""
    lengths, size = [branch.length for branch in branches], model.released_batch_size
    if model.released_padding == "left":
        lengths = [max(lengths[i - i % size :][:size]) for i in range(len(lengths))]
    return np.array(lengths)


def _released_tree(tokenizer: "Tokenizer", model: Model, trace: Trace) -> tuple[Tree, np.ndarray]:
    key, probes = (
        trace.digest + trace.labels,
        released.probes(trace.prompt, trace.response, model.thinking_close),
    )
    tree = build_tree(tokenizer, key, probes, trace.labels.split())
    return tree, _padded_lengths(tree.branches, model)


def probe_as_released(
    engine: PaddingEngine, model: Model, traces: Iterable[Trace]
) -> Iterator[ReleasedProbe]:
    trees = (
        _released_tree(engine.tokenizer, model, one)
        for one in sorted(traces, key=lambda trace: trace.prompt)
    )
    for key, logprobs, on_padding in read_padded(engine, trees, sees_all=lambda key: True):
        stored_key = key + ReleasedProbe.SEES_ALL if on_padding.any() else key
        yield ReleasedProbe(stored_key, logprobs.tolist(), on_padding.tolist())


class BothReadouts:
    """The released script's probes, as more branches of a trace's own tree, so that the trace is not read twice."""

    def __init__(self, tokenizer: "Tokenizer", model: Model) -> None:
        self._tokenizer, self._model = tokenizer, model
        self._joined: dict[
            str, tuple[int, str]
        ] = {}  # by key: how many branches are its own, and the others' key

    def join(self, ours: Tree, trace: Trace) -> Tree:
        """`ours` alone where padding moves a probe, or where the two readouts share too little."""
        theirs, padded = _released_tree(self._tokenizer, self._model, trace)
        if theirs.targets != ours.targets or padded.tolist() != [
            branch.length for branch in theirs.branches
        ]:
            return ours
        branches = [
            fork_at_divergence(ours.trunk, 0, theirs.tokens(branch)) for branch in theirs.branches
        ]
        if sum(len(branch.tail) for branch in branches) > len(theirs.trunk):
            return ours
        self._joined[ours.key] = len(ours.branches), theirs.key
        return replace(ours, branches=[*ours.branches, *branches])

    def split(self, records: Iterable[ModelRecord]) -> Iterator[ModelRecord]:
        for record in records:
            if isinstance(record, Probe) and record.key in self._joined:
                count, key = self._joined.pop(record.key)
                yield Probe(record.key, record.logprobs[:count])
                yield ReleasedProbe(
                    key, record.logprobs[count:], [False] * (len(record.logprobs) - count)
                )
            else:
                yield record


def read_padded(
    engine: PaddingEngine, trees: Iterable[tuple[Tree, np.ndarray]], sees_all: Callable[[str], bool]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Takes trees, each with its branches' padded lengths. Gives their log-probabilities, and which are on padding.

    The script reads a row of length l at index l - 1. Padded on the left to L, that is after 2l - L tokens.
    `sees_all` says, by a tree's key, whether its pad tokens attend to their whole row.
    """
    started: dict[str, tuple[Tree, np.ndarray, np.ndarray]] = {}

    def on_text(whole: Tree, padded: np.ndarray) -> Tree:
        tokens_read = 2 * np.array([branch.length for branch in whole.branches]) - padded
        started[whole.key] = whole, padded, tokens_read <= 0
        counts = zip(whole.branches, tokens_read.tolist(), strict=True)
        return replace(whole, branches=[branch.cut(count) for branch, count in counts if count > 0])

    for key, scored in engine.score(starmap(on_text, trees)):
        whole, padded, on_padding = started.pop(key)
        logprobs = np.full((len(padded), len(whole.targets)), np.nan, np.float32)
        logprobs[~on_padding] = scored
        for i in np.flatnonzero(on_padding & (padded <= engine.context)):
            logprobs[i] = engine.read_on_padding(
                whole.tokens(whole.branches[i]), int(padded[i]), whole.targets, sees_all(key)
            )
        yield key, logprobs, on_padding


def as_prompted(tokenizer: "Tokenizer", model: Model, read: ReadTrace) -> ReadTrace:
    """An imported trace, as if `model` had been sent its message and had written its CoT."""
    prompt = tokenizer.chat(read.trace.message, model)
    prompt += (
        model.format.start if model.thinking and not model.format.is_open_after(prompt) else ""
    )
    reading = replace(read.reading, cot_start=0, cot_end=len(read.cot))
    return ReadTrace(replace(read.trace, prompt=prompt, response=read.cot), reading)
