"""Find where a run stands: its plan joined with its records, and what it still needs."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Setup
from cotdyn.models import Resolved
from cotdyn.pipeline import Stage, bundles, judging, rewriting
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline.describing import describe_control
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.run import Bundled, FromFile, Run
from cotdyn.pipeline.tasks import tasks_of
from cotdyn.pipeline.tasks.work import Lacking, Work
from cotdyn.plumbing import warn
from cotdyn.questions import Dataset, source
from cotdyn.records import StoredQuestion, Trace
from cotdyn.store import migrations


class Needs(NamedTuple):
    """What a run has to download, load and compute."""

    # For each model that has work to do, about how many traces that concerns.
    traces: dict[str, int]
    # The datasets to download.
    datasets: list[Dataset]
    judge: bool
    # The models to load, the judge's and the rewriters' included.
    models: list[Resolved]
    # The model that probes imported traces, and so does the work of all the others.
    prober: str | None = None

    @classmethod
    def of_judge(cls, setup: Setup) -> Self:
        return cls(traces={}, datasets=[], judge=True, models=[setup.model] if setup.model else [])

    def traces_of(self, model: Resolved) -> int:
        if model.id == self.prober:
            return sum(self.traces.values())
        return self.traces.get(model.id, 0)


class Survey(NamedTuple):
    run: Run
    plan: plans.Plan
    # Each model's part of the plan, by its id.
    work: dict[str, Work]
    joined: Joined

    def lacking(self, stages: Collection[Stage]) -> list[Sequence[Lacking]]:
        """Return, for each task of these stages, the traces or edits that lack its record."""
        lacking = [task.lacking(self.joined) for task in tasks_of(self.run, stages)]
        if Stage.CONTROLS in stages:
            lacking.extend(steps for _, steps in rewriting.lacking(self.run, self.joined))
        return lacking

    def needs(self, stages: Collection[Stage] = tuple(Stage)) -> Needs:
        run = self.run
        asks_questions = Stage.GENERATE in stages or (Stage.CONTROLS in stages and run.controls)
        unfetched = self.plan.unfetched if asks_questions else []
        traces = self._traces_to_do(stages, unfetched)

        judge = False
        if Stage.JUDGE in stages and any(dataset.cues for dataset in run.experiment.datasets):
            judge = bool(traces or self.joined.unjudged or judging.untried(run.store, run.judge))

        models = {model.id: model for model in self._rewriters_needed(stages, unfetched)}
        for name in traces:
            scorer = run.recipes[name].scorer
            models[scorer.id] = scorer
        if judge and run.judge.model:
            models.setdefault(run.judge.model.id, run.judge.model)
        prober = run.source.prober if isinstance(run.source, FromFile) else None
        return Needs(traces, unfetched, judge, list(models.values()), prober.id if prober else None)

    def _traces_to_do(self, stages: Collection[Stage], unfetched: list[Dataset]) -> dict[str, int]:
        """Count each model's traces that its busiest task concerns, and those not yet planned."""
        counts = Counter[str]()
        for rows in self.lacking(stages):
            concerned = {(row.model, row.index) for row in rows}
            for model, count in Counter(model for model, _ in concerned).items():
                counts[model] = max(counts[model], count)
        absent = {dataset.id for dataset in unfetched}
        for cell, count in self.plan.manifest.cells().items():
            if cell.dataset in absent:
                counts[cell.model] += count
        return {name: counts[name] for name in self.run.recipes if counts[name] or unfetched}

    def _rewriters_needed(
        self, stages: Collection[Stage], unfetched: list[Dataset]
    ) -> list[Resolved]:
        if Stage.CONTROLS not in stages:
            return []
        # Until a trace is there, it is not known whether it will have steps to rewrite.
        is_complete = all(row.complete for row in self.joined.traces)
        if unfetched or (Stage.GENERATE in stages and not is_complete):
            return [rewriter.model for rewriter in self.run.rewriters.values()]
        return [rewriter.model for rewriter, _ in rewriting.lacking(self.run, self.joined)]


def prepare(run: Run) -> Survey:
    """Do what needs no model or network, and then join the plan with its records.

    That is: store local questions, set damaged files aside, and read the stored responses.
    """
    _store_local_questions(run)
    plan = plans.make(run)
    manifest = plan.manifest
    if run.screen:
        controls = [describe_control(run, run.screen, plan.rows, manifest.datasets)]
        manifest = manifest.model_copy(update={"controls": controls})
    for scope in manifest.scopes(run.options.readout):
        run.store.set_aside_damaged(scope)

    shard = run.options.shard
    rows = [row for row in plan.rows if shard is None or shard.holds(row.question_number)]
    work = {}
    for name, recipe in run.recipes.items():
        own_rows = [row for row in rows if row.model == name]
        work[name] = Work(run.store, manifest, recipe, own_rows, run.questions)
        work[name].read_responses()

    joined = Joined(manifest, run.store, rows)
    if _remove_empty_replies(run, joined):
        joined = Joined(manifest, run.store, rows)
    if isinstance(run.source, FromFile) and not all(row.is_generated for row in joined.traces):
        raise CotdynError(
            f"{run.options.out} lacks some of the traces of {run.name}. Import its file again."
        )
    return Survey(run, plan, work, joined)


def stored_traces(run: Run) -> Joined:
    """Join the run's traces as they are stored, wherever they come from."""
    if isinstance(run.source, Bundled):
        return bundles.open_for(run, run.source.bundle)
    return prepare(run).joined


def store_questions(run: Run, datasets: Iterable[Dataset]) -> None:
    for dataset in datasets:
        questions = source.read(dataset, run.options.data)
        run.store.put(run.questions[dataset.id], [StoredQuestion.of(each) for each in questions])


def _store_local_questions(run: Run) -> None:
    for dataset in run.experiment.datasets:
        scope = run.questions.get(dataset.id)
        if scope is None:
            continue
        run.store.set_aside_damaged(scope)
        if not run.store.files(scope) and source.local_files(dataset, run.options.data):
            store_questions(run, [dataset])


def _remove_empty_replies(run: Run, joined: Joined) -> bool:
    """Remove a chat service's stored failures, and return whether there were any."""
    removed = False
    for name, recipe in run.recipes.items():
        if not recipe.model.only_chats:
            continue
        own = joined.traces_by_model[name]
        unanswered = [row for row in own if row.finish == "stop" and row.answer is None]
        keys = migrations.empty_replies(joined.read_traces(unanswered), recipe.model)
        if keys:
            run.store.remove(recipe.scope(Trace), keys)
            warn(
                f"{len(keys):,} stored replies of {name} had no content. "
                "They are missing now, to be asked again."
            )
            removed = True
    return removed
