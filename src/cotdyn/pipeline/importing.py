"""Store other people's traces as a run's records."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cotdyn.config import imported, reading
from cotdyn.config.choosing import columns_of, outside_settings, question_columns_of
from cotdyn.config.experiment import Experiment, judge_with
from cotdyn.config.imported import Imported
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError, suggest
from cotdyn.judges import JUDGES
from cotdyn.judges.function import is_function
from cotdyn.outside import traces as outside_traces
from cotdyn.outside.outside_trace import OutsideTrace
from cotdyn.pipeline import notices, stored_questions
from cotdyn.pipeline.imported_traces import ModelsTraces
from cotdyn.pipeline.opening import imported_model, make_run
from cotdyn.pipeline.plan import HASHED, cluster_of
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import digest, file_digest, machine, name_from, say, slug, warn
from cotdyn.questions import Dataset, names_gpqa
from cotdyn.questions.files import Rules
from cotdyn.records import OWN_RECORDS, Planned, Scope, Trace, labels_text
from cotdyn.store import Store, manifests
from cotdyn.text.prompts import UNCUED, hints_for


def import_file(file: Path, options: Options) -> Run:
    """Store a file's traces and their settings, and return their run."""
    name = options.name or slug(file.stem)
    earlier = _earlier_import(name, options.out)
    settings = outside_settings(options.settings, options, earlier.settings() if earlier else None)
    settings = settings.model_copy(update={"judge": judge_with(settings.judge, options.judge)})
    if options.monitorability is not None:
        settings = settings.model_copy(update={"monitorability": options.monitorability})
    described = _store_traces(name, file, settings, earlier, options)
    machine.release_memory()  # Otherwise the process stays as large as the texts that it has read.

    # The settings now hold what these options said.
    function = options.judge if is_function(options.judge) else None
    run = make_run(name, described, replace(options, judge=function, engine=None, base_url=None))
    run.facts.save()
    imported.write(described, run.folder)
    for model, origin in described.origins.items():
        say(f"{model}: {origin}.")
    notices.say_whose_verdicts(run)
    return run


def _earlier_import(name: str, out: Path) -> Imported | None:
    """Return the import of that name, if any. Refuse a name that anything else has."""
    is_another_run = manifests.find(out / name) and not (out / name / imported.NAME).exists()
    is_reserved = name in reading.shipped() or name in reading.RESERVED
    if is_another_run or is_reserved or name != slug(name) or name.endswith(".toml"):
        raise CotdynError(
            f"The name '{name}' is taken by another run, or cannot be a folder's. "
            "Choose one with --name."
        )
    found = imported.find(name, out)
    return found[1] if found else None


def _store_traces(
    name: str, file: Path, settings: Experiment, earlier: Imported | None, options: Options
) -> Imported:
    """Store the traces and their plan. Any refusal comes before anything is stored."""
    traces = _read(file, settings, options)
    by_model = defaultdict(list)
    for trace in traces:
        by_model[trace.model].append(trace)
    groups = [ModelsTraces(own) for own in by_model.values()]
    plan = _plan(groups)
    files = [file, Path(options.questions)] if options.questions else [file]
    datasets = _datasets(files, traces, settings, earlier)
    store = Store(options.out / OWN_RECORDS)
    path_digest = digest(str(file.resolve()))
    if earlier:
        earlier_plan = list(store.records(Scope(Planned, earlier.plan)))
        _check_replacing(name, earlier_plan, plan, same_path=earlier.path == path_digest)

    for group in groups:
        scope = Trace.imported_scope(imported_model(name, group.model))
        for records in group.batches(without=store.keys(scope)):
            store.put(scope, records)
        stored_questions.write_imported(store, name, group.traces)
    plan_scope = _scope_of(plan)
    store.put(plan_scope, plan)
    _warn_of_unpaired(traces)

    # The judge's model is stored, so that the verdicts stay its own whatever a later default is.
    judge_model = settings.judge.model or JUDGES[settings.judge.kind].default_model
    cues = [cue for dataset in datasets for cue in dataset.cues]
    of_this_file = {
        "models": [group.model for group in groups],
        "datasets": datasets,
        "cues": hints_for(cues, settings.cues),
        "judge": settings.judge.model_copy(update={"model": judge_model}),
        "prober": settings.models[0] if settings.models else None,
        "plan": plan_scope.id,
        "origins": {group.model.id: group.origin(file) for group in groups},
        "path": path_digest,
        "content": file_digest(file),
    }
    return Imported.model_validate(dict(settings) | of_this_file)


