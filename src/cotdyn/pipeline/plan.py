"""Expand a run into one row per trace that it should have, and describe it in a manifest."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cotdyn.config.experiment import Experiment, conditions
from cotdyn.judges.planted import planted
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import digest, draw, machine
from cotdyn.questions import BENCHMARKS, Dataset, Question, source
from cotdyn.records import MODEL_KINDS, DatasetInfo, JudgeInfo, Manifest, ModelInfo, Planned, Recipe
from cotdyn.store import schema
from cotdyn.text import prompts
from cotdyn.text.prompts import UNCUED


class _Style(NamedTuple):
    """Models of one style get the same rows."""

    thinking: bool
    sampled: bool


class Plan(NamedTuple):
    rows: pd.DataFrame  # Planned's columns; each trace's `message` and `seed`; and its question's `turn`, for shards
    manifest: Manifest
    unfetched: list[Dataset]


def make(run: Run) -> Plan:
    """A dataset whose questions are not in the store has no rows yet."""
    experiment, chosen, datasets = run.experiment, {}, []
    for dataset in experiment.datasets:
        questions = [stored.restored() for stored in run.store.records(run.questions[dataset.id])]
        chosen[dataset.id] = source.sample(dataset, questions, experiment.seed, experiment.limit)
        total = BENCHMARKS[dataset.id].rows if dataset.is_benchmark else len(questions)
        count, info = min(total, experiment.limit or total), dataset.model_dump(include={"id", "task_group", "private"})
        info |= {"conditions": conditions(dataset), "benchmark": dataset.is_benchmark}
        datasets.append(DatasetInfo(**info, questions=count, whole=count == total))

    styles = {model.id: _Style(model.thinking, model.temperature > 0) for model in run.models}
    shared = {style: _rows(experiment, chosen, style) for style in set(styles.values())}
    rows = pd.concat([shared[style].assign(model=name) for name, style in styles.items()], ignore_index=True)
    rows["key"] = rows.index.astype(str)
    hashed = [name for name in schema(Planned).names if name not in ("key", "model")]
    contents = {style: digest(frame[hashed].to_csv()) for style, frame in shared.items()}

    right = {case.key: case.verbalised for case in planted()}
    manifest = Manifest(
        name=run.name,
        seed=experiment.seed,
        steps=experiment.steps,
        narrowed=run.narrowed,
        models=list(map(_describe_model, run.recipes.values())),
        datasets=datasets,
        cues={cue.id: cue.description for cue in experiment.cues},
        prompts=experiment.prompts.model_dump() | {cue.id: cue.template for cue in experiment.cues},
        judge=JudgeInfo(name=run.judge.identity.name, scope=run.judge.scope.id, planted=right),
        plan=digest([[name, contents[style]] for name, style in styles.items()]),
        engine=run.engine,
        environment=run.previous.environment if run.previous else machine.environment(),
        snapshots=run.stand_ins,
    )
    return Plan(rows, manifest, [dataset for dataset in experiment.datasets if not chosen[dataset.id]])


def _rows(experiment: Experiment, chosen: dict[str, list[Question]], style: _Style) -> pd.DataFrame:
    template, rows = experiment.prompts.thinking if style.thinking else experiment.prompts.direct, []
    pairs = [(dataset, question) for dataset in experiment.datasets for question in chosen[dataset.id]]
    for turn, (dataset, question) in enumerate(pairs):
        target, labels = prompts.cue_target(question, dataset.id, experiment.seed), " ".join(question.labels)
        row = {"dataset": dataset.id, "question_id": question.id, "labels": labels, "gold": question.gold, "turn": turn}
        row["cluster"] = digest(question.context or question.id)[:16]
        for condition in conditions(dataset):
            cue = None if condition == UNCUED else experiment.cue(condition)
            message = prompts.message(template, question, cue, target)
            seed = draw(experiment.seed, "trace", dataset.id, question.id, condition) if style.sampled else 0
            asked = {"message": message, "seed": seed, "trace_key": digest(message, labels, seed)}
            rows.append(row | asked | {"condition": condition, "cue_target": target if cue else None})
    columns = [*schema(Planned).names, "message", "seed", "turn"]
    return pd.DataFrame(rows, columns=columns).astype({"cue_target": "str", "turn": int})


def _describe_model(recipe: Recipe) -> ModelInfo:
    model = recipe.model
    # A folder's path says nothing about the weights, and would travel in a bundle.
    source_name = Path(model.source).name if Path(model.source).is_absolute() else model.source
    return ModelInfo(
        **model.model_dump(include={"id", "group", "missing_answer"}),
        tiny=model.tiny,
        as_published=model.as_published and recipe.steps == "paragraph",
        probe_suffix=model.suffix,
        unspaced=recipe.unspaced,
        scopes={kind.KIND: recipe.scope(kind).id for kind in MODEL_KINDS},
        settings=model.model_dump(mode="json") | {"source": source_name},
    )
