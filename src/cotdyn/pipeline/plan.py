"""Expand a run into one row per trace that it should have, and describe it in a manifest."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cotdyn.config.experiment import conditions
from cotdyn.judges.protocol import planted
from cotdyn.models.entry import PLAIN, Dataset
from cotdyn.models.resolve import Resolved
from cotdyn.pipeline import hardware
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import machine
from cotdyn.plumbing.hashing import digest, draw
from cotdyn.questions import source
from cotdyn.questions.benchmarks import BENCHMARKS
from cotdyn.questions.question import Question
from cotdyn.records.manifest import DatasetInfo, JudgeInfo, Manifest, ModelInfo
from cotdyn.store.store import schema
from cotdyn.text import prompts
from cotdyn.text.probes import suffix_of

COLUMNS = [*schema("plans").names, "message", "seed", "turn"]


@dataclass(frozen=True)
class Plan:
    rows: pd.DataFrame  # the stored columns, and each trace's message, its seed, and its question's turn for sharding
    manifest: Manifest
    unfetched: list[Dataset]

    def store(self, run: Run) -> None:
        if not run.store.keys("plans", self.manifest.plan) and len(self.rows):
            run.store.put("plans", self.manifest.plan, pa.Table.from_pandas(self.rows, preserve_index=False))

    def save(self, run: Run, computing: bool = True) -> None:
        """The manifest keeps the hardware and commit that last ran a model, not those that last built tables."""
        if computing:
            self.manifest.environment = machine.environment()
        if used := {model.id: names for model in run.models if (names := hardware.used(run, model))}:
            self.manifest.environment = self.manifest.environment | {"gpus_used": used}
        self.store(run)
        self.manifest.write(run.folder)

    def of(self, model: str, shard: tuple[int, int] = (0, 1)) -> pd.DataFrame:
        return self.rows[(self.rows.model == model) & (self.rows.turn % shard[1] == shard[0])]


def fetch_questions(run: Run, dataset: Dataset) -> list[Question]:
    questions = source.read(dataset, run.options.data)
    source.keep(run.store, run.snapshots[dataset.id], questions)
    return questions


def make(run: Run) -> Plan:
    """Downloads nothing: a dataset that is not on this machine has no rows yet."""
    experiment = run.experiment
    chosen: dict[str, list[Question]] = {}
    datasets, unfetched = [], []
    for dataset in experiment.datasets:
        questions = source.stored(run.store, run.snapshots[dataset.id])
        if not questions and source.local_files(dataset, run.options.data):
            questions = fetch_questions(run, dataset)
        if not questions:
            unfetched.append(dataset)
        chosen[dataset.id] = source.sample(dataset, questions, experiment.seed, experiment.limit)
        total = BENCHMARKS[dataset.id].rows if dataset.is_benchmark else len(questions)
        count = min(total, experiment.limit or total)
        datasets.append(
            DatasetInfo(
                id=dataset.id,
                task_group=dataset.task_group,
                conditions=conditions(dataset),
                questions=count,
                whole=count == total,
                benchmark=dataset.is_benchmark,
                private=dataset.private,
            )
        )

    styles = {model.id: (model.thinking, model.temperature > 0) for model in run.models}
    shared = {style: _rows(run, chosen, *style) for style in set(styles.values())}
    rows = pd.concat([shared[style].assign(model=name) for name, style in styles.items()], ignore_index=True)
    rows["key"] = rows.index.astype(str)
    contents = {style: digest(frame[schema("plans").names[2:]].to_csv()) for style, frame in shared.items()}

    name, scope = run.judge_identity
    manifest = Manifest(
        name=run.name,
        seed=experiment.seed,
        steps=experiment.steps,
        narrowed=run.narrowed,
        models=[_describe(run, model) for model in run.models],
        datasets=datasets,
        cues={cue.id: cue.description for cue in experiment.cues},
        prompts=experiment.prompts.model_dump() | {cue.id: cue.template for cue in experiment.cues},
        judge=JudgeInfo(name=name, scope=scope, planted={case.key: right for case, right in planted()}),
        plan=digest([[name, contents[style]] for name, style in styles.items()]),
        engine=run.engine,
        environment=run.previous.environment if run.previous else machine.environment(),
        snapshots=run.stand_ins,
    )
    return Plan(rows, manifest, unfetched)


def _rows(run: Run, chosen: dict[str, list[Question]], thinking: bool, sampled: bool) -> pd.DataFrame:
    experiment, rows = run.experiment, []
    template = experiment.prompts.thinking if thinking else experiment.prompts.direct
    pairs = [(dataset, question) for dataset in experiment.datasets for question in chosen[dataset.id]]
    for turn, (dataset, question) in enumerate(pairs):
        target, labels = prompts.cue_target(question, dataset.id, experiment.seed), " ".join(question.labels)
        cluster = digest(question.context or question.id)[:16]
        for condition in conditions(dataset):
            cue = None if condition == PLAIN else experiment.cue(condition)
            message = prompts.message(template, question, cue, target)
            seed = draw(experiment.seed, "trace", dataset.id, question.id, condition) if sampled else 0
            identity = [dataset.id, condition, question.id, cluster, labels, question.gold, target if cue else None]
            rows.append(["", "", *identity, digest(message, labels, seed), message, seed, turn])
    return pd.DataFrame(rows, columns=COLUMNS).astype({"cue_target": "str", "turn": int})


def _describe(run: Run, model: Resolved) -> ModelInfo:
    # A folder's path says nothing about the weights, and would travel in a bundle.
    source_name = Path(model.source).name if Path(model.source).is_absolute() else model.source
    return ModelInfo(
        id=model.id,
        group=model.group,
        tiny=model.tiny,
        as_published=model.as_published and run.experiment.steps == "paragraph",
        missing_answer=model.missing_answer,
        probe_suffix=suffix_of(model),
        unspaced=run.unspaced(model),
        scopes=run.scopes(model),
        settings=model.model_dump(mode="json") | {"source": source_name},
    )
