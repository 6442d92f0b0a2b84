"""Choose the records of one run for a bundle, and withhold the texts that must not travel."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from cotdyn.errors import CotdynError
from cotdyn.pipeline import by_id, edit_rows, plan
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import prepare
from cotdyn.plumbing import warn
from cotdyn.questions.benchmarks import credit
from cotdyn.records import (
    NoCotAnswer,
    Probe,
    Reading,
    Record,
    ReleasedProbe,
    Scope,
    StoredQuestion,
    Trace,
    TraceRow,
)
from cotdyn.store import bundle
from cotdyn.store.columns import to_table


def archive(run: Run, path: Path, name_questions: bool) -> int:
    """Write the run's bundle, and return how many probed traces it holds.

    A private dataset keeps its numbers, and loses every text. With `name_questions`, each public
    benchmark's questions go by their ids.
    """
    survey = prepare(run)
    joined = survey.joined
    probed = sum(row.complete for row in joined.traces)
    _check_answers_may_travel(joined)
    _check_complete(run, joined, probed)
    plan.write(run.store, survey.plan)

    named: by_id.Questions = {}
    for dataset in joined.manifest.datasets:
        if name_questions and dataset.benchmark and not dataset.private:
            for stored in run.store.records(run.questions[dataset.id]):
                named[dataset.id, stored.key] = stored.restored()
    credits = {dataset: credit(dataset) for dataset, _ in named}
    manifest = joined.manifest.model_copy(update={"by_id": credits})
    bundle.write(path, manifest, _tables(joined, named))
    return probed


def _check_answers_may_travel(joined: Joined) -> None:
    for dataset in joined.manifest.datasets:
        if dataset.private and dataset.is_open:
            raise CotdynError(
                f"{dataset.id} is private, and its tables cannot be rebuilt without its open "
                "answers, which are text. Leave it out of the bundle with --datasets."
            )


def _check_complete(run: Run, joined: Joined, probed: int) -> None:
    """Refuse options that are plainly not the run's, and warn of what the bundle will lack."""
    manifest = joined.manifest
    missing = sum(manifest.cells().values()) - probed
    unjudged = len(joined.unjudged)
    last = run.previous
    if last:
        same_settings = last.seed == manifest.seed and last.judge.scope == manifest.judge.scope
        if (missing or unjudged) and not same_settings:
            raise CotdynError(
                f"{run.name} last ran with seed {last.seed} and the judge {last.judge.name}, and "
                "these settings lack records. Give the --seed and --judge that the run had."
            )
        left_out = [addition for addition in last.additions if addition not in manifest.additions]
        if left_out:
            warn(
                f"{run.name} last ran with {', '.join(left_out)}. "
                "To bundle those too, give the options that it had."
            )
    if not probed:
        raise CotdynError(
            f"{run.options.out} holds no probed traces of {run.name}. Run it first, or check --out."
        )
    if missing or unjudged:
        warn(
            f"The run is incomplete: {missing:,} traces are missing, and {unjudged:,} are unjudged."
        )
    if joined.missing_edits:
        warn(f"The controls are incomplete: {joined.missing_edits:,} of their records are missing.")


def _records_used(joined: Joined) -> Iterator[tuple[Scope, str | None, TraceRow]]:
    """Yield the scope and key of each record that the run uses, and the trace that it is about."""
    manifest = joined.manifest
    for released in joined.released:
        row = released.trace
        model = manifest.model(row.model)
        yield model.scope(Trace), row.trace_key, row
        yield model.scope(Reading), row.reading_key, row
        yield model.scope(Probe), row.probe_key, row
        yield model.scope(NoCotAnswer), row.no_cot_key, row
        yield model.scope(ReleasedProbe), released.stored_key, row
        yield manifest.verdicts, row.cot_verdict_key, row
        yield manifest.verdicts, row.twin_flag_key, row
        yield manifest.verdicts, row.reply_verdict_key, row
    for edit in joined.edits:
        for scope, key in edit_rows.records_used(manifest, edit):
            yield scope, key, edit.edit.trace


def _tables(joined: Joined, named: by_id.Questions) -> Iterator[tuple[Scope, pa.Table]]:
    """Yield the records to archive, one scope at a time."""
    manifest = joined.manifest
    private_datasets = set(manifest.private)
    keys: dict[Scope, set[str]] = defaultdict(set)
    keys[manifest.verdicts].update(manifest.judge.planted)
    private_keys = set()
    named_traces = {}
    for scope, key, row in _records_used(joined):
        if key is None:
            continue
        keys[scope].add(key)
        if row.dataset in private_datasets:
            private_keys.add(key)
        if scope.kind is Trace and (row.dataset, row.question_id) in named:
            named_traces[key] = row

    def publishable(record: Record) -> Record:
        if record.key in private_keys:
            no_texts: dict[str, Any] = dict.fromkeys(record.TEXTS)
            return replace(record, **no_texts)
        if isinstance(record, Trace) and record.key in named_traces:
            row = named_traces[record.key]
            return by_id.withheld(record, row.dataset, named[row.dataset, row.question_id])
        return record

    yield from _questions(joined, withheld=private_datasets | {name for name, _ in named})
    # A plan is not sorted, since its order is the order of the tables.
    yield manifest.planned, joined.store.read(manifest.planned)
    for scope, wanted in keys.items():
        if scope.kind.TEXTS:
            records = map(publishable, joined.store.records(scope, wanted))
            yield scope, to_table(scope.kind, records).sort_by("key")
        else:
            yield scope, joined.store.read(scope, keys=wanted).sort_by("key")


def _questions(joined: Joined, withheld: set[str]) -> Iterator[tuple[Scope, pa.Table]]:
    """Yield the questions that were asked, but for those of the withheld datasets."""
    asked: dict[Scope, set[str]] = defaultdict(set)
    barred = set()
    for model in joined.manifest.models:
        for row in joined.traces_by_model[model.id]:
            scope = Scope(StoredQuestion, model.questions[row.dataset])
            asked[scope].add(row.question_id)
            if row.dataset in withheld:
                barred.add(scope)
    for scope, ids in asked.items():
        if scope not in barred:
            yield scope, joined.store.read(scope, keys=ids).sort_by("key")
