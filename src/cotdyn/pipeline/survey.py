"""Where a run stands: its plan, joined with its records, and what it still needs."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.models import Resolved
from cotdyn.pipeline import WHOLE, Shard, Stage, judging
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.tasks import Work, tasks_of
from cotdyn.questions import Dataset, source
from cotdyn.records import StoredQuestion
from cotdyn.store.join import Joined


class Needs(NamedTuple):
    traces: dict[str, int]  # per model with work to do, about how many traces it concerns
    datasets: list[Dataset]  # still to download
    judge: bool
    models: list[Resolved]  # to load, the judge's included
    prober: str | None = None  # the model that does the work of all the others

    def traces_of(self, model: Resolved) -> int:
        return sum(self.traces.values()) if model.id == self.prober else self.traces.get(model.id, 0)


class Survey(NamedTuple):
    run: Run
    plan: plans.Plan
    work: dict[str, Work]  # by model
    joined: Joined

    def lacking(self, stages: Collection[Stage]) -> list[pd.DataFrame]:
        return [task.lacking(self.joined) for task in tasks_of(stages, self.run.options.readout)]

    def needs(self, stages: Collection[Stage] = tuple(Stage)) -> Needs:
        run, lacking = self.run, self.lacking(stages)
        unfetched = self.plan.unfetched if Stage.GENERATE in stages else []
        absent = {dataset.id for dataset in unfetched}
        unplanned = sum(d.questions * len(d.conditions) for d in self.plan.manifest.datasets if d.id in absent)
        counts = {name: max((int((rows.model == name).sum()) for rows in lacking), default=0) for name in self.work}
        traces = {name: count + unplanned for name, count in counts.items() if count or unfetched}
        judges = Stage.JUDGE in stages and any(dataset.cues for dataset in run.experiment.datasets)
        judge = judges and bool(traces or len(self.joined.unjudged) or judging.untried(run.store, run.judge))
        models = {model.id: model for model in (run.recipes[name].scorer for name in traces)}
        if judge and run.judge.model:
            models.setdefault(run.judge.model.id, run.judge.model)
        return Needs(traces, unfetched, judge, list(models.values()), run.prober.id if run.prober else None)


def store_questions(run: Run, datasets: Iterable[Dataset]) -> None:
    for dataset in datasets:
        run.store.put(run.questions[dataset.id], list(map(StoredQuestion.of, source.read(dataset, run.options.data))))


def prepare(run: Run, shard: Shard = WHOLE) -> Survey:
    """Does what needs no model or network, then joins: stores local questions and readings, and sets damage aside."""
    for dataset in () if run.imported else run.experiment.datasets:
        run.store.set_aside_damaged(scope := run.questions[dataset.id])
        if not run.store.files(scope) and source.local_files(dataset, run.options.data):
            store_questions(run, [dataset])
    plan = plans.make(run)
    for used in plan.manifest.scopes(run.options.released):
        run.store.set_aside_damaged(used)
    rows = plan.rows[plan.rows.turn % shard.of == shard.number]
    work = {name: Work(run.store, plan.manifest, how, rows[rows.model == name]) for name, how in run.recipes.items()}
    for one in work.values():
        one.read_responses()
    joined = Joined(plan.manifest, run.store, rows)
    if run.imported and joined.rows.digest.isna().any():
        raise CotdynError(f"{run.options.out} lacks some of the traces of {run.name}. Import its file again.")
    return Survey(run, plan, work, joined)
