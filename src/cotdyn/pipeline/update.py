"""Bring a run's records up to date: examine, fetch, then each model in turn, the rewriters and the judge."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from cotdyn.errors import CotdynError
from cotdyn.pipeline import WHOLE, Shard, Stage, doctor, hardware, judging, rewriting
from cotdyn.pipeline.doctor import EVERYTHING, JUDGE
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.plan import Plan
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.schedule import tasks_of, turns_of
from cotdyn.pipeline.survey import Needs, Survey, prepare, store_questions
from cotdyn.plumbing import machine, warn
from cotdyn.store import Store, manifests
from cotdyn.store.edits import FIRST
from cotdyn.store.join import Joined


class Outcome(NamedTuple):
    joined: Joined
    failed: list[str]

    def check(self) -> None:
        if names := ", ".join(self.failed):
            raise CotdynError(
                f"Failed, as explained above: {names}. All other work is stored; run again to go on."
            )


def update(
    run: Run, stages: Collection[Stage], shard: Shard = WHOLE, insist: bool = True
) -> Outcome:
    """What this machine cannot compute is an error if `insist`, and otherwise stays missing."""
    survey = prepare(run, shard)
    needs = survey.needs(stages)
    for control in survey.joined.manifest.controls if Stage.CONTROLS in stages else ():
        for reason in dict.fromkeys(control.unable.values()):
            left_out = ", ".join(model for model, why in control.unable.items() if why == reason)
            warn(f"{control.id} leaves out {left_out}: {reason}.")
    if stages and run.experiment.audit and not run.audits:
        warn(
            "The audit is left out: the released readout needs the model's weights in this process."
        )
    problems = doctor.try_out(run, needs) if needs.traces or needs.judge else []
    if problems and insist:
        raise CotdynError(
            f"{run.name} cannot run here. Nothing was downloaded or loaded.\n{doctor.describe(problems)}"
        )
    if problems:
        warn(
            f"Some cells cannot be computed here, and are marked as missing.\n{doctor.describe(problems)}"
        )
    blocked = {problem.blocks for problem in problems}

    if datasets := [
        dataset for dataset in needs.datasets if blocked.isdisjoint([EVERYTHING, dataset.id])
    ]:
        store_questions(run, datasets)
        survey = prepare(run, shard)
    models = [
        name
        for name in needs.traces
        if blocked.isdisjoint([EVERYTHING, run.recipes[name].scorer.id])
    ]
    if (
        not models
        and not run.has_traces()
        and not (run.has_edits() and (run.controls or not stages))
    ):
        if Stage.GENERATE in stages and shard != WHOLE:
            return Outcome(survey.joined, [])  # more shards than questions
        cure = "Make them with `cotdyn run`, or check --out."
        raise CotdynError(f"{run.options.out} holds no traces of {run.name}. {cure}")
    edits_alone = list(stages) == [Stage.CONTROLS] and any(
        control.id not in FIRST for control in run.controls
    )
    if edits_alone and (absent := int(survey.joined.rows.digest.isna().sum())):
        warn(
            f"{absent:,} traces are not there to edit yet. `cotdyn run` makes them, and then their controls."
        )
    for name in models:
        hardware.warn_of_a_mix(run.store.facts, run.recipes[name])
    save(run, survey.plan, computing=bool(models))

    failed = _compute(survey, models, stages)
    if models:
        survey = prepare(run, shard)
        if Stage.CONTROLS in stages and (todo := list(rewriting.lacking(run, survey.joined))):
            for rewriter, steps in todo:
                if rewriter.model.id not in blocked and not rewriting.rewrite_all(
                    run, survey.joined, rewriter, steps
                ):
                    failed.append(rewriter.control)
            survey = prepare(run, shard)
            waiting = survey.needs([Stage.CONTROLS]).traces
            failed += _compute(
                survey, [m for m in models if m in waiting and m not in failed], [Stage.CONTROLS]
            )
            survey = prepare(run, shard)
        save(run, survey.plan)  # with the GPUs that have now been used

    judge_needs = [JUDGE, EVERYTHING, run.judge.model.id] if run.judge.model else [JUDGE]
    judges = needs.judge and blocked.isdisjoint(judge_needs)
    if judges and not judging.judge_missing(survey.joined, run.judge, run.folder):
        failed.append(JUDGE)
    failed += [problem.blocks for problem in problems if problem.is_failure]
    return Outcome(survey.joined, failed)


def _compute(survey: Survey, models: list[str], stages: Collection[Stage]) -> list[str]:
    """Returns the models that failed."""
    run, failed = survey.run, []
    for name in models:
        work = (
            partial(survey.work[name].do, turn) for turn in turns_of(run, tasks_of(run, stages))
        )
        if not all(attempt(name, turn, run.folder, run.engine.runs_apart) for turn in work):
            failed.append(name)
    return failed


def store_plan(store: Store, plan: Plan) -> None:
    if len(plan.rows) and not store.keys(plan.manifest.planned):
        store.put(plan.manifest.planned, pa.Table.from_pandas(plan.rows, preserve_index=False))


def save(run: Run, plan: Plan, computing: bool = True) -> None:
    """The manifest keeps the hardware and commit that last ran a model, not those that last built tables."""
    environment = machine.environment() if computing else plan.manifest.environment
    if run.screening and (run.previous or run.bundled) and not run.screened_only:
        return  # a screen with other options must not change what the run's tables, `load` and `compare` are of
    plan.manifest.screened_only = run.screening or (run.screened_only and not computing)
    marks = {
        name: run.store.facts.marks(hardware.subject(recipe))
        for name, recipe in run.recipes.items()
    }
    used = {name: gpus for name, gpus in marks.items() if gpus}
    plan.manifest.environment = environment | {"gpus_used": used} if used else environment
    store_plan(run.store, plan)
    manifests.write(plan.manifest, run.folder)


def fetch(run: Run) -> None:
    """Downloads all that can be had, then names what could not."""
    wanted = [*(recipe.scorer for recipe in run.recipes.values()), run.judge.model]
    wanted += [rewriter.model for rewriter in run.rewriters.values()]
    models = [
        model
        for model in wanted
        if model and not (model.imported or (model.serves and model.chat_only))
    ]
    needs = Needs({}, prepare(run).plan.unfetched, True, models)
    problems = doctor.availability(needs, run.options.out)
    blocked = {problem.blocks for problem in problems}
    if EVERYTHING not in blocked:
        store_questions(run, [dataset for dataset in needs.datasets if dataset.id not in blocked])
        for model in models:
            if model.id not in blocked:
                model.folder()
    if problems:
        raise CotdynError(f"Not everything could be fetched.\n{doctor.describe(problems)}")
