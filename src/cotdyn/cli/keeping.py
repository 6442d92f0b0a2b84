"""The commands that make or delete a user's files. `clean` costs seconds to undo, and `purge` days."""

from pathlib import Path
from typing import Any

import click

from cotdyn.cli.values import experiment_of, options_of, run_of
from cotdyn.config import imported
from cotdyn.config.options import CHOOSING
from cotdyn.errors import CotdynError
from cotdyn.pipeline import hardware, ledger
from cotdyn.pipeline.stamp import Stamp
from cotdyn.pipeline.survey import prepare
from cotdyn.pipeline.update import store_plan
from cotdyn.plumbing import SHIPPED, say, warn, write_atomic
from cotdyn.records import CONTROL_KINDS, MODEL_KINDS, Draft, Scope
from cotdyn.store import bundle, manifests


def archive(path: Path, by_id: bool, **values: Any) -> None:
    survey = prepare(run := run_of(values, computing=False))
    manifest, last = survey.plan.manifest, run.previous
    probed, unjudged = survey.joined.rows.complete.sum(), len(survey.joined.unjudged)
    missing = sum(manifest.cells().values()) - probed
    if (
        last
        and (missing or unjudged)
        and (last.seed, last.judge.scope) != (manifest.seed, manifest.judge.scope)
    ):
        cause = f"{run.name} last ran with seed {last.seed} and the judge {last.judge.name}"
        raise CotdynError(
            f"{cause}, and these settings lack records. Give the --seed and --judge that the run had."
        )
    if last and (left_out := [one for one in last.additions if one not in manifest.additions]):
        warn(
            f"{run.name} last ran with {', '.join(left_out)}. To bundle those too, give the options that it had."
        )
    if not probed:
        raise CotdynError(
            f"{run.options.out} holds no probed traces of {run.name}. Run it first, or check --out."
        )
    if missing or unjudged:
        warn(
            f"The run is incomplete: {missing:,} traces are missing, and {unjudged:,} are unjudged."
        )
    if edits := survey.joined.controlled.missing():
        warn(f"The controls are incomplete: {edits:,} of their records are missing.")
    store_plan(run.store, survey.plan)
    public = [
        data.id for data in manifest.datasets if by_id and data.benchmark and not data.private
    ]
    named = {
        (name, one.key): one.restored()
        for name in public
        for one in run.store.records(run.questions[name])
    }
    bundle.write(survey.joined, path, named)
    say(f"Bundle of {probed:,} traces: {path}")


def clean(**values: Any) -> None:
    out = values["out"]
    options = options_of(values)
    named = values["experiment"] or values["model"]
    unable = (
        options.given(["models", "datasets", "controls"] if named else CHOOSING)
        + ["--readout"] * options.released
    )
    if unable:
        cause = "clean deletes all of a run's built files, since each may be of several models and datasets"
        raise CotdynError(f"{cause}. Leave out {' and '.join(unable)}. Nothing was deleted.")
    found = {
        path.parent.name for name in ("built.json", ledger.NAME) for path in out.glob(f"*/{name}")
    }
    count = 0
    for name in [experiment_of(values)[0]] if named else sorted(found):
        removed, kept = Stamp(out, values["figures"], name).clean()
        count += removed
        if kept:
            say(f"Kept {len(kept)} files that are not as cotdyn wrote them, such as {kept[0]}.")
    say(f"Removed {count} built files. All records are kept.")


def purge(yes: bool, **values: Any) -> None:
    run = run_of(values, computing=False)
    narrowing = ["datasets", "limit", "seed", "samples", "cued_samples", "cue_target", "controls"]
    if unable := run.options.given(narrowing) + ["--readout"] * run.options.released:
        cause = "purge deletes all of a model's traces and probes, on every dataset"
        raise CotdynError(
            f"{cause}. Narrow it with --models only, and leave out {' and '.join(unable)}."
        )
    scopes: set[Scope] = {
        recipe.scope(kind)
        for recipe in run.recipes.values()
        for kind in (*MODEL_KINDS, *CONTROL_KINDS)
    }
    if not run.narrowed:  # the rewriter's scope holds the steps of every model
        scopes |= {
            control.scope
            for control in (run.previous.controls if run.previous else ())
            if control.rewriter
        }
        scopes |= {rewriter.scope for rewriter in run.rewriters.values()}
    size = sum(path.stat().st_size for scope in scopes for path in run.store.files(scope))
    others = [
        manifests.read(path.parent) for path in sorted(run.options.out.glob(f"*/{manifests.NAME}"))
    ]
    sharing = [
        other.name
        for other in others
        if other.name != run.name and scopes & set(other.scopes(released=True))
    ]
    if not yes:
        question = f"Delete the traces and probes of {', '.join(run.recipes)} ({size / 1e6:.1f} MB)"
        question += f", which {', '.join(sharing)} also use?" if sharing else "?"
        click.confirm(question, abort=True, err=True)
    for scope in scopes:
        run.store.delete(scope)
    for recipe in run.recipes.values():
        run.store.delete(Draft.scope(recipe))
        run.store.facts.forget(hardware.subject(recipe))
        if recipe.model.witnessed:
            recipe.model.witnessed.unlink(missing_ok=True)
    Stamp(run.options.out, run.options.figures, run.name).clean()
    if not run.narrowed:
        for name in (manifests.NAME, imported.NAME, ledger.NAME):
            (run.folder / name).unlink(missing_ok=True)
    say("Deleted.")


def init(path: Path) -> None:
    if path.exists():
        raise CotdynError(f"{path} exists. Give another name, as in `cotdyn init mine.toml`.")
    write_atomic(path, (SHIPPED / "starter.toml").read_bytes())
    say(f"Wrote {path}. Name your model and questions in it, then run `cotdyn run {path}`.")
