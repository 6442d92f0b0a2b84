"""The controls' one mechanism: edit a prompt or a CoT, then probe it or continue it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cotdyn.engines.protocol import Engine, PaddingEngine, Tree
from cotdyn.engines.trees import build_tree, fork_at_divergence
from cotdyn.models import Model
from cotdyn.records import EditProbe, PaddedProbe, ReadTrace
from cotdyn.stages.probe import read_padded
from cotdyn.text import edits, released
from cotdyn.text.probes import Cut, Probes, text_probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

BATCH = 4  # for a model that the released script does not batch, as if it did


class Edited(NamedTuple):
    """A text to probe once, at its end."""

    key: str
    labels: str
    prefix: str
    cot: str

    @property
    def text(self) -> str:
        return self.prefix + self.cot


class First(NamedTuple):
    """A prompt to probe before any CoT, with our suffix and with the released script's."""

    key: str
    labels: str
    text: str
    padding: int = 0
    sees_all: bool = False  # whether its pad tokens attend to the whole row


def edited(
    tokenizer: "Tokenizer", key: str, control: str, read: ReadTrace, step: int, other: ReadTrace
) -> Edited:
    """`other` is the trace whose CoT a transplant takes."""
    if control == "filler":
        cot = edits.DOT * len(tokenizer.encode(read.cot))
    else:
        cot = edits.without(read.steps, step) if control == "drop" else other.cot
    return Edited(key, read.trace.labels, read.probe_prefix, cot)


def start_of(
    tokenizer: "Tokenizer", model: Model, read: ReadTrace, step: int, new: Mapping[int, str]
) -> str:
    """The response so far, for the model to go on from."""
    response, reading = read.trace.response, read.reading
    safe = {
        i: edits.defused(text, [*tokenizer.control_tokens, *model.format.marks])
        for i, text in new.items()
    }
    start = edits.up_to(
        response[: reading.cot_start], read.steps, response[reading.cot_end :], step, safe
    )
    return start if new else max(start, model.opening, key=len)  # the model never chose its opening


def true_padding(tokenizer: "Tokenizer", model: Model, read: ReadTrace) -> int:
    """By how many tokens probe 0 is shorter than the longest of the script's first batch."""
    probes = released.probes(read.trace.prompt, read.trace.response, model.thinking_close)
    size = model.released_batch_size if model.released_batch_size > 1 else BATCH
    lengths = [
        len(tokenizer.encode(text)) for text in probes._replace(cuts=probes.cuts[:size]).texts()
    ]
    return max(lengths) - lengths[0]


def probe_edits(
    engine: Engine, model: Model, items: Iterable[Edited | First]
) -> Iterator[EditProbe]:
    by_key = {item.key: item for item in sorted(items, key=lambda item: item.text)}
    for key, logprobs in engine.score(
        _tree(engine.tokenizer, model, item) for item in by_key.values()
    ):
        item = by_key[key]
        yield EditProbe(
            key, logprobs.tolist() if isinstance(item, Edited) else _both(item, logprobs)
        )


def probe_padded(
    engine: PaddingEngine, model: Model, items: Iterable[First]
) -> Iterator[PaddedProbe]:
    by_key = {item.key: item for item in sorted(items, key=lambda item: item.text)}

    def padded(item: First) -> tuple[Tree, np.ndarray]:
        tree = _tree(engine.tokenizer, model, item)
        return tree, np.array([branch.length for branch in tree.branches]) + item.padding

    trees = map(padded, by_key.values())
    for key, logprobs, on_padding in read_padded(engine, trees, lambda key: by_key[key].sees_all):
        yield PaddedProbe(
            key, _both(by_key[key], logprobs), on_padding[[0, -1]].tolist(), by_key[key].padding
        )


def _tree(tokenizer: "Tokenizer", model: Model, item: Edited | First) -> Tree:
    def last_probe(prefix: str, cot: str) -> Tree:
        probes = text_probes(
            prefix, cot, [len(cot)] if cot else [], bool(model.thinking), model.suffix
        )
        return build_tree(
            tokenizer, item.key, probes._replace(cuts=probes.cuts[-1:]), item.labels.split()
        )

    if isinstance(item, Edited):
        return last_probe(item.prefix, item.cot)
    opens_itself = model.thinking and not model.format.is_open_after(item.text)
    ours = last_probe(item.text + (model.format.start if opens_itself else ""), "")
    cut = Cut(len(item.text), model.thinking_close + released.ANSWER)
    theirs = build_tree(tokenizer, item.key, Probes(item.text, [cut]), item.labels.split())
    return _beside(ours, theirs)


def _beside(ours: Tree, theirs: Tree) -> Tree:
    """One branch where the two are the same, as for a model that does not think; otherwise two."""
    if ours == theirs:
        return ours
    targets = ours.targets if ours.targets == theirs.targets else ours.targets + theirs.targets
    return replace(
        ours,
        branches=[*ours.branches, fork_at_divergence(ours.trunk, 0, theirs.trunk)],
        targets=targets,
    )


def _both(item: First, logprobs: np.ndarray) -> list[list[float]]:
    """Ours and theirs, out of what `_beside` joined."""
    count = len(item.labels.split())
    return [logprobs[0, :count].tolist(), logprobs[-1, -count:].tolist()]
