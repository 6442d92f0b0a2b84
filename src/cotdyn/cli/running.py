"""The commands that compute records, or say what is left to compute."""

from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline import (
    Stage,
    control_costs,
    doctor,
    power,
    second_opinion,
    server_costs,
    status,
)
from cotdyn.pipeline.fetching import fetch
from cotdyn.pipeline.opening import open_run
from cotdyn.pipeline.run import Bundled, Run
from cotdyn.pipeline.survey import Needs, prepare, stored_traces
from cotdyn.pipeline.update import update
from cotdyn.plumbing import say
from cotdyn.report.terminal import show


def compute(stage_name: str, experiment: str | None, options: Options) -> None:
    stage = Stage(stage_name)
    run = open_run(experiment, options, may_use_shipped=stage == Stage.JUDGE)
    if isinstance(run.source, Bundled):
        second_opinion.judged(run, stored_traces(run)).check()
        return
    if stage == Stage.CONTROLS and not run.controls:
        raise CotdynError(
            f"{run.name} names no controls. Add --controls all, or some of them (Make: CONTROLS)."
        )
    update(run, [stage]).check()


def show_status(experiment: str | None, options: Options) -> None:
    run = open_run(experiment, options, may_use_shipped=True)
    survey = None if isinstance(run.source, Bundled) else prepare(run)
    joined = survey.joined if survey else stored_traces(run)
    tables = [status.done(joined)]
    if joined.manifest.controls:
        tables.append(status.controls_done(joined, survey))
    show(tables)


def examine(experiment: str | None, options: Options) -> None:
    run = open_run(experiment, options, may_use_shipped=True)
    if isinstance(run.source, Bundled):
        _examine_shipped(run)
        return
    survey = prepare(run)
    needs = survey.needs()
    # The controls' cost has a table of its own.
    without_controls = survey.needs([Stage.GENERATE, Stage.PROBE]).traces
    tables = server_costs.tables(run, survey.joined, survey)
    if not tables or any(not model.serves for model in needs.models):
        tables.insert(0, status.cost(survey.plan.manifest, needs._replace(traces=without_controls)))
    if run.controls:
        tables.append(control_costs.table(survey))
    show(tables, power.in_words(survey.plan.manifest, options.detect))
    problems = doctor.try_out(run, needs)
    if problems:
        raise CotdynError(f"{run.name} cannot run here.\n{doctor.describe(problems)}")
    print("No problem found.")


def _examine_shipped(run: Run) -> None:
    joined = stored_traces(run)
    count = len(joined.traces)
    tables = server_costs.tables(run, joined) if run.options.judge else []
    show(tables, power.in_words(joined.manifest, run.options.detect))
    if run.options.judge:
        problems = doctor.try_out(run, Needs.of_judge(run.judge))
        if problems:
            raise CotdynError(f"{run.name} cannot be judged here.\n{doctor.describe(problems)}")
    print(f"No problem found. Its {count:,} traces ship with it, so no model has to make them.")


def download(experiment: str | None, options: Options) -> None:
    fetch(open_run(experiment, options))
    say("Everything is fetched.")


def list_jobs(experiment: str | None, options: Options) -> None:
    for line in status.jobs(prepare(open_run(experiment, options)), options.shards):
        print(line)
