"""The kinds of edit that a control can plan, and what it may know while it plans them.

Planning sees no text, so the tables of a bundle rebuild even where its texts are withheld.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Protocol

from cotdyn.plumbing import digest, draw
from cotdyn.records import ControlInfo, Manifest, ModelInfo, PaddedProbe, TraceRow
from cotdyn.store import Store

# Every edit's key hashes this. Raising it makes all of them again.
VERSION = 1


def edit_key(name: str, *inputs: object) -> str:
    """Return the key of an edit's record. `inputs` must be all that decides the edited text."""
    return digest(name, VERSION, *inputs)


@dataclass(frozen=True, slots=True)
class Edit:
    """One thing to compute for one trace."""

    trace: TraceRow
    # The key of its record, from `edit_key`.
    key: str
    # The step that it concerns, counted from 1. For an edited question, the number of the variant.
    step: int = 0


@dataclass(frozen=True, slots=True)
class CotProbe(Edit):
    """Probe the answer once, after the trace's prompt and the CoT that `edit_cot` returns."""

    # Another trace whose CoT is to be edited, in place of this trace's own.
    other: TraceRow | None = None

    @property
    def cot_source(self) -> TraceRow:
        return self.other or self.trace


@dataclass(frozen=True, slots=True)
class QuestionProbe(Edit):
    """Probe the answer with no CoT, to the question that `edit_question` returns."""


@dataclass(frozen=True, slots=True)
class PaddedQuestionProbe(QuestionProbe):
    """Probe a question as the released script reads a row that is padded on the left."""

    # The number of pad tokens. With 0, the row is padded as the trace's own probes would pad it.
    padding: int = 0
    # Whether pad tokens attend to the whole row. Otherwise they attend to nothing.
    sees_all: bool = False


@dataclass(frozen=True, slots=True)
class StepRewrite(Edit):
    """Have the control's rewriter put one step in other words."""


@dataclass(frozen=True, slots=True)
class Continuation(Edit):
    """Have the model go on from the end of a step. From step 0 it starts afresh."""

    seed: int = 0
    temperature: float = 0
    # The steps to replace first, each with the key of its StepRewrite.
    rewrites: tuple[tuple[int, str], ...] = ()


class Encoder(Protocol):
    """What a control may ask of the tokenizer of the model that is probed."""

    def encode(self, text: str) -> list[int]: ...


class Cost(NamedTuple):
    """How many records of each kind are to be computed."""

    probes: int = 0
    continuations: int = 0
    rewrites: int = 0


class StoredRewrite(NamedTuple):
    digest: str
    # Why it cannot be used. It is empty if it can.
    fault: str


class Planning:
    """The traces that one control starts from, and what is stored of its earlier edits."""

    def __init__(
        self,
        manifest: Manifest,
        store: Store,
        info: ControlInfo,
        traces: Sequence[TraceRow],
        every_trace: Sequence[TraceRow],
    ) -> None:
        self.manifest = manifest
        self.info = info
        self.seed = manifest.seed
        # These include the traces that have not been generated yet.
        self.traces = traces
        self._store = store
        self._every_trace = every_trace

    def reasoned_traces(self) -> list[TraceRow]:
        """Return the traces that have an answer and at least one step."""
        return [trace for trace in self.traces if trace.answer is not None and trace.steps]

    def model(self, trace: TraceRow) -> ModelInfo:
        return self.manifest.model(trace.model)

    def uncued_twin(self, trace: TraceRow) -> TraceRow | None:
        return self._twins.get(trace.twin_key)

    def sampled_steps(self, trace: TraceRow, wanted: int) -> list[int]:
        return sampled_steps(self.seed, trace, wanted)

    def continuation(
        self,
        trace: TraceRow,
        step: int,
        temperature: float,
        attempt: int = 0,
        rewrites: Sequence[StepRewrite] = (),
    ) -> Continuation:
        """Plan a continuation from the end of a step. Each of `rewrites` must be stored."""
        seed = 0
        if temperature:
            seed = draw(self.seed, "continue", trace.dataset, trace.question_id, step, attempt)
        texts = [(edit.step, self._rewrites[edit.key]["digest"]) for edit in rewrites]
        key = edit_key("continue", trace.digest, trace.probe_key, step, seed, temperature, texts)
        keys = tuple((edit.step, edit.key) for edit in rewrites)
        return Continuation(trace, key, step, seed, temperature, keys)

    def stored_rewrite(self, edit: StepRewrite) -> StoredRewrite | None:
        columns = self._rewrites.get(edit.key)
        return StoredRewrite(**columns) if columns else None

    def lands_on_padding(self, edit: PaddedQuestionProbe) -> bool:
        """Return whether the edit has been probed, and was read on padding with either suffix."""
        columns = self._padded_probes[edit.trace.model].get(edit.key)
        return columns is not None and any(columns["on_padding"])

    @cached_property
    def _twins(self) -> dict[tuple[str, str, str, int], TraceRow]:
        return {trace.twin_key: trace for trace in self._every_trace if not trace.is_cued}

    @cached_property
    def _rewrites(self) -> dict[str, dict[str, Any]]:
        return self._store.by_key(self.info.scope, StoredRewrite._fields)

    @cached_property
    def _padded_probes(self) -> dict[str, dict[str, dict[str, Any]]]:
        return {
            model.id: self._store.by_key(model.scope(PaddedProbe), ["on_padding"])
            for model in self.manifest.models
        }


def sampled_steps(seed: int, trace: Any, wanted: int) -> list[int]:
    """Return a seeded sample of a trace's steps, counted from 1. A larger one holds the smaller.

    `trace` is a TraceRow, or a row of a frame of traces.
    """
    total = int(trace.steps)
    if wanted >= total:
        return list(range(1, total + 1))
    chosen: set[int] = set()
    attempts = count()
    while len(chosen) < wanted:
        drawn = draw(seed, "step", trace.dataset, trace.question_id, trace.sample, next(attempts))
        chosen.add(1 + drawn % total)
    return sorted(chosen)
