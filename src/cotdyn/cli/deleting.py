"""The commands that delete: `clean` what takes seconds to rebuild, `purge` what takes days."""

from pathlib import Path

import click

from cotdyn.errors import CotdynError
from cotdyn.pipeline import hardware
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing.progress import say
from cotdyn.records.manifest import Manifest


def clean(out: Path, figures: Path, name: str | None) -> None:
    names = [name] if name else [path.parent.name for path in out.glob("*/built.json")]
    say(f"Removed {sum(Stamp(out, figures, name).clean() for name in names)} built files. All records are kept.")


def purge(run: Run, yes: bool) -> None:
    if run.options.datasets or run.options.limit:
        raise CotdynError("purge deletes a model's traces on every dataset. Narrow it with --models only.")
    scopes = {pair for model in run.models for pair in run.scopes(model).items()}
    size = sum(path.stat().st_size for pair in scopes for path in run.store.shards(*pair))
    others = [Manifest.read(path.parent) for path in sorted(run.options.out.glob("*/manifest.json"))]
    sharing = [other.name for other in others if other.name != run.name and scopes & set(other.scopes(released=True))]
    question = f"Delete the traces and probes of {', '.join(model.id for model in run.models)} ({size / 1e6:.1f} MB)"
    if not yes:
        click.confirm(question + f", which {', '.join(sharing)} also use" * bool(sharing) + "?", abort=True, err=True)
    for pair in scopes:
        run.store.delete(*pair)
    for model in run.models:
        hardware.forget(run, model)
    Stamp(run.options.out, run.options.figures, run.name).clean()
    if not run.narrowed:
        (run.folder / "manifest.json").unlink(missing_ok=True)
    say("Deleted.")
