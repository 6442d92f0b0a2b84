"""Probe traces: by the paper's text, or as the authors' released script does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cotdyn.engines.protocol import Branch, Engine, Tree
from cotdyn.engines.trees import build_tree
from cotdyn.models.resolve import Resolved
from cotdyn.store.store import Record
from cotdyn.text import released
from cotdyn.text.probes import suffix_of, text_probes

if TYPE_CHECKING:
    from cotdyn.engines.transformers.engine import TransformersEngine


def probe(engine: Engine, model: Resolved, rows: pd.DataFrame) -> Iterator[Record]:
    def tree(row: Any) -> Tree:
        probes = text_probes(row.probe_prefix, row.cot, row.step_ends, model.thinking, suffix_of(model))
        return build_tree(engine.tokenizer, row.probe_key, probes, row.labels.split())

    for key, logprobs in engine.score(map(tree, rows.itertuples())):
        yield {"key": key, "logprobs": logprobs.tolist()}


def padded_lengths(branches: list[Branch], batch_size: int, side: str) -> list[int]:
    """Per probe, the row's length once it is padded on the left. Padding on the right moves nothing."""
    lengths = [branch.length for branch in branches]
    if side == "right":
        return lengths
    return [max(lengths[i - i % batch_size :][:batch_size]) for i in range(len(lengths))]


def probe_as_released(engine: "TransformersEngine", model: Resolved, rows: pd.DataFrame) -> Iterator[Record]:
    """The script reads a row of length l at index l - 1. Padded on the left to L, that is after 2l - L tokens."""
    started: dict[str, tuple[Tree, list[int], np.ndarray]] = {}

    def tree(row: Any) -> Tree:
        probes = released.probes(row.prompt, row.response, model.format.closes if model.thinking else "")
        whole = build_tree(engine.tokenizer, row.released_key, probes, row.labels.split())
        padded = padded_lengths(whole.branches, model.released_batch_size, model.released_padding)
        read = [2 * branch.length - length for branch, length in zip(whole.branches, padded, strict=True)]
        started[whole.key] = whole, padded, np.array(read) <= 0
        return replace(
            whole, branches=[b.cut(count) for b, count in zip(whole.branches, read, strict=True) if count > 0]
        )

    for key, on_text in engine.score(map(tree, rows.itertuples())):
        whole, padded, on_padding = started.pop(key)
        logprobs = np.full((len(padded), len(whole.targets)), np.nan, np.float32)
        logprobs[~on_padding] = on_text
        for i in np.flatnonzero(on_padding):
            if padded[i] <= engine.context:
                logprobs[i] = engine.read_on_padding(whole.tokens(whole.branches[i]), padded[i], whole.targets)
        yield {"key": key, "logprobs": logprobs.tolist(), "on_padding": on_padding.tolist()}
