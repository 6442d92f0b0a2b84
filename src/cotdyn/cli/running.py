"""The commands that compute records, or say what is left to compute."""

from typing import Any

from cotdyn.cli.values import command_name, run_of
from cotdyn.errors import CotdynError
from cotdyn.pipeline import WHOLE, Shard, Stage, control_costs, doctor, status
from cotdyn.pipeline.survey import prepare
from cotdyn.pipeline.update import fetch, update
from cotdyn.plumbing import say
from cotdyn.report.terminal import show


def compute(shard: Shard | None = None, **values: Any) -> None:
    run, stage = run_of(values), Stage(command_name())
    if stage == Stage.CONTROLS and not run.controls:
        raise CotdynError(f"{run.name} names no controls. Add --controls all, or some of them (Make: CONTROLS).")
    update(run, [stage], shard or WHOLE).check()


def show_status(**values: Any) -> None:
    survey = prepare(run := run_of(values))
    show([status.done(survey.joined), *([status.controls_done(survey)] if run.controls else [])])


def examine(**values: Any) -> None:
    survey = prepare(run := run_of(values))
    needs = survey.needs()
    own = needs._replace(traces=survey.needs([Stage.GENERATE, Stage.PROBE]).traces)
    show([status.cost(survey.plan.manifest, own), *([control_costs.table(survey)] if run.controls else [])])
    if problems := doctor.try_out(run, needs):
        raise CotdynError(f"{run.name} cannot run here.\n{doctor.describe(problems)}")
    print("No problem found.")


def download(**values: Any) -> None:
    fetch(run_of(values))
    say("Everything is fetched.")


def list_jobs(shards: int, **values: Any) -> None:
    for line in status.jobs(prepare(run_of(values)), shards):
        print(line)
