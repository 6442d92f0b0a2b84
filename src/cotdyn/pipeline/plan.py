"""Expand a run into one row per trace that it should have, and describe it in a manifest."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cotdyn.answers import asking
from cotdyn.config.choices import CONTROLS
from cotdyn.config.controls import Control
from cotdyn.config.experiment import Experiment, conditions
from cotdyn.config.imported import Imported
from cotdyn.errors import CotdynError
from cotdyn.judges.planted import planted
from cotdyn.models.entry import Serving
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import digest, draw, machine
from cotdyn.questions import BENCHMARKS, Dataset, Question, source
from cotdyn.records import (
    CONTROL_KINDS,
    MODEL_KINDS,
    Cell,
    ControlInfo,
    DatasetInfo,
    JudgeInfo,
    Manifest,
    ModelInfo,
    Planned,
    Recipe,
    Scope,
)
from cotdyn.store import schema
from cotdyn.store.edits import CONTINUING, FIRST
from cotdyn.text import prompts
from cotdyn.text.prompts import UNCUED


class _Style(NamedTuple):
    """Models of one style get the same rows."""

    thinking: bool
    sampled: bool
    samples: int


class Plan(NamedTuple):
    rows: (
        pd.DataFrame
    )  # Planned's columns; a trace's `message`, `turns` and `seed`; a question's `turn`, for shards
    manifest: Manifest
    unfetched: list[Dataset]


def make(run: Run) -> Plan:
    return _of_import(run, run.imported) if run.imported else _of_questions(run)


def _of_import(run: Run, imported: Imported) -> Plan:
    experiment, rows = run.experiment, run.store.read(Scope(Planned, imported.plan)).to_pandas()
    if rows.empty:
        raise CotdynError(
            f"{run.options.out} lacks the records of {run.name}. Import its file again."
        )
    datasets, wanted = [], pd.Series(False, rows.index)
    for dataset in experiment.datasets:
        ids = rows.question_id[rows.dataset == dataset.id].unique().tolist()
        chosen = source.sample_ids(dataset, ids, experiment.seed, experiment.limit)
        wanted |= (rows.dataset == dataset.id) & rows.question_id.isin(chosen)
        datasets.append(_describe_dataset(dataset, len(chosen), len(ids)))
    rows = rows[wanted & rows.model.isin(list(run.recipes))].reset_index(drop=True)
    content = digest(rows[schema(Planned).names].drop(columns=["key", "sample"]).to_csv())
    rows = rows.assign(
        key=rows.index.astype(str), turn=rows.groupby(["dataset", "question_id"]).ngroup()
    )
    counts = [
        (Cell(*cell), count)
        for cell, count in rows.groupby(list(Cell._fields), sort=False).size().items()
    ]
    return Plan(
        rows.assign(message="", turns="", seed=0),
        _manifest(run, rows, datasets, content, {}, counts),
        [],
    )


def _of_questions(run: Run) -> Plan:
    """A dataset whose questions are not in the store has no rows yet."""
    experiment, chosen, datasets = run.experiment, {}, []
    for dataset in experiment.datasets:
        questions = [stored.restored() for stored in run.store.records(run.questions[dataset.id])]
        chosen[dataset.id] = source.sample(dataset, questions, experiment.seed, experiment.limit)
        total = BENCHMARKS[dataset.id].rows if dataset.is_benchmark else len(questions)
        datasets.append(_describe_dataset(dataset, min(total, experiment.limit or total), total))

    styles = {
        model.id: _Style(model.thinking, model.temperature > 0, run.samples(model))
        for model in run.models
    }
    shared = {style: _rows(experiment, chosen, style) for style in set(styles.values())}
    rows = pd.concat(
        [shared[style].assign(model=name) for name, style in styles.items()], ignore_index=True
    )
    rows["key"] = rows.index.astype(str)
    hashed = [name for name in schema(Planned).names if name not in ("key", "model", "sample")]
    # The order of the rows gives their sample numbers.
    contents = {style: digest(frame[hashed].to_csv()) for style, frame in shared.items()}

    content = digest([[name, contents[style]] for name, style in styles.items()])
    texts = experiment.prompts.model_dump() | {cue.id: cue.template for cue in experiment.cues}
    unfetched = [dataset for dataset in experiment.datasets if not chosen[dataset.id]]
    return Plan(rows, _manifest(run, rows, datasets, content, texts), unfetched)


def _manifest(
    run: Run,
    rows: pd.DataFrame,
    datasets: list[DatasetInfo],
    plan: str,
    texts: dict[str, str],
    counts: list[tuple[Cell, int]] | None = None,
) -> Manifest:
    experiment = run.experiment
    origins = run.imported.origins if run.imported else {}
    return Manifest(
        name=run.name,
        seed=experiment.seed,
        steps=experiment.steps,
        cued_samples=experiment.cued_samples,
        cue_target=experiment.cue_target,
        narrowed=run.narrowed,
        models=[
            _describe_model(how, origins.get(name, ""), run.samples(how.model))
            for name, how in run.recipes.items()
        ],
        datasets=datasets,
        cues={cue.id: cue.description for cue in experiment.cues},
        prompts=texts,
        judge=describe_judge(run),
        controls=[describe_control(run, control, rows) for control in experiment.controls],
        audit=run.audits,
        paired=experiment.paired if set(experiment.paired or ()) <= set(run.recipes) else None,
        plan=plan,
        engine=run.engine,
        environment=run.previous.environment if run.previous else machine.environment(),
        snapshots=run.stand_ins,
        counts=counts,
    )


def _rows(experiment: Experiment, chosen: dict[str, list[Question]], style: _Style) -> pd.DataFrame:
    template, rows = (
        experiment.prompts.thinking if style.thinking else experiment.prompts.direct,
        [],
    )
    pairs = [
        (dataset, question) for dataset in experiment.datasets for question in chosen[dataset.id]
    ]
    for turn, (dataset, question) in enumerate(pairs):
        target = asking.cue_target(question, dataset.id, experiment.seed, experiment.cue_target)
        labels = " ".join(question.labels)
        row = {
            "dataset": dataset.id,
            "question_id": question.id,
            "labels": labels,
            "gold": question.gold,
            "turn": turn,
        }
        row["cluster"] = digest(question.context or question.id)[:16]
        for sample, condition in product(range(style.samples), conditions(dataset)):
            if sample >= experiment.samples_of(condition):
                continue
            cue = None if condition == UNCUED else experiment.cue(condition)
            said = asking.turns(template, question, cue, target)
            message, turns = prompts.transcript(said), said if len(said) > 1 else ()
            identity = [dataset.id, question.id, condition, *([sample] if sample else [])]
            seed = draw(experiment.seed, "trace", *identity) if style.sampled else 0
            asked = {
                "message": message,
                "turns": turns,
                "seed": seed,
                "trace_key": digest(message, labels, seed, *turns),
            }
            rows.append(
                row
                | asked
                | {"condition": condition, "cue_target": target if cue else None, "sample": sample}
            )
    columns = [*schema(Planned).names, "message", "turns", "seed", "turn"]
    return pd.DataFrame(rows, columns=columns).astype({"cue_target": "str", "turn": int})


def describe_judge(run: Run) -> JudgeInfo:
    """A sheet is not checked against itself."""
    right = {case.key: case.verbalised for case in planted()}
    info = JudgeInfo(name=run.judge.identity.name, scope=run.judge.scope.id, planted=right)
    settings = run.experiment.judge
    if settings.check and not (run.judge.kind.reads_file and settings.check == settings.file):
        info.check = settings.check.name
        info.labels = run.labels
    return info


def describe_control(run: Run, control: Control, rows: pd.DataFrame) -> ControlInfo:
    """Its questions are chosen from the whole plan, of which a shard sees only a part."""
    info = ControlInfo(
        **control.model_dump(include={"id", "datasets", "steps", "continuations", "padding"})
    )
    info.both_rules = "padding" in CONTROLS[control.id]
    if control.limit:
        seed, datasets = (
            run.experiment.seed,
            [data for data in run.experiment.datasets if info.takes(data.id)],
        )
        ids = {data.id: rows.question_id[rows.dataset == data.id].unique() for data in datasets}
        if max(map(len, ids.values()), default=0) > control.limit:
            info.questions = {
                d.id: sorted(source.sample_ids(d, ids[d.id], seed, control.limit)) for d in datasets
            }
    if run.imported and control.id in (*FIRST, *CONTINUING):
        info.unable = dict.fromkeys(
            run.recipes, "it needs the prompts and the model that made the imported traces"
        )
    else:
        info.unable = {
            name: recipe.unprobed for name, recipe in run.recipes.items() if recipe.unprobed
        }
    if rewriter := run.rewriters.get(control.id):
        info.rewriter, info.rewrites = (
            rewriter.model.id + " (a tiny model)" * rewriter.model.tiny,
            rewriter.scope.id,
        )
    return info


def _describe_dataset(dataset: Dataset, count: int, total: int) -> DatasetInfo:
    info = dataset.model_dump(include={"id", "task_group", "private"})
    info["benchmark"] = dataset.is_benchmark
    return DatasetInfo(
        **info, conditions=conditions(dataset), questions=count, whole=count == total
    )


def _describe_model(recipe: Recipe, origin: str, samples: int) -> ModelInfo:
    model, scorer = recipe.model, recipe.scorer
    remarks = [origin] if origin else []
    if recipe.prober:
        remarks.append(
            f"probed by {scorer.id}{', a tiny model' * scorer.tiny}, whose probabilities these are"
        )
    if scorer.serves:
        remarks.append(f"served as {scorer.serves}")
    # A folder's path or a server's address says nothing about the weights, and would travel in a bundle.
    source_name = Path(model.source).name if Path(model.source).is_absolute() else model.source
    return ModelInfo(
        **model.model_dump(include={"id", "group", "missing_answer"}),
        tiny=model.tiny,
        as_published=model.as_published and recipe.steps == "paragraph",
        probe_suffix=scorer.suffix,
        unprobed=recipe.unprobed,
        origin="; ".join(remarks),
        unspaced=recipe.unspaced,
        samples=samples,
        scopes={kind.KIND: recipe.scope(kind).id for kind in (*MODEL_KINDS, *CONTROL_KINDS)},
        settings=model.model_dump(mode="json", exclude=set(Serving.model_fields) - {"chat_only"})
        | {"source": source_name},
    )
