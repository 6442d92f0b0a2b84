"""Store other people's traces as a run's records."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

from cotdyn.config import imported
from cotdyn.config.experiment import RESERVED, Experiment, shipped
from cotdyn.config.imported import Imported
from cotdyn.errors import CotdynError, suggest
from cotdyn.judges import JUDGES
from cotdyn.models import Model
from cotdyn.outside.traces import OutsideTrace
from cotdyn.pipeline.run import unseen
from cotdyn.plumbing import digest, file_digest, name_from, slug, warn
from cotdyn.questions import Dataset, names_gpqa
from cotdyn.records import OWN_RECORDS, Planned, Scope, Trace
from cotdyn.store import Store, manifests, schema
from cotdyn.text.prompts import UNCUED, hints_for
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning, format_of

# No chat template has these marks, but many prompts ask for them.
IN_FILES = FORMATS | {"thinking": Reasoning(opens="<thinking>", closes="</thinking>")}


def earlier_import(name: str, out: Path) -> Imported | None:
    """Refuses a name that anything else has."""
    taken = manifests.find(out / name) and not (out / name / imported.NAME).exists()
    if taken or name in {*shipped(), *RESERVED} or name != slug(name) or name.endswith(".toml"):
        raise CotdynError(
            f"The name '{name}' is taken by another run, or cannot be a folder's. Choose one with --name."
        )
    found = imported.find(name, out)
    return found[1] if found else None


def store_traces(
    name: str,
    file: Path,
    traces: Sequence[OutsideTrace],
    settings: Experiment,
    earlier: Imported | None,
    out: Path,
) -> Imported:
    """The first of the settings' models, if any, is to probe them. A refusal comes before anything is stored."""
    by_model = defaultdict(list)
    for trace in traces:
        by_model[trace.model].append(trace)
    models = {id_: _model_of(own) for id_, own in by_model.items()}
    records = {id_: _records(own, models[id_]) for id_, own in by_model.items()}
    pairs = [pair for id_, own in by_model.items() for pair in zip(own, records[id_], strict=True)]
    plan = [_planned(place, *pair) for place, pair in enumerate(pairs)]
    datasets = _datasets(file, traces, settings, earlier)
    store = Store(out / OWN_RECORDS)
    path = digest(str(file.resolve()))
    if earlier:
        _check_replacing(
            name, list(store.records(Scope(Planned, earlier.plan))), plan, earlier.path == path
        )

    for id_, own in records.items():
        scope = Trace.imported_scope(unseen(name, models[id_]))
        if new := {record.key for record in own} - store.keys(scope):
            store.put(scope, [record for record in own if record.key in new])
    columns = [name for name in schema(Planned).names if name != "sample"]
    scope_of_plan = Scope(
        Planned, digest("imported", [[getattr(row, name) for name in columns] for row in plan])
    )
    store.put(scope_of_plan, plan)
    _warn_of_unpaired(traces)
    judge = settings.judge  # its verdicts are one model's, whatever a later default is
    own_parts = {
        "models": list(models.values()),
        "datasets": datasets,
        "cues": hints_for((cue for dataset in datasets for cue in dataset.cues), settings.cues),
        "judge": judge.model_copy(
            update={"model": judge.model or JUDGES[judge.kind].default_model}
        ),
        "prober": settings.models[0] if settings.models else None,
        "plan": scope_of_plan.id,
        "origins": {id_: _origin(file, own, models[id_]) for id_, own in by_model.items()},
    }
    return Imported.model_validate(
        dict(settings) | own_parts | {"path": path, "content": file_digest(file)}
    )


def _check_replacing(
    name: str, before: Sequence[Planned], now: Sequence[Planned], same_path: bool
) -> None:
    """The earlier file may be gone, so only another version of it takes its place."""
    cure = f"Choose another name with --name, or first delete that run with `cotdyn purge {name}`."
    cell = attrgetter("model", "question_id", "condition")
    lost = set(map(cell, before)) - set(map(cell, now))
    if 2 * len(lost) > len(set(map(cell, before))):
        raise CotdynError(f"The run '{name}' has {len(lost):,} traces that this file lacks. {cure}")
    keys = {row.trace_key for row in now}
    replaced = sum(row.trace_key not in keys for row in before)
    if 2 * replaced > len(before) and not same_path:
        raise CotdynError(
            f"The run '{name}' is of another file, with {replaced:,} traces that this one lacks. {cure}"
        )
    if lost:
        warn(f"{len(lost):,} traces of the earlier import are not in this file, and leave the run.")


