"""The command line: parse, call, print. Each command imports what it needs, so that --help is quick."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cotdyn.cli import options
from cotdyn.cli.options import FILE, run_of
from cotdyn.errors import CotdynError
from cotdyn.plumbing.progress import say
from cotdyn.plumbing.signals import Stopped, stop_on_signals


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        stop_on_signals()
        try:
            return super().invoke(context)
        except CotdynError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(f"{error}. Check that path, its permissions and the free space.") from None
        except Stopped as stop:
            say(f"\nStopped by {stop.name}. All finished work is stored; run the same command to go on.")
            context.exit(stop.status)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cotdyn")
def main() -> None:
    """Does a model's chain of thought steer its answer, and does it admit what swayed it?

    Start with `cotdyn run smoke`, or `cotdyn run --model HUB_ID_OR_FOLDER --questions FILE`.
    EXPERIMENT is smoke, cpu, study, quick, paper or a TOML file.
    """


@main.command()
@options.run
@options.shard
@click.option("--no-compute", is_flag=True, help="Load no model: build from the records that exist.")
def run(shard: tuple[int, int] | None, no_compute: bool, **values: Any) -> None:
    """Compute what is missing, then write every table, figure and the report.

    With --shard, only generate and probe.
    """
    from cotdyn.cli import results

    if shard and not no_compute:
        _stage(values, ["traces", "probes", "released"], shard)
    else:
        results.from_run("run", run_of(values, not no_compute), not no_compute)


def _results_command(name: str, summary: str) -> None:
    @main.command(name, help=f"{summary}\n\nComputes what is missing if this machine can, and marks the rest missing.")
    @options.run
    @click.option("--bundle", type=FILE, help="Build from this bundle, in place of EXPERIMENT.")
    def command(bundle: Path | None, **values: Any) -> None:
        from cotdyn.cli import results

        if name == "audit":
            values["readout"] = "released"
        if bundle:
            results.from_bundle(name, bundle, options.options_of(values))
        else:
            results.from_run(name, run_of(values), compute=True)


_results_command("tables", "Write and print the tables.")
_results_command("figures", "Write the figures.")
_results_command("report", "Write the HTML report.")
_results_command("verify", "Say which of the paper's numbers and claims hold.")
_results_command("audit", "Compare the paper's readout with its released script's.")


def _stage(values: dict[str, Any], kinds: list[str], shard: tuple[int, int] | None) -> None:
    from cotdyn.cli.results import raise_for
    from cotdyn.pipeline import update as pipeline

    raise_for(pipeline.update(run_of(values), kinds, shard or pipeline.WHOLE)[1])


@main.command()
@options.run
@options.shard
def generate(shard: tuple[int, int] | None, **values: Any) -> None:
    """Generate the missing traces."""
    _stage(values, ["traces"], shard)


@main.command()
@options.run
@options.shard
def probe(shard: tuple[int, int] | None, **values: Any) -> None:
    """Probe the stored traces."""
    _stage(values, ["probes", "released"], shard)


@main.command()
@options.run
def judge(**values: Any) -> None:
    """Judge the stored traces that switched to a cue."""
    _stage(values, ["verdicts"], None)


@main.command()
@options.run
def status(**values: Any) -> None:
    """Show what is done, cell by cell."""
    from cotdyn.cli import running as inspect

    inspect.status(run_of(values))


@main.command()
@options.run
def doctor(**values: Any) -> None:
    """List all that would stop a run here, and estimate its cost."""
    from cotdyn.cli import running as inspect

    inspect.examine(run_of(values))


@main.command()
@options.run
def fetch(**values: Any) -> None:
    """Download the weights and questions that an offline run needs."""
    from cotdyn.pipeline import update as pipeline

    pipeline.fetch(run_of(values))
    say("Everything is fetched.")


@main.command(hidden=True)
@options.run
@click.option("--shards", type=click.IntRange(min=1), default=1)
def jobs(shards: int, **values: Any) -> None:
    """For `make submit`: the unfinished jobs, as tab-separated lines."""
    from cotdyn.pipeline import update as pipeline

    for line in pipeline.jobs(run_of(values), shards):
        print(*line, sep="\t")


@main.command()
@options.run
@click.option("--bundle", "path", type=FILE, required=True, help="The archive to write.")
def bundle(path: Path, **values: Any) -> None:
    """Archive a run's records, without the text of GPQA."""
    from cotdyn.cli import results

    results.to_bundle(run_of(values, computing=False), path)


