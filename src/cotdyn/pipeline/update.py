"""Bring a run's records up to date: each model in turn, then the rewriters, then the judge."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.pipeline import Stage, doctor, hardware, judging, rewriting
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline.doctor import EVERYTHING, JUDGE, Problem
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Needs, Survey, prepare, store_questions
from cotdyn.pipeline.tasks import by_engine, tasks_of
from cotdyn.plumbing import machine, warn
from cotdyn.records import EditProbe, Manifest, Trace
from cotdyn.store import manifests


class Outcome(NamedTuple):
    joined: Joined
    # The models, rewriters and judge that failed. Each has already said why.
    failed: list[str]

    @property
    def error(self) -> str:
        if not self.failed:
            return ""
        return (
            f"Failed, as explained above: {', '.join(self.failed)}. "
            "All other work is stored; run again to go on."
        )

    def check(self) -> None:
        if self.error:
            raise CotdynError(self.error)


def update(run: Run, stages: Collection[Stage], insist: bool = True) -> Outcome:
    """Compute the missing records of these stages.

    What this machine cannot compute is an error if `insist` is set, and otherwise stays missing.
    """
    survey = prepare(run)
    needs = survey.needs(stages)
    _warn_of_what_is_left_out(survey, stages)
    problems = _examine(run, needs, insist)
    blocked = {problem.blocks for problem in problems}

    def can_run(name: str) -> bool:
        return EVERYTHING not in blocked and name not in blocked

    datasets = [dataset for dataset in needs.datasets if can_run(dataset.id)]
    if datasets:
        store_questions(run, datasets)
        survey = prepare(run)
    models = [name for name in needs.traces if can_run(run.recipes[name].scorer.id)]
    if not models and not _has_anything_stored(run, stages):
        if Stage.GENERATE in stages and run.options.shard:
            return Outcome(survey.joined, [])  # There are more shards than questions.
        raise CotdynError(
            f"{run.options.out} holds no traces of {run.name}. "
            "Make them with `cotdyn run`, or check --out."
        )
    _warn_of_traces_not_there(survey, stages)
    for name in models:
        hardware.warn_of_a_mix(run.facts, run.recipes[name])

    manifest = save(run, survey.plan, computing=bool(models))
    failed = []
    if models:
        failed = _compute(survey, models, stages)
        survey = prepare(run)
        if Stage.CONTROLS in stages:
            working = [name for name in models if name not in failed]
            survey, more_failed = _rewrite_and_continue(survey, working, blocked)
            failed.extend(more_failed)
        manifest = save(run, survey.plan)  # It now also names the GPUs that were used.
    joined = survey.joined
    joined.note_environment(manifest.environment)

    judge_can_run = JUDGE not in blocked and (not run.judge.model or can_run(run.judge.model.id))
    if needs.judge and judge_can_run and not judging.judge_missing(joined, run.judge, run.folder):
        failed.append(JUDGE)
    failed.extend(problem.blocks for problem in problems if problem.is_failure)
    return Outcome(joined, failed)


def save(run: Run, plan: plans.Plan, computing: bool = True) -> Manifest:
    """Store the plan and the manifest, and return the manifest.

    It keeps the hardware and commit that last ran a model, not those that last built tables.
    """
    # A screen with other options must not change what the tables, `load` and `compare` are of.
    if run.screen and run.manifest_in_folder and not run.screened_only:
        return plan.manifest
    environment = dict(machine.environment() if computing else plan.manifest.environment)
    gpus_used = hardware.used(run.facts, run.recipes)
    if gpus_used:
        environment["gpus_used"] = gpus_used
    screened_only = run.screen is not None or (run.screened_only and not computing)
    manifest = plan.manifest.model_copy(
        update={"environment": environment, "screened_only": screened_only}
    )
    plans.write(run.store, plan)
    manifests.write(manifest, run.folder)
    return manifest


def _examine(run: Run, needs: Needs, insist: bool) -> list[Problem]:
    if not needs.traces and not needs.judge:
        return []
    problems = doctor.try_out(run, needs)
    if problems and insist:
        raise CotdynError(
            f"{run.name} cannot run here. Nothing was downloaded or loaded.\n"
            f"{doctor.describe(problems)}"
        )
    if problems:
        warn(
            "Some cells cannot be computed here, and are marked as missing.\n"
            f"{doctor.describe(problems)}"
        )
    return problems


def _has_anything_stored(run: Run, stages: Collection[Stage]) -> bool:
    """Probes of edited questions need no trace. They count where controls or tables are wanted."""
    uses_edits = bool(run.controls) or not stages
    return run.has_records(Trace) or (uses_edits and run.has_records(EditProbe))


def _compute(survey: Survey, models: list[str], stages: Collection[Stage]) -> list[str]:
    """Have each model do its tasks, and return the models that failed."""
    run = survey.run
    failed = []
    for name in models:
        for tasks in by_engine(run, tasks_of(run, stages)):
            work = partial(survey.work[name].do, tasks)
            if not attempt(name, work, run.folder, run.engine.runs_apart):
                failed.append(name)
                break
    return failed


def _rewrite_and_continue(
    survey: Survey, models: list[str], blocked: set[str]
) -> tuple[Survey, list[str]]:
    """Have the rewriters do their steps, and the models go on from those.

    Return where the run then stands, and the rewriters and models that failed.
    """
    run = survey.run
    lacking = rewriting.lacking(run, survey.joined)
    if not lacking:
        return survey, []
    failed = []
    for rewriter, steps in lacking:
        if rewriter.model.id in blocked:
            continue
        if not rewriting.rewrite_all(run, survey.joined, rewriter, steps):
            failed.append(rewriter.control)

    survey = prepare(run)
    waiting = survey.needs([Stage.CONTROLS]).traces
    continuing = [name for name in models if name in waiting]
    failed.extend(_compute(survey, continuing, [Stage.CONTROLS]))
    return prepare(run), failed


def _warn_of_what_is_left_out(survey: Survey, stages: Collection[Stage]) -> None:
    if Stage.CONTROLS in stages:
        for control in survey.joined.manifest.controls:
            for reason in dict.fromkeys(control.unable.values()):
                models = [model for model, why in control.unable.items() if why == reason]
                warn(f"{control.id} leaves out {', '.join(models)}: {reason}.")
            if control.without_options:
                warn(control.why_not_open)
    if stages and survey.run.experiment.audit and not survey.run.audits:
        warn(
            "The audit is left out: the released readout needs the model's weights in this process."
        )


def _warn_of_traces_not_there(survey: Survey, stages: Collection[Stage]) -> None:
    """Warn when the controls run alone, before the traces that they edit."""
    edits_traces = any(control.needs_traces() for control in survey.run.controls)
    absent = sum(not row.is_generated for row in survey.joined.traces)
    if list(stages) == [Stage.CONTROLS] and edits_traces and absent:
        warn(
            f"{absent:,} traces are not there to edit yet. "
            "`cotdyn run` makes them, and then their controls."
        )
