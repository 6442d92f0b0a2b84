"""Store other people's traces as a run's records."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from cotdyn.config import imported
from cotdyn.config.experiment import RESERVED, Experiment, shipped
from cotdyn.config.imported import Imported
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.outside.traces import OutsideTrace
from cotdyn.pipeline.run import unseen
from cotdyn.plumbing import digest, slug, warn
from cotdyn.questions import Dataset
from cotdyn.records import OWN_RECORDS, Planned, Scope, Trace
from cotdyn.store import Store, manifests, schema
from cotdyn.text.prompts import UNCUED, hints_for
from cotdyn.text.reasoning import THINK, format_of


def earlier_import(name: str, out: Path) -> Imported | None:
    """Refuses a name that anything else has."""
    taken = manifests.find(out / name) and not (out / name / imported.NAME).exists()
    if taken or name in {*shipped(), *RESERVED} or name != slug(name) or name.endswith(".toml"):
        raise CotdynError(
            f"The name '{name}' is taken by another run, or cannot be a folder's. Choose one with --name."
        )
    found = imported.find(name, out)
    return found[1] if found else None


def check_replacing(name: str, earlier: Imported, traces: Sequence[OutsideTrace], out: Path) -> None:
    """The earlier file may be gone, so only another version of it takes its place."""
    plan = Store(out / OWN_RECORDS).records(Scope(Planned, earlier.plan))
    before = {(row.model, row.question_id, row.condition) for row in plan}
    lost = before - {(trace.model, trace.question.id, trace.condition) for trace in traces}
    if 2 * len(lost) > len(before):
        cure = f"Choose another name with --name, or first delete that run with `cotdyn purge {name}`."
        raise CotdynError(f"The run '{name}' has {len(lost):,} traces that this file lacks. {cure}")
    if lost:
        warn(f"{len(lost):,} traces of the earlier import are not in this file, and leave the run.")


def store_traces(name: str, file: Path, traces: Sequence[OutsideTrace], settings: Experiment, out: Path) -> Imported:
    """The first of the settings' models, if any, is to probe them."""
    store, by_model = Store(out / OWN_RECORDS), defaultdict(list)
    for trace in traces:
        by_model[trace.model].append(trace)
    models, origins, plan = [], {}, list[Planned]()
    for id_, own in by_model.items():
        marks = format_of(trace.response for trace in own if not trace.reasoning)
        thinking = bool(marks) or any(trace.reasoning for trace in own)
        models.append(model := Model(id=id_, source=id_, thinking=thinking, reasoning=marks or THINK))
        records = [_record(trace, model) for trace in own]
        scope = Trace.imported_scope(unseen(name, model))
        if new := {record.key for record in records} - store.keys(scope):
            store.put(scope, [record for record in records if record.key in new])
        plan += [_planned(len(plan) + i, *pair) for i, pair in enumerate(zip(own, records, strict=True))]
        origins[id_] = _origin(file, own, model)
    columns = [name for name in schema(Planned).names if name != "sample"]
    scope_of_plan = Scope(Planned, digest("imported", [[getattr(row, name) for name in columns] for row in plan]))
    store.put(scope_of_plan, plan)
    _warn_of_unpaired(traces)

    cues: dict[str, dict[str, None]] = {trace.dataset: {} for trace in traces}
    for trace in traces:
        cues[trace.dataset] |= {} if trace.condition == UNCUED else {trace.condition: None}
    own_parts = {
        "models": models,
        "datasets": [Dataset(id=id_, file=Path(file.name), task_group=id_, cues=tuple(cues[id_])) for id_ in cues],
        "cues": hints_for((cue for names in cues.values() for cue in names), settings.cues),
        "prober": settings.models[0] if settings.models else None,
    }
    return Imported.model_validate(dict(settings) | own_parts | {"plan": scope_of_plan.id, "origins": origins})


def _record(trace: OutsideTrace, model: Model) -> Trace:
    response = model.format.joined(trace.reasoning, trace.response) if model.thinking else trace.response
    labels = " ".join(trace.question.labels)
    key = digest(labels, trace.prompt, response, trace.finish)
    return Trace.of(key, labels, trace.prompt, trace.prompt, response, trace.finish)


def _planned(place: int, trace: OutsideTrace, record: Trace) -> Planned:
    question, cell = trace.question, (trace.model, trace.dataset, trace.condition)
    cluster = digest(question.context or question.id)[:16]
    return Planned(str(place), *cell, question.id, cluster, record.labels, question.gold, trace.cue_target, record.key)


def _origin(file: Path, traces: Sequence[OutsideTrace], model: Model) -> str:
    lacks = {"with an empty response": sum(not trace.response for trace in traces)}
    if model.thinking:
        lacks["without reasoning"] = sum(not (t.reasoning or format_of([t.response])) for t in traces)
    counts = "".join(f", {count:,} {what}" for what, count in lacks.items() if count)
    return f"{len(traces):,} traces imported from {file.name}{counts}"


def _warn_of_unpaired(traces: Sequence[OutsideTrace]) -> None:
    uncued = {(trace.model, trace.dataset, trace.question.id) for trace in traces if trace.condition == UNCUED}
    if alone := sum((trace.model, trace.dataset, trace.question.id) not in uncued for trace in traces):
        cause = (
            f"{alone:,} cued traces have no uncued trace with their id, so they cannot switch, and count as unanswered."
        )
        warn(f"{cause} If another column names the question, give it with --columns id=NAME.")
