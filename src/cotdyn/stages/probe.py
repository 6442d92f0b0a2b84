"""Probe traces as the paper's text describes: before the CoT, and after each of its steps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cotdyn.engines.protocol import Engine, Tree
from cotdyn.engines.whole_answers import AnswerTree, LabelTree, tree_for
from cotdyn.models import Model
from cotdyn.plumbing.progress import Sizes
from cotdyn.questions import kind_of
from cotdyn.records import ModelRecord, Probe, ReadTrace
from cotdyn.records.probe import scored_answers
from cotdyn.stages.sizes import probing_tokens
from cotdyn.text.probes import Probes, text_probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer


class ToProbe(NamedTuple):
    """A trace, and the answers that an open one is scored beside."""

    read: ReadTrace
    rivals: tuple[str, ...] = ()

    @property
    def scored(self) -> tuple[str, ...]:
        reading = self.read.reading
        return scored_answers(self.read.trace.labels, reading.answer, reading.written, self.rivals)

    @property
    def key(self) -> str:
        return Probe.key_of(self.read.reading.probe_key, self.read.trace.labels, self.scored)


class Prober:
    """Makes the tree of each trace, and later turns that tree's result into the trace's probes."""

    def __init__(self, tokenizer: "Tokenizer", model: Model) -> None:
        self._tokenizer = tokenizer
        self._model = model
        self._unfinished: dict[str, AnswerTree | LabelTree] = {}

    def tree(self, trace: ToProbe) -> Tree:
        """Return all the probes of a trace, as branches of one token sequence."""
        probes = probes_of(trace.read, self._model)
        kind = kind_of(trace.read.trace.labels)
        planned = tree_for(self._tokenizer, trace.key, probes, trace.scored, kind)
        self._unfinished[trace.key] = planned
        return planned.tree

    def record(self, key: str, logprobs: np.ndarray) -> Probe:
        by_answer, greedy = self._unfinished.pop(key).scores(logprobs)
        return Probe(key, by_answer.tolist(), None if greedy is None else greedy.tolist())

    def over(self, records: Iterable[ModelRecord]) -> Iterator[ModelRecord]:
        """Pass a generation's records on, with each tree's result as the probes of its trace."""
        for record in records:
            if isinstance(record, Probe):
                yield self.record(record.key, np.array(record.logprobs))
            else:
                yield record


def probe(engine: Engine, model: Model, traces: Iterable[ToProbe]) -> Iterator[Probe]:
    prober = Prober(engine.tokenizer, model)
    for key, logprobs in engine.score(map(prober.tree, _in_order(traces))):
        yield prober.record(key, logprobs)


def probe_sizes(traces: Iterable[ToProbe]) -> Sizes:
    """Return the work of each trace, in the order in which they are probed."""
    in_order = [trace.read for trace in _in_order(traces)]
    texts = (read.probe_prefix + read.cot for read in in_order)
    return Sizes(probing_tokens(texts, [read.reading.steps + 1 for read in in_order]))


def probes_of(read: ReadTrace, model: Model) -> Probes:
    step_ends = read.reading.step_ends
    return text_probes(read.probe_prefix, read.cot, step_ends, bool(model.thinking), model.suffix)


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


def _in_order(traces: Iterable[ToProbe]) -> list[ToProbe]:
    """Put prompts that begin alike together, so that the engine can reuse its cache."""
    return sorted(traces, key=lambda trace: trace.read.trace.prompt)
