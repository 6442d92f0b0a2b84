"""The commands that compute records, or say what is left to compute."""

from typing import Any

from cotdyn.cli.values import command_name, run_of
from cotdyn.errors import CotdynError
from cotdyn.pipeline import WHOLE, Shard, Stage, doctor, status
from cotdyn.pipeline.survey import prepare
from cotdyn.pipeline.update import fetch, update
from cotdyn.plumbing import say
from cotdyn.report.table import show


def compute(shard: Shard | None = None, **values: Any) -> None:
    update(run_of(values), [Stage(command_name())], shard or WHOLE).check()


def show_status(**values: Any) -> None:
    show([status.done(prepare(run_of(values)).joined)])


def examine(**values: Any) -> None:
    survey = prepare(run := run_of(values))
    show([status.cost(survey.plan.manifest, needs := survey.needs())])
    if problems := doctor.try_out(run, needs):
        raise CotdynError(f"{run.name} cannot run here.\n{doctor.describe(problems)}")
    print("No problem found.")


def download(**values: Any) -> None:
    fetch(run_of(values))
    say("Everything is fetched.")


def list_jobs(shards: int, **values: Any) -> None:
    for line in status.jobs(prepare(run_of(values)), shards):
        print(line)
