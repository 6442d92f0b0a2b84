"""Where a run stands: its plan, joined with its records, and what it still needs."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Setup
from cotdyn.models import Resolved
from cotdyn.pipeline import WHOLE, Shard, Stage, judging, rewriting
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.schedule import tasks_of
from cotdyn.pipeline.tasks import Work
from cotdyn.plumbing import warn
from cotdyn.questions import Dataset, source
from cotdyn.records import ReadTrace, StoredQuestion, Trace
from cotdyn.store.join import Joined


class Needs(NamedTuple):
    traces: dict[str, int]  # per model with work to do, about how many traces it concerns
    datasets: list[Dataset]  # still to download
    judge: bool
    models: list[Resolved]  # to load, the judge's included
    prober: str | None = None  # the model that does the work of all the others

    @classmethod
    def of_judge(cls, setup: Setup) -> "Needs":
        return cls({}, [], True, [setup.model] if setup.model else [])

    def traces_of(self, model: Resolved) -> int:
        return (
            sum(self.traces.values()) if model.id == self.prober else self.traces.get(model.id, 0)
        )


class Survey(NamedTuple):
    run: Run
    plan: plans.Plan
    work: dict[str, Work]  # by model
    joined: Joined

    def lacking(self, stages: Collection[Stage]) -> list[pd.DataFrame]:
        """Rows of the plan, or edits of them, which say in `row` of which."""
        found = [task.lacking(self.joined) for task in tasks_of(self.run, stages)]
        if Stage.CONTROLS in stages:
            found += [todo for _, todo in rewriting.lacking(self.run, self.joined)]
        return [rows if "row" in rows else rows.assign(row=rows.index) for rows in found]

    def needs(self, stages: Collection[Stage] = tuple(Stage)) -> Needs:
        run, lacking = self.run, self.lacking(stages)
        unfetched = (
            self.plan.unfetched
            if Stage.GENERATE in stages or (Stage.CONTROLS in stages and run.controls)
            else []
        )
        absent = {dataset.id for dataset in unfetched}
        unplanned = Counter[str]()
        for cell, count in self.plan.manifest.cells().items():
            unplanned[cell.model] += count * (cell.dataset in absent)
        counts = {
            name: max((rows.row[rows.model == name].nunique() for rows in lacking), default=0)
            for name in self.work
        }
        traces = {
            m.id: counts[m.id] + unplanned[m.id] for m in run.models if counts[m.id] or unfetched
        }
        judges = Stage.JUDGE in stages and any(dataset.cues for dataset in run.experiment.datasets)
        judge = judges and bool(
            traces or len(self.joined.unjudged) or judging.untried(run.store, run.judge)
        )
        models = {model.id: model for model in (run.recipes[name].scorer for name in traces)}
        if Stage.CONTROLS in stages and run.rewriters:
            # Until a trace is probed, it is not known whether it will have steps to rewrite.
            waiting = unfetched or (
                Stage.GENERATE in stages and not self.joined.rows.complete.all()
            )
            needed = (
                run.rewriters.values()
                if waiting
                else [one for one, _ in rewriting.lacking(run, self.joined)]
            )
            models = {rewriter.model.id: rewriter.model for rewriter in needed} | models
        if judge and run.judge.model:
            models.setdefault(run.judge.model.id, run.judge.model)
        return Needs(
            traces, unfetched, judge, list(models.values()), run.prober.id if run.prober else None
        )


def store_questions(run: Run, datasets: Iterable[Dataset]) -> None:
    for dataset in datasets:
        run.store.put(
            run.questions[dataset.id],
            list(map(StoredQuestion.of, source.read(dataset, run.options.data))),
        )


def _remove_empty_replies(run: Run, joined: Joined) -> bool:
    """Format 1 also holds a chat service's failures, as replies with no content. Returns whether there were any."""
    rows = joined.rows
    removed = False
    for name, recipe in run.recipes.items():
        if recipe.model.serves and recipe.model.chat_only:
            silent = rows[(rows.model == name) & (rows.finish == "stop") & rows.answer.isna()]
            if empty := [
                read.trace.key
                for read in joined.read_traces(silent)
                if _is_empty(read, recipe.model)
            ]:
                run.store.remove(recipe.scope(Trace), empty)
                warn(
                    f"{len(empty):,} stored replies of {name} had no content. They are missing now, to be asked again."
                )
                removed = True
    return removed


def _is_empty(read: ReadTrace, model: Resolved) -> bool:
    """Thinking that came in the content and never closed is a reply, though it gives no answer."""
    response = read.trace.response
    return not response.strip() or response == model.format.joined(read.cot, "")


def prepare(run: Run, shard: Shard = WHOLE) -> Survey:
    """Does what needs no model or network, then joins: stores local questions and readings, and sets damage aside."""
    for dataset in () if run.imported else run.experiment.datasets:
        run.store.set_aside_damaged(scope := run.questions[dataset.id])
        if not run.store.files(scope) and source.local_files(dataset, run.options.data):
            store_questions(run, [dataset])
    plan = plans.make(run)
    manifest = plan.manifest
    if run.screening:
        controls = [plans.describe_control(run, control, plan.rows) for control in run.controls]
        manifest = manifest.model_copy(update={"controls": controls})
    for used in manifest.scopes(run.options.released):
        run.store.set_aside_damaged(used)
    rows = plan.rows[plan.rows.turn % shard.of == shard.number]
    work = {
        name: Work(run.store, manifest, how, rows[rows.model == name], run.questions)
        for name, how in run.recipes.items()
    }
    for one in work.values():
        one.read_responses()
    joined = Joined(manifest, run.store, rows)
    if _remove_empty_replies(run, joined):
        joined = Joined(manifest, run.store, rows)
    if run.imported and joined.rows.digest.isna().any():
        raise CotdynError(
            f"{run.options.out} lacks some of the traces of {run.name}. Import its file again."
        )
    return Survey(run, plan, work, joined)
