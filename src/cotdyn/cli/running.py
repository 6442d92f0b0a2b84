"""The commands that compute records, or say what is left to compute."""

from typing import Any

from cotdyn.cli.values import command_name, run_of, shipped_or_own
from cotdyn.errors import CotdynError
from cotdyn.pipeline import WHOLE, Shard, Stage, control_costs, doctor, second_opinion, status
from cotdyn.pipeline.survey import Needs, prepare
from cotdyn.pipeline.update import fetch, update
from cotdyn.plumbing import say
from cotdyn.report.terminal import show


def compute(shard: Shard | None = None, **values: Any) -> None:
    stage = Stage(command_name())
    run, records = shipped_or_own(values) if stage == Stage.JUDGE else (run_of(values), None)
    if records:
        second_opinion.judged(run, second_opinion.stored(run, records)).check()
        return
    if stage == Stage.CONTROLS and not run.controls:
        raise CotdynError(
            f"{run.name} names no controls. Add --controls all, or some of them (Make: CONTROLS)."
        )
    update(run, [stage], shard or WHOLE).check()


def show_status(**values: Any) -> None:
    run, records = shipped_or_own(values)
    survey = None if records else prepare(run)
    joined = survey.joined if survey else second_opinion.stored(run, records)
    show(
        [
            status.done(joined),
            *([status.controls_done(joined, survey)] if joined.manifest.controls else []),
        ]
    )


def examine(**values: Any) -> None:
    run, records = shipped_or_own(values)
    if records:
        joined = second_opinion.stored(run, records)
        if values["judge"] and (problems := doctor.try_out(run, Needs.of_judge(run.judge))):
            raise CotdynError(f"{run.name} cannot be judged here.\n{doctor.describe(problems)}")
        print(
            f"No problem found. Its {len(joined.rows):,} traces ship with it, so no model has to make them."
        )
        return
    survey = prepare(run)
    needs = survey.needs()
    own = needs._replace(traces=survey.needs([Stage.GENERATE, Stage.PROBE]).traces)
    show(
        [
            status.cost(survey.plan.manifest, own),
            *([control_costs.table(survey)] if run.controls else []),
        ]
    )
    if problems := doctor.try_out(run, needs):
        raise CotdynError(f"{run.name} cannot run here.\n{doctor.describe(problems)}")
    print("No problem found.")


def download(**values: Any) -> None:
    fetch(run_of(values))
    say("Everything is fetched.")


def list_jobs(shards: int, **values: Any) -> None:
    for line in status.jobs(prepare(run_of(values)), shards):
        print(line)
