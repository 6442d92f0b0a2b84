"""Have each control plan its edits, and join those with their records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

from cotdyn import controls
from cotdyn.controls.planning import (
    Continuation,
    Edit,
    PaddedQuestionProbe,
    Planning,
    StepRewrite,
)
from cotdyn.controls.protocol import Control
from cotdyn.errors import CotdynError
from cotdyn.pipeline.lookup import add_records, logprobs_of
from cotdyn.records import (
    EditProbe,
    Manifest,
    PaddedProbe,
    PlanRow,
    Probe,
    Reading,
    Rewrite,
    Scope,
    Trace,
    TraceRow,
)
from cotdyn.store import Store

E = TypeVar("E", bound=Edit, covariant=True)
# The columns that are read of each kind of record. None holds a text.
COLUMNS = {
    EditProbe: ("logprobs", "greedy"),
    PaddedProbe: ("logprobs", "on_padding", "pad_tokens"),
    Rewrite: ("digest", "fault"),
}


@dataclass(slots=True)
class EditRow(Generic[E]):
    """An edit that a control plans, with what is stored for it."""

    control: Control
    edit: E
    # Where its record is stored.
    scope: Scope
    # The COLUMNS of its record, once that is stored.
    record: dict[str, Any] | None = None
    # A continuation is stored as a trace, so it has this in place of `record`.
    continued: TraceRow | None = None
    # Whether a continuation states no answer, and waits for the probe that is to give it one.
    awaits_probe: bool = False

    @property
    def model(self) -> str:
        return self.edit.trace.model

    @property
    def index(self) -> int:
        """The index of the trace that it edits."""
        return self.edit.trace.index

    @property
    def done(self) -> bool:
        if self.continued:
            return self.continued.is_read and not self.awaits_probe
        return self.record is not None


def join(manifest: Manifest, store: Store, traces: Sequence[TraceRow]) -> list[EditRow]:
    rows = []
    for info in manifest.controls:
        control = controls.from_manifest(info)
        scopes = {}
        planning = Planning(manifest, store, info, control.starting_traces(info, traces), traces)
        for edit in control.edits(planning):
            kind_and_model = (type(edit), edit.trace.model)
            if kind_and_model not in scopes:
                _check_declared(control, edit)
                scopes[kind_and_model] = _scope_of(edit, manifest, info.scope)
            rows.append(EditRow(control, edit, scopes[kind_and_model]))

    by_scope = defaultdict(list)
    for row in rows:
        by_scope[row.scope, row.model].append(row)
    for (scope, model), alike in by_scope.items():
        if scope.kind is Trace:
            _add_continuations(store, manifest, model, alike)
            continue
        records = store.by_key(scope, COLUMNS[scope.kind], [row.edit.key for row in alike])
        for row in alike:
            row.record = records.get(row.edit.key)
            if row.record and scope.kind is EditProbe:
                row.record = {**row.record, "logprobs": logprobs_of(row.edit.trace, row.record)}
    return rows


def of_kind(rows: Sequence[EditRow], *kinds: type[E]) -> list[EditRow[E]]:
    """Return the rows whose edit is of exactly one of these kinds."""
    return [row for row in rows if type(row.edit) in kinds]


def records_used(manifest: Manifest, row: EditRow) -> Iterator[tuple[Scope, str]]:
    """Yield the scope and the key of each record that an edit rests on."""
    yield row.scope, row.edit.key
    if row.continued and row.continued.reading_key and row.continued.probe_key:
        model = manifest.model(row.model)
        yield model.scope(Reading), row.continued.reading_key
        yield model.scope(Probe), row.continued.probe_key


def _check_declared(control: Control, edit: Edit) -> None:
    if type(edit) not in control.makes:
        raise CotdynError(
            f"The control '{control.id}' plans a {type(edit).__name__}. Add that to its `makes`."
        )


def _scope_of(edit: Edit, manifest: Manifest, rewrites: Scope[Rewrite]) -> Scope:
    model = manifest.model(edit.trace.model)
    match edit:
        case StepRewrite():
            return rewrites
        case Continuation():
            return model.scope(Trace)
        case PaddedQuestionProbe():
            return model.scope(PaddedProbe)
    return model.scope(EditProbe)


def _add_continuations(store: Store, manifest: Manifest, name: str, rows: list[EditRow]) -> None:
    model = manifest.model(name)
    traces = []
    for row in rows:
        planned = {field.name: getattr(row.edit.trace, field.name) for field in fields(PlanRow)}
        planned["trace_key"] = row.edit.key
        traces.append(TraceRow(**planned))
    add_records(store, model, traces)

    for row, trace in zip(rows, traces, strict=True):
        row.continued = trace
        is_silent = trace.is_read and trace.answer is None and not trace.is_open
        row.awaits_probe = is_silent and model.missing_answer == "probe" and not trace.is_probed
