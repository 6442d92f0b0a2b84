"""The commands that make or delete a user's files. `clean` costs seconds to undo, `purge` days."""

from dataclasses import replace
from pathlib import Path

import click

from cotdyn.config.choosing import find_experiment
from cotdyn.config.declaring import Role
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline import archiving, purging
from cotdyn.pipeline.opening import open_run
from cotdyn.pipeline.stamp import Stamp, built_runs
from cotdyn.plumbing import SHIPPED, say, write_atomic


def archive(experiment: str | None, options: Options) -> None:
    assert options.bundle, "click requires it"
    run = open_run(experiment, options, computing=False)
    count = archiving.archive(run, options.bundle, options.by_id)
    say(f"Bundle of {count:,} traces: {options.bundle}")


def clean(experiment: str | None, options: Options) -> None:
    if experiment or options.given(Role.MODEL, Role.QUESTIONS):
        name, _ = find_experiment(experiment, options)
        names = [name]
    else:
        names = built_runs(options.out)
    count = 0
    for name in names:
        removed, kept = Stamp(options.out, options.figures, name).clean()
        count += removed
        if kept:
            say(f"Kept {len(kept)} files that are not as cotdyn wrote them, such as {kept[0]}.")
    say(f"Removed {count} built files. All records are kept.")


def purge(experiment: str | None, options: Options) -> None:
    # Verdicts stay, so the experiment's own judge need not be available.
    run = open_run(experiment, replace(options, judge="keyword"), computing=False)
    purging.require_clear_dtype(run)
    if not options.yes:
        megabytes = purging.size(run) / 1e6
        question = f"Delete the traces and probes of {', '.join(run.recipes)} ({megabytes:.1f} MB)"
        sharing = purging.runs_sharing(run)
        if sharing:
            question += f", which {', '.join(sharing)} also use"
        click.confirm(f"{question}?", abort=True, err=True)
    purging.purge(run)
    say("Deleted.")


def init(path: Path, options: Options) -> None:
    if path.exists():
        raise CotdynError(f"{path} exists. Give another name, as in `cotdyn init mine.toml`.")
    write_atomic(path, (SHIPPED / "starter.toml").read_bytes())
    say(f"Wrote {path}. Name your model and questions in it, then run `cotdyn run {path}`.")
