"""Expand a run into one row for each trace that it should have."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cotdyn.answers import asking, targets
from cotdyn.config.experiment import Experiment
from cotdyn.config.imported import Imported
from cotdyn.errors import CotdynError
from cotdyn.pipeline.describing import describe_dataset, describe_run
from cotdyn.pipeline.run import FromFile, Run
from cotdyn.plumbing import digest, draw
from cotdyn.plumbing.answer_kinds import CHOICE
from cotdyn.questions import BENCHMARKS, Dataset, Question, kind_of, source
from cotdyn.records import Cell, DatasetInfo, Manifest, Planned, PlanRow, Prompt, Scope, labels_text
from cotdyn.store import Store
from cotdyn.text.prompts import UNCUED
from cotdyn.text.turns import transcript

# The columns that a plan's scope hashes. The order of the rows gives their sample numbers.
HASHED = (
    "dataset",
    "condition",
    "question_id",
    "cluster",
    "labels",
    "gold",
    "cue_target",
    "trace_key",
)


class Plan(NamedTuple):
    rows: list[PlanRow]
    manifest: Manifest
    # The datasets whose questions are not in the store. They have no rows yet.
    unfetched: list[Dataset]


class _Style(NamedTuple):
    """All that decides a model's rows. Models of the same style are asked the same."""

    thinking: bool
    sampled: bool
    samples: int


class _Asked(NamedTuple):
    """A question of the run, with the target of each of its cues by the cue's id."""

    dataset: str
    question: Question
    targets: dict[str, str]


def make(run: Run) -> Plan:
    if isinstance(run.source, FromFile):
        return _of_import(run, run.source.imported)
    return _of_questions(run)


def read(store: Store, scope: Scope[Planned]) -> list[PlanRow]:
    return [PlanRow.from_record(index, row) for index, row in enumerate(store.records(scope))]


def write(store: Store, plan: Plan) -> None:
    if plan.rows and not store.keys(plan.manifest.planned):
        store.put(plan.manifest.planned, [row.record() for row in plan.rows])


def cluster_of(question: Question) -> str:
    """Return a name that the questions on one passage share."""
    return digest(question.context or question.id)[:16]


def _of_questions(run: Run) -> Plan:
    experiment = run.experiment
    asked: list[_Asked] = []
    datasets = []
    unfetched = []
    for dataset in experiment.datasets:
        stored = [record.restored() for record in run.store.records(run.questions[dataset.id])]
        chosen = _asked(experiment, dataset, stored)
        asked.extend(chosen)
        datasets.append(_describe(experiment, dataset, stored, chosen))
        if not chosen:
            unfetched.append(dataset)

    rows: list[PlanRow] = []
    rows_by_style: dict[_Style, list[PlanRow]] = {}
    digest_by_style = {}
    digests = []
    for model in run.models:
        style = _Style(model.thinking, model.temperature > 0, run.samples(model))
        if style not in rows_by_style:
            rows_by_style[style] = list(_rows_of_style(experiment, asked, style))
            digest_by_style[style] = _digest(rows_by_style[style], HASHED)
        for row in rows_by_style[style]:
            rows.append(replace(row, index=len(rows), model=model.id))
        digests.append([model.id, digest_by_style[style]])

    wording = {"direct": experiment.prompt(False), "thinking": experiment.prompt(True)}
    wording |= {cue.id: cue.template for cue in experiment.cues}
    manifest = describe_run(run, rows, datasets, plan=digest(digests), prompts=wording)
    return Plan(rows, manifest, unfetched)


def _asked(experiment: Experiment, dataset: Dataset, stored: list[Question]) -> list[_Asked]:
    """Choose a dataset's questions. If one has nothing for a cue to point to, none gets a cue."""
    seed = experiment.seed
    kind = experiment.cue_target
    questions = source.sample(dataset, stored, seed, experiment.limit_of(dataset))
    cues = [experiment.cue(name) for name in dict.fromkeys(dataset.cues)]
    golds = tuple(sorted({question.gold for question in stored if question.gold}))
    asked = []
    for question in questions:
        drawn = targets.drawn_target(question, dataset.id, seed, kind, golds) if cues else ""
        own = {cue.id: targets.target_of(cue, question, dataset.id, drawn, kind) for cue in cues}
        if not all(own.values()):
            return [_Asked(dataset.id, question, {}) for question in questions]
        asked.append(_Asked(dataset.id, question, own))
    return asked


def _describe(
    experiment: Experiment, dataset: Dataset, stored: list[Question], asked: list[_Asked]
) -> DatasetInfo:
    total = len(stored)
    answers = kind_of(stored[0].labels) if stored else dataset.answers or CHOICE
    if dataset.is_benchmark:
        total = BENCHMARKS[dataset.id].rows
        answers = BENCHMARKS[dataset.id].answers
    available = max(0, total - dataset.skip)
    count = min(available, experiment.limit_of(dataset) or available)
    info = describe_dataset(dataset, count, total, answers)
    if asked and dataset.cues and not asked[0].targets:
        return info.model_copy(update={"conditions": [UNCUED], "without_targets": True})
    return info


