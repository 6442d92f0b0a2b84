"""Bring a run's records up to date: examine, fetch, then each model in turn, then the judge."""

import math
from collections.abc import Collection
from functools import partial

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.models import costs
from cotdyn.models.resolve import Resolved
from cotdyn.pipeline import doctor, hardware
from cotdyn.pipeline import judging as judge
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline import tasks as work
from cotdyn.pipeline.doctor import EVERYTHING, JUDGE, Needs
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.plan import Plan
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import hub
from cotdyn.plumbing.files import WriteError
from cotdyn.plumbing.progress import say, warn
from cotdyn.stages.read import read_missing
from cotdyn.store import join as records

MODEL_KINDS = ("traces", "probes", "released")
ALL_KINDS = (*MODEL_KINDS, "verdicts")
WHOLE = (0, 1)
SMALL_JOB_GIB = 3  # what fits the 4G that submit.sh asks for by default


def read_plan(run: Run) -> Plan:
    """The plan, with its stored responses read: records are joined through readings, which a new reader lacks."""
    plan = plans.make(run)
    for model in run.models:
        read_missing(run, model, plan.of(model.id).trace_key.tolist())
    return plan


def needs_of(run: Run, plan: Plan, kinds: Collection[str], shard: tuple[int, int] = WHOLE) -> Needs:
    unfetched = plan.unfetched if "traces" in kinds else []
    unplanned = sum(
        info.questions * len(info.conditions) for info in plan.manifest.datasets if info.id in {d.id for d in unfetched}
    )
    traces = {}
    for model in run.models:
        todo = work.missing(run, plan.manifest, model, plan.of(model.id, shard))
        count = max((len(rows) for kind, rows in todo.items() if kind in kinds), default=0)
        if count or unfetched:
            traces[model.id] = count + unplanned
    judging = "verdicts" in kinds and any(dataset.cues for dataset in run.experiment.datasets)
    return Needs(traces, unfetched, judging and bool(traces or judge.untried(run) or len(_unjudged(run, plan))))


def update(
    run: Run, kinds: Collection[str], shard: tuple[int, int] = WHOLE, insist: bool = True
) -> tuple[Plan, list[str]]:
    """Computes the missing records of these kinds; returns the plan, and the names of what failed.

    What this machine cannot compute is an error if `insist`, and otherwise stays missing.
    """
    plan = plans.make(run)
    needs = needs_of(run, plan, kinds, shard)
    problems = doctor.examine(run, needs) if needs.traces or needs.judge else []
    if problems and insist:
        raise CotdynError(f"{run.name} cannot run here. Nothing was downloaded or loaded.\n{doctor.describe(problems)}")
    if problems:
        warn(f"Some cells cannot be computed here, and are marked as missing.\n{doctor.describe(problems)}")
    blocked = {problem.blocks for problem in problems}
    no_engine = EVERYTHING in blocked

    if wanted := [dataset for dataset in needs.datasets if not no_engine and dataset.id not in blocked]:
        for dataset in wanted:
            plans.fetch_questions(run, dataset)
        plan = plans.make(run)
    models = [model for model in run.models if model.id in needs.traces and not no_engine and model.id not in blocked]
    if not models and not run.has_traces():
        if "traces" in kinds and shard != WHOLE:
            return plan, []  # more shards than questions
        raise CotdynError(
            f"{run.options.out} holds no traces of {run.name}. Make them with `cotdyn run`, or check --out."
        )
    for model in models:
        hardware.warn_of_a_mix(run, model)
    plan.save(run, computing=bool(models))

    failed = []
    for model in models:
        # The released readout needs the transformers engine, so after vLLM it gets a process of its own.
        apart = run.engine.name == "vllm"
        for turn in [{"traces", "probes"}, {"released"}] if apart else [set(MODEL_KINDS)]:
            rows, turn = plan.of(model.id, shard), turn & set(kinds)
            if not turn & set(work.missing(run, plan.manifest, model, rows)):
                continue
            if not attempt(run, model.id, partial(work.compute, run, plan.manifest, model, rows, turn)):
                failed.append(model.id)
                break
        read_missing(run, model, plan.of(model.id, shard).trace_key.tolist())

    if models and run.engine.device == "cuda":
        plan.save(run)  # with the GPUs that have now been used

    judge_blocked = {JUDGE, EVERYTHING, run.judge_model.id} if run.judge_model else {JUDGE}
    if needs.judge and not blocked & judge_blocked and not judge_missing(run, plan):
        failed.append(JUDGE)
    return plan, failed


def _unjudged(run: Run, plan: Plan) -> pd.DataFrame:
    frame = records.collect(plan.manifest, run.store, plan.rows)
    return frame[frame.switched & frame.verbalised.isna()]


def judge_missing(run: Run, plan: Plan) -> bool:
    cases = judge.untried(run) + judge.cases_of(run, plan.manifest, _unjudged(run, plan))
    if run.judge_model and cases:
        return attempt(run, "judge", partial(judge.judge, run, cases))
    try:
        judge.judge(run, cases)
    except WriteError:
        raise
    except CotdynError as error:
        say(f"Error: {error}")
        return False
    return True


def fetch(run: Run) -> None:
    """Downloads all that can be had, then names what could not."""
    plan = plans.make(run)
    needs = Needs(dict.fromkeys((model.id for model in run.models), 0), plan.unfetched, judge=True)
    problems = doctor.availability(run, needs)
    blocked = {problem.blocks for problem in problems}
    if EVERYTHING not in blocked:
        for dataset in needs.datasets:
            if dataset.id not in blocked:
                plans.fetch_questions(run, dataset)
        for model in needs.models(run):
            if model.id not in blocked:
                hub.model_folder(model.source, model.revision)
    if problems:
        raise CotdynError(f"Not everything could be fetched.\n{doctor.describe(problems)}")


def jobs(run: Run, shards: int) -> list[list[object]]:
    """What Slurm still has to run: kind, name, GPUs, unfinished shards and, for a large model on a CPU, memory."""
    plan = plans.make(run)
    needs = needs_of(run, plan, ALL_KINDS)
    absent = [dataset.id for dataset in needs.datasets]
    absent += [model.source for model in needs.models(run) if not hub.cached(model.source, model.revision)]
    if absent:
        raise CotdynError("\n".join(map(hub.not_fetched, absent)))
    on_gpu, lines = run.engine.device == "cuda", list[list[object]]()

    def memory(model: Resolved | None) -> list[str]:
        gib = costs.run_gib(model, needs.traces.get(model.id, 0)) if model and not on_gpu else 0
        return [f"{math.ceil(gib) + 2}G"] if gib > SMALL_JOB_GIB else []

    for model in run.models:
        rows = plan.of(model.id)
        turns = rows.drop_duplicates(["dataset", "question_id"]).set_index(["dataset", "question_id"]).turn
        todo = work.missing(run, plan.manifest, model, rows).values()
        unfinished = {
            turn % shards
            for part in todo
            for turn in part[["dataset", "question_id"]].join(turns, on=turns.index.names).turn
        }
        if unfinished:
            array = ",".join(map(str, sorted(unfinished)))
            lines.append(["model", model.id, model.gpus * on_gpu, array, *memory(model)])
    if needs.judge:
        local = run.judge_model
        name, gpus = (local.id, local.gpus * on_gpu) if local else (run.experiment.judge.kind, 0)
        lines.append(["judge", name, gpus, "-", *memory(local)])
    return lines
