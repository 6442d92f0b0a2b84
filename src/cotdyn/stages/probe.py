"""Probe traces as the paper's text describes: before the CoT, and after each of its steps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from cotdyn.answers import answer_type
from cotdyn.engines.protocol import Engine, Tree
from cotdyn.engines.trees import build_tree
from cotdyn.models import Model
from cotdyn.plumbing.progress import Sizes
from cotdyn.records import Probe, ReadTrace
from cotdyn.stages.sizes import probing_tokens
from cotdyn.text.probes import text_probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer


def probe(engine: Engine, model: Model, traces: Iterable[ReadTrace]) -> Iterator[Probe]:
    trees = (tree_of(engine.tokenizer, model, read) for read in _in_order(traces))
    for key, logprobs in engine.score(trees):
        yield Probe(key, logprobs.tolist())


def probe_sizes(traces: Iterable[ReadTrace]) -> Sizes:
    """Return the work of each trace, in the order in which they are probed."""
    in_order = _in_order(traces)
    texts = (read.probe_prefix + read.cot for read in in_order)
    return Sizes(probing_tokens(texts, [read.reading.steps + 1 for read in in_order]))


def tree_of(tokenizer: "Tokenizer", model: Model, read: ReadTrace) -> Tree:
    """Return all the probes of a trace, as branches of one token sequence."""
    probes = text_probes(
        read.probe_prefix, read.cot, read.reading.step_ends, bool(model.thinking), model.suffix
    )
    labels = read.trace.labels
    return build_tree(tokenizer, read.reading.probe_key, probes, answer_type(labels).probed(labels))


def with_thinking_open(prompt: str, model: Model) -> str:
    """Return the prompt, followed by a thinking model's opening mark if that is still missing."""
    if model.thinking and not model.format.is_open_after(prompt):
        return prompt + model.format.start
    return prompt


def as_prompted(tokenizer: "Tokenizer", model: Model, read: ReadTrace) -> ReadTrace:
    """Return an imported trace as if `model` had been sent its message and had written its CoT."""
    prompt = with_thinking_open(tokenizer.chat(read.trace.message, model), model)
    trace = replace(read.trace, prompt=prompt, response=read.cot)
    reading = replace(read.reading, cot_start=0, cot_end=len(read.cot))
    return ReadTrace(trace, reading)


def _in_order(traces: Iterable[ReadTrace]) -> list[ReadTrace]:
    """Put prompts that begin alike together, so that the engine can reuse its cache."""
    return sorted(traces, key=lambda read: read.trace.prompt)
