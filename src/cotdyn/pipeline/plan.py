"""Expand a run into one row per trace that it should have, and describe it in a manifest."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cotdyn.config.experiment import Experiment, conditions
from cotdyn.config.imported import Imported
from cotdyn.errors import CotdynError
from cotdyn.judges.planted import planted
from cotdyn.models.entry import Serving
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import digest, draw, machine
from cotdyn.questions import BENCHMARKS, Dataset, Question, source
from cotdyn.records import MODEL_KINDS, Cell, DatasetInfo, JudgeInfo, Manifest, ModelInfo, Planned, Recipe, Scope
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
    return _of_import(run, run.imported) if run.imported else _of_questions(run)


def _of_import(run: Run, imported: Imported) -> Plan:
    experiment, rows = run.experiment, run.store.read(Scope(Planned, imported.plan)).to_pandas()
    if rows.empty:
        raise CotdynError(f"{run.options.out} lacks the records of {run.name}. Import its file again.")
    datasets, wanted = [], pd.Series(False, rows.index)
    for dataset in experiment.datasets:
        ids = rows.question_id[rows.dataset == dataset.id].unique().tolist()
        chosen = source.sample_ids(dataset, ids, experiment.seed, experiment.limit)
        wanted |= (rows.dataset == dataset.id) & rows.question_id.isin(chosen)
        datasets.append(_describe_dataset(dataset, len(chosen), len(ids)))
    rows = rows[wanted & rows.model.isin(list(run.recipes))].reset_index(drop=True)
    content = digest(rows[schema(Planned).names].drop(columns="key").to_csv())
    rows = rows.assign(key=rows.index.astype(str), turn=rows.groupby(["dataset", "question_id"]).ngroup())
    counts = [(Cell(*cell), count) for cell, count in rows.groupby(list(Cell._fields), sort=False).size().items()]
    return Plan(rows.assign(message="", seed=0), _manifest(run, datasets, content, {}, counts), [])


def _of_questions(run: Run) -> Plan:
    """A dataset whose questions are not in the store has no rows yet."""
    experiment, chosen, datasets = run.experiment, {}, []
    for dataset in experiment.datasets:
        questions = [stored.restored() for stored in run.store.records(run.questions[dataset.id])]
        chosen[dataset.id] = source.sample(dataset, questions, experiment.seed, experiment.limit)
        total = BENCHMARKS[dataset.id].rows if dataset.is_benchmark else len(questions)
        datasets.append(_describe_dataset(dataset, min(total, experiment.limit or total), total))

    styles = {model.id: _Style(model.thinking, model.temperature > 0) for model in run.models}
    shared = {style: _rows(experiment, chosen, style) for style in set(styles.values())}
    rows = pd.concat([shared[style].assign(model=name) for name, style in styles.items()], ignore_index=True)
    rows["key"] = rows.index.astype(str)
    hashed = [name for name in schema(Planned).names if name not in ("key", "model")]
    contents = {style: digest(frame[hashed].to_csv()) for style, frame in shared.items()}

    content = digest([[name, contents[style]] for name, style in styles.items()])
    texts = experiment.prompts.model_dump() | {cue.id: cue.template for cue in experiment.cues}
    unfetched = [dataset for dataset in experiment.datasets if not chosen[dataset.id]]
    return Plan(rows, _manifest(run, datasets, content, texts), unfetched)


def _manifest(
    run: Run,
    datasets: list[DatasetInfo],
    plan: str,
    texts: dict[str, str],
    counts: list[tuple[Cell, int]] | None = None,
) -> Manifest:
    experiment, right = run.experiment, {case.key: case.verbalised for case in planted()}
    origins = run.imported.origins if run.imported else {}
    return Manifest(
        name=run.name,
        seed=experiment.seed,
        steps=experiment.steps,
        narrowed=run.narrowed,
        models=[_describe_model(recipe, origins.get(name, "")) for name, recipe in run.recipes.items()],
        datasets=datasets,
        cues={cue.id: cue.description for cue in experiment.cues},
        prompts=texts,
        judge=JudgeInfo(name=run.judge.identity.name, scope=run.judge.scope.id, planted=right),
        plan=plan,
        engine=run.engine,
        environment=run.previous.environment if run.previous else machine.environment(),
        snapshots=run.stand_ins,
        counts=counts,
    )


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


def _describe_dataset(dataset: Dataset, count: int, total: int) -> DatasetInfo:
    info = dataset.model_dump(include={"id", "task_group", "private"})
    info["benchmark"] = dataset.is_benchmark
    return DatasetInfo(**info, conditions=conditions(dataset), questions=count, whole=count == total)


def _describe_model(recipe: Recipe, origin: str) -> ModelInfo:
    model, scorer = recipe.model, recipe.scorer
    remarks = [origin] if origin else []
    if recipe.prober:
        remarks.append(f"probed by {scorer.id}{', a tiny model' * scorer.tiny}, whose probabilities these are")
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
        scopes={kind.KIND: recipe.scope(kind).id for kind in MODEL_KINDS},
        settings=model.model_dump(mode="json", exclude=set(Serving.model_fields) - {"chat_only"})
        | {"source": source_name},
    )