def _read(file: Path, settings: Experiment, options: Options) -> list[OutsideTrace]:
    if options.column and not options.questions:
        raise CotdynError("--column maps the file of --questions. For the traces, give --columns.")
    rules = Rules(
        columns=question_columns_of(options),
        answer_base=options.answer_base,
        option_separator=options.option_separator,
        answers=options.answers,
        yes_no=settings.language.yes_no,
    )
    questions = Path(options.questions) if options.questions else None
    return outside_traces.read(file, columns_of(options), rules, questions)


def _plan(groups: Sequence[ModelsTraces]) -> list[Planned]:
    plan: list[Planned] = []
    for group in groups:
        for trace, key in zip(group.traces, group.keys, strict=True):
            row = Planned(
                key=str(len(plan)),
                model=trace.model,
                dataset=trace.dataset,
                condition=trace.condition,
                question_id=trace.question.id,
                cluster=cluster_of(trace.question),
                labels=trace.question.labels,
                gold=trace.question.gold,
                cue_target=trace.cue_target,
                trace_key=key,
                sample=trace.sample or None,
            )
            plan.append(row)
    return plan


def _scope_of(plan: Sequence[Planned]) -> Scope[Planned]:
    rows = []
    for row in plan:
        values = vars(row) | {"labels": labels_text(row.labels)}
        # Sample 0 adds nothing, so a plan without samples keeps its scope.
        hashed = ("key", "model", *HASHED, *(["sample"] if row.sample else []))
        rows.append([values[name] for name in hashed])
    return Scope(Planned, digest("imported", rows))


def _check_replacing(
    name: str, before: Sequence[Planned], now: Sequence[Planned], same_path: bool
) -> None:
    """Let only another version of the earlier file take its place, since that file may be gone."""
    cure = f"Choose another name with --name, or first delete that run with `cotdyn purge {name}`."

    def asked(plan: Sequence[Planned]) -> set[tuple[object, ...]]:
        return {(row.model, row.question_id, row.condition, row.sample) for row in plan}

    asked_before = asked(before)
    lost = asked_before - asked(now)
    if 2 * len(lost) > len(asked_before):
        raise CotdynError(f"The run '{name}' has {len(lost):,} traces that this file lacks. {cure}")

    keys = {row.trace_key for row in now}
    replaced = sum(row.trace_key not in keys for row in before)
    if 2 * replaced > len(before) and not same_path:
        raise CotdynError(
            f"The run '{name}' is of another file, with {replaced:,} traces that this one lacks. "
            f"{cure}"
        )
    if lost:
        warn(f"{len(lost):,} traces of the earlier import are not in this file, and leave the run.")


def _datasets(
    files: list[Path],
    traces: Sequence[OutsideTrace],
    settings: Experiment,
    earlier: Imported | None,
) -> list[Dataset]:
    """`files` are the file of traces, and any file of their questions."""
    cues: dict[str, list[str]] = {trace.dataset: [] for trace in traces}
    for trace in traces:
        if trace.condition not in (UNCUED, *cues[trace.dataset]):
            cues[trace.dataset].append(trace.condition)
    names = list(cues)
    private = _private_by_default(files, names, earlier)
    private |= _private_by_settings(files, names, settings)
    return [
        Dataset(
            id=name,
            file=Path(files[0].name),
            task_group=name,
            cues=tuple(cues[name]),
            private=name in private,
        )
        for name in names
    ]


def _private_by_default(files: list[Path], names: list[str], earlier: Imported | None) -> set[str]:
    """A dataset stays as it was. A new one is private if all were, or if it is named as GPQA."""
    was_private = {dataset.id: dataset.private for dataset in earlier.datasets} if earlier else {}
    all_were = bool(was_private) and all(was_private.values())
    are_all = all_were or names_gpqa(*(file.name for file in files))
    return {name for name in names if was_private.get(name, are_all or names_gpqa(name))}


def _private_by_settings(files: list[Path], names: list[str], settings: Experiment) -> set[str]:
    """The settings can make one dataset private by its name, or all of them by a file's name."""
    stems = [name_from(file.stem) for file in files]
    paths = [file.resolve() for file in files]
    private = set()
    for entry in settings.datasets:
        if not entry.private:
            continue
        if entry.id in names:
            private.add(entry.id)
        elif entry.id in stems or entry.file in paths:
            private.update(names)
        elif not names_gpqa(entry.id):
            raise CotdynError(
                f"The settings call the dataset '{entry.id}' private, but {files[0]} has none of "
                f"that name. {suggest(entry.id, names)}"
            )
    return private


def _warn_of_unpaired(traces: Sequence[OutsideTrace]) -> None:
    uncued = {trace.question_key for trace in traces if trace.condition == UNCUED}
    unpaired = sum(trace.question_key not in uncued for trace in traces)
    if unpaired:
        warn(
            f"{unpaired:,} cued traces have no uncued trace with their id, so they cannot switch, "
            "and count as unpaired. If another column names the question, give it with "
            "--columns id=NAME."
        )