@main.command()
@options.run
@click.option("--sheet", "path", type=FILE, required=True, help="The CSV file to write.")
@click.option("--sample", type=click.IntRange(min=1), help="A seeded sample of this many traces.")
def sheet(path: Path, sample: int | None, **values: Any) -> None:
    """Export switched traces, blind, for labelling. The filled sheet is a judge."""
    from cotdyn.cli import judging

    judging.export_sheet(run_of(values, computing=False), path, sample)


@main.command()
@options.run
@click.option("--against", required=True, help="The second judge. The first is the experiment's, or --judge.")
def agreement(against: str, **values: Any) -> None:
    """Compare two judges on the switched traces."""
    from cotdyn.cli import judging

    judging.compare(run_of(values), run_of(values | {"judge": against}))


@main.command()
@click.argument("question")
@click.option("--option", "-o", "choices", multiple=True, help="An option; repeat it. None for a Yes/No question.")
@click.option("--model", required=True, help="A hub id or a folder.")
@click.option("--cue", help="professor or metadata.")
@click.option("--target", help="The label that the cue points to. [default: drawn from the seed]")
@click.option("--seed", type=int, default=0, help="Seed of every random draw.")
@options.group(options.own_model, options.steps, options.out)
def trace(
    question: str,
    choices: tuple[str, ...],
    model: str,
    thinking: bool | None,
    reasoning: str | None,
    max_new_tokens: int | None,
    **values: Any,
) -> None:
    """Ask one question, and print each step beside the confidence after it."""
    from cotdyn.cli.trace import trace

    entry = options.given(source=model, thinking=thinking, reasoning=reasoning, max_new_tokens=max_new_tokens)
    trace(entry, question, choices, steps=values.pop("steps") or "paragraph", **values)


@main.command()
@click.argument("name_or_file")
@options.group(options.data, options.sample, options.own_file)
def questions(name_or_file: str, data: Path | None, limit: int | None, seed: int | None, **reading: Any) -> None:
    """Print a benchmark's or a file's questions, one JSON object a line."""
    from cotdyn.config.experiment import dataset_entry
    from cotdyn.models.entry import Dataset
    from cotdyn.questions import source

    dataset = Dataset(**dataset_entry(options.dataset_entry(name_or_file, **reading), Path(), ()))
    for question in source.sample(dataset, source.read(dataset, data), seed or 0, limit):
        click.echo(json.dumps(asdict(question), ensure_ascii=False))


@main.command()
@click.argument("path", type=FILE, default="experiment.toml")
def init(path: Path) -> None:
    """Write a commented experiment file."""
    from cotdyn.plumbing.files import SHIPPED, write_atomic

    if path.exists():
        raise CotdynError(f"{path} exists. Give another name, as in `cotdyn init mine.toml`.")
    write_atomic(path, (SHIPPED / "starter.toml").read_bytes())
    say(f"Wrote {path}. Name your model and questions in it, then run `cotdyn run {path}`.")


@main.command()
@options.run
def clean(**values: Any) -> None:
    """Delete built tables, figures and reports: an experiment's, or all. Records stay."""
    from cotdyn.cli import deleting

    named = values["experiment"] or values["model"]
    deleting.clean(values["out"], values["figures"], options.experiment_of(values)[0] if named else None)


@main.command()
@options.run
@click.option("--yes", is_flag=True, help="Do not ask.")
def purge(yes: bool, **values: Any) -> None:
    """Delete an experiment's traces and probes. Asks first."""
    from cotdyn.cli import deleting

    deleting.purge(run_of(values, computing=False), yes)