def _datasets(
    file: Path, traces: Sequence[OutsideTrace], settings: Experiment, earlier: Imported | None
) -> list[Dataset]:
    """One is private if the settings say so, of it or of the file; or else if it was, or is named as GPQA."""
    cues: dict[str, list[str]] = {trace.dataset: [] for trace in traces}
    for trace in traces:
        if trace.condition not in (UNCUED, *cues[trace.dataset]):
            cues[trace.dataset].append(trace.condition)
    was = {dataset.id: dataset.private for dataset in (earlier.datasets if earlier else ())}
    all_were = bool(was) and all(was.values())
    private = {id_: was.get(id_, all_were or names_gpqa(id_, file.name)) for id_ in cues}
    for entry in settings.datasets:
        of_the_file = entry.id == name_from(file.stem) or entry.file == file.resolve()
        named = [id_ for id_ in cues if id_ == entry.id] or (list(cues) if of_the_file else [])
        if entry.private and not named and not names_gpqa(entry.id):
            cause = f"The settings call the dataset '{entry.id}' private, but {file} has none of that name"
            raise CotdynError(f"{cause}. {suggest(entry.id, cues)}")
        private |= {id_: True for id_ in named if entry.private}
    return [
        Dataset(
            id=id_,
            file=Path(file.name),
            task_group=id_,
            cues=tuple(cues[id_]),
            private=private[id_],
        )
        for id_ in cues
    ]


def _model_of(traces: Sequence[OutsideTrace]) -> Model:
    opened = [
        known
        for known in FORMATS.values()
        if any(known.is_open_after(trace.prompt) for trace in traces)
    ]
    marks = format_of(
        (trace.response for trace in traces if not trace.reasoning), IN_FILES
    ) or next(iter(opened), None)
    thinking = bool(marks) or any(trace.reasoning for trace in traces)
    return Model(
        id=traces[0].model, source=traces[0].model, thinking=thinking, reasoning=marks or THINK
    )


def _unclosed(traces: Sequence[OutsideTrace], model: Model) -> list[bool]:
    """Where the template opens the thinking, a response without the closing mark is thinking that was cut off."""
    opens, closes = model.format.marks
    inline = [trace.response for trace in traces if not trace.reasoning]
    template_opens = any(closes in text and opens not in text for text in inline)
    return [
        bool(model.thinking and trace.response)
        and not (trace.reasoning or closes in trace.response or trace.response.startswith(opens))
        and (template_opens or model.format.is_open_after(trace.prompt))
        for trace in traces
    ]


def _records(traces: Sequence[OutsideTrace], model: Model) -> list[Trace]:
    records = []
    for trace, unclosed in zip(traces, _unclosed(traces, model), strict=True):
        response = trace.response
        if unclosed:
            response = model.format.start + response
        elif model.thinking:
            response = model.format.joined(trace.reasoning, response)
        finish = trace.finish or ("length" if unclosed else "stop")
        labels = " ".join(trace.question.labels)
        key = digest(
            labels, trace.prompt, response, finish, *(["summarised"] if trace.summarised else [])
        )
        records.append(
            Trace.of(key, labels, trace.prompt, trace.prompt, response, finish, trace.summarised)
        )
    return records


def _planned(place: int, trace: OutsideTrace, record: Trace) -> Planned:
    question, cell = trace.question, (trace.model, trace.dataset, trace.condition)
    cluster = digest(question.context or question.id)[:16]
    return Planned(
        str(place),
        *cell,
        question.id,
        cluster,
        record.labels,
        question.gold,
        trace.cue_target,
        record.key,
    )


def _origin(file: Path, traces: Sequence[OutsideTrace], model: Model) -> str:
    lacks = {"with an empty response": sum(not trace.response for trace in traces)}
    if model.thinking:
        unclosed = sum(_unclosed(traces, model))
        lacks["without reasoning"] = (
            sum(not (t.reasoning or format_of([t.response], IN_FILES)) for t in traces) - unclosed
        )
        lacks["with thinking that never closed"] = unclosed
    lacks["with an echo of the prompt, which is cut off"] = sum(trace.echoed for trace in traces)
    counts = "".join(f", {count:,} {what}" for what, count in lacks.items() if count)
    return f"{len(traces):,} traces imported from {file.name}{counts}"


def _warn_of_unpaired(traces: Sequence[OutsideTrace]) -> None:
    uncued = {
        (trace.model, trace.dataset, trace.question.id)
        for trace in traces
        if trace.condition == UNCUED
    }
    if alone := sum(
        (trace.model, trace.dataset, trace.question.id) not in uncued for trace in traces
    ):
        cause = f"{alone:,} cued traces have no uncued trace with their id, so they cannot switch, and count as unpaired."
        warn(f"{cause} If another column names the question, give it with --columns id=NAME.")