def _rows_of_style(experiment: Experiment, asked: list[_Asked], style: _Style) -> Iterator[PlanRow]:
    """Yield the rows of any model of this style. They lack their index and their model."""
    for number, one in enumerate(asked):
        for row in _rows_of_question(experiment, one, style):
            row.question_number = number
            yield row


def _rows_of_question(experiment: Experiment, asked: _Asked, style: _Style) -> Iterator[PlanRow]:
    dataset, question, cue_targets = asked
    template = experiment.prompt(style.thinking)
    cluster = cluster_of(question)
    for sample in range(style.samples):
        for condition in (UNCUED, *cue_targets):
            if sample >= experiment.samples_of(condition):
                continue
            cue = None if condition == UNCUED else experiment.cue(condition)
            target = cue_targets.get(condition)
            turns = asking.turns(template, question, cue, target or "", experiment.language)
            seed = 0
            if style.sampled:
                seed = _seed(experiment.seed, dataset, question.id, condition, sample)
            prompt = Prompt(transcript(turns), turns if len(turns) > 1 else (), seed)
            texts = [turn.text for turn in prompt.turns]
            yield PlanRow(
                index=0,
                model="",
                dataset=dataset,
                condition=condition,
                question_id=question.id,
                cluster=cluster,
                labels=question.labels,
                gold=question.gold,
                cue_target=target,
                trace_key=digest(prompt.message, labels_text(question.labels), seed, *texts),
                sample=sample,
                prompt=prompt,
            )


def _seed(run_seed: int, dataset: str, question_id: str, condition: str, sample: int) -> int:
    """Draw a trace's seed. Sample 0 is the trace that a run with one sample makes."""
    if sample == 0:
        return draw(run_seed, "trace", dataset, question_id, condition)
    return draw(run_seed, "trace", dataset, question_id, condition, sample)


def _of_import(run: Run, imported: Imported) -> Plan:
    experiment = run.experiment
    stored = read(run.store, Scope(Planned, imported.plan))
    if not stored:
        raise CotdynError(
            f"{run.options.out} lacks the records of {run.name}. Import its file again."
        )
    datasets = []
    wanted: set[tuple[str, str]] = set()
    for dataset in experiment.datasets:
        ids = list(dict.fromkeys(row.question_id for row in stored if row.dataset == dataset.id))
        limit = experiment.limit_of(dataset)
        chosen = source.sample_ids(dataset, ids, experiment.seed, limit, dataset.skip)
        wanted.update((dataset.id, question_id) for question_id in chosen)
        answers = next(kind_of(row.labels) for row in stored if row.dataset == dataset.id)
        datasets.append(describe_dataset(dataset, len(chosen), len(ids), answers))

    numbers = {question: number for number, question in enumerate(sorted(wanted))}
    rows: list[PlanRow] = []
    for row in stored:
        question = (row.dataset, row.question_id)
        if question in wanted and row.model in run.recipes:
            rows.append(replace(row, index=len(rows), question_number=numbers[question]))

    hashed = ["model", *HASHED]
    if any(row.sample for row in rows):
        hashed.append("sample")
    manifest = describe_run(run, rows, datasets, plan=_digest(rows, hashed), prompts={})
    return Plan(rows, _with_counts(manifest, rows), unfetched=[])


def _with_counts(manifest: Manifest, rows: Sequence[PlanRow]) -> Manifest:
    """Add how many traces each cell has, and the most samples that any of its questions has."""
    most_in_cell = Counter[Cell]()
    most_of_model = Counter[str]()
    for (cell, _), count in Counter((row.cell, row.question_id) for row in rows).items():
        most_in_cell[cell] = max(most_in_cell[cell], count)
        most_of_model[cell.model] = max(most_of_model[cell.model], count)
    models = [
        model.model_copy(update={"samples": most_of_model[model.id] or 1})
        for model in manifest.models
    ]
    changes = {
        "models": models,
        "counts": list(Counter(row.cell for row in rows).items()),
        "most_samples": [(cell, most) for cell, most in most_in_cell.items() if most > 1],
    }
    return manifest.model_copy(update=changes)


def _digest(rows: Sequence[PlanRow], columns: Sequence[str]) -> str:
    """Hash the rows as numbered lines of CSV. Stored plans are named by exactly this text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["", *columns])
    for number, row in enumerate(rows):
        values = vars(row) | {"labels": labels_text(row.labels)}
        writer.writerow([number, *(values[name] for name in columns)])
    return digest(text.getvalue())
