"""The command line: parse, call, print. A command's module loads when it runs, so that --help is quick."""

import pkgutil
from typing import Any

import click

from cotdyn.cli import options
from cotdyn.cli.options import built, run
from cotdyn.errors import CotdynError
from cotdyn.plumbing import inert, keys, machine, say
from cotdyn.plumbing.signals import Stopped, stop_on_signals


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        stop_on_signals()
        machine.share_cores()
        try:
            return super().invoke(context)
        except CotdynError as error:
            raise click.ClickException(inert(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(
                f"{error}. Check that path, its permissions and the free space."
            ) from None
        except Stopped as stop:
            say(
                f"\nStopped by {stop.name}. All finished work is stored; run the same command to go on."
            )
            context.exit(stop.status)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="cotdyn")
def main() -> None:
    """Does a model's chain of thought steer its answer, and does it admit what swayed it?

    Start with `cotdyn run smoke`, or `cotdyn run --model HUB_ID_OR_FOLDER --questions FILE`.
    EXPERIMENT is smoke, cpu, study, quick, paper, a TOML file or the name of an import.
    """


def command(
    name: str, where: str, summary: str, *parameters: options.Decorator, hidden: bool = False
) -> None:
    """`where` is "module:function" in this folder."""

    def call(**values: Any) -> None:
        with keys.paired(values.get("base_url"), values.pop("api_key_env", None)):
            pkgutil.resolve_name(f"cotdyn.cli.{where}")(**values)

    main.command(name, help=summary, hidden=hidden)(options.group(*parameters)(call))


RUN = "Compute what is missing, then write every table, figure and the report."
IF_IT_CAN = "\n\nComputes what is missing if this machine can, and marks the rest missing."
command(
    "run",
    "results:build",
    f"{RUN}\n\nWith --shard, only generate and probe.",
    run,
    options.whole_run,
)
command("tables", "results:build", f"Write and print the tables.{IF_IT_CAN}", built)
command("figures", "results:build", f"Write the figures.{IF_IT_CAN}", built)
command("report", "results:build", f"Write the HTML report.{IF_IT_CAN}", built)
command(
    "verify",
    "results:build",
    f"Say which of the paper's numbers and claims hold.{IF_IT_CAN}",
    built,
    options.full,
)
command(
    "audit",
    "results:build",
    f"Compare the paper's readout with its released script's.{IF_IT_CAN}",
    built,
)
command("generate", "running:compute", "Generate the missing traces.", run, options.shard)
command("probe", "running:compute", "Probe the stored traces.", run, options.shard)
command(
    "controls",
    "running:compute",
    "Compute the controls that --controls or the experiment names.",
    run,
    options.shard,
)
SCREEN = (
    "Probe with no CoT, and say whether padding, the suffix or one letter puts a score at chance."
)
command("screen", "results:screen", SCREEN, run, options.padding)
COMPARE = "Paired differences, A minus B, on shared questions.\n\nEach is RUN[:MODEL][:CUE], as in smoke:smollm2-135m."
command("compare", "comparing:compare", COMPARE, options.sides)
command("judge", "running:compute", "Judge the stored traces that switched to a cue.", run)
command("status", "running:show_status", "Show what is done, cell by cell.", run)
command(
    "doctor", "running:examine", "List all that would stop a run here, and estimate its cost.", run
)
command(
    "fetch",
    "running:download",
    "Download the weights and questions that an offline run needs.",
    run,
)
command(
    "jobs",
    "running:list_jobs",
    "For `make submit`: the unfinished jobs.",
    run,
    options.shards,
    hidden=True,
)
command(
    "bundle",
    "keeping:archive",
    "Archive a run's records, without the text of GPQA.",
    run,
    options.archive,
)
SHEET = "Export switched traces, blind, for labelling. The filled sheet is a judge."
command("sheet", "judging:export_sheet", SHEET, run, options.sheet)
AGREEMENT = "Compare a judge with another on the switched traces, or with a file of labels."
command("agreement", "judging:compare", AGREEMENT, run, options.against)
IMPORT = "Make a run of traces from elsewhere: JSON Lines, CSV, Parquet or an Inspect log."
command("import", "importing:import_traces", IMPORT, options.importing)
command(
    "trace",
    "asking:trace",
    "Ask one question, and print each step beside the confidence after it.",
    options.trace,
)
QUESTIONS = "Print a benchmark's or a file's questions, one JSON object a line."
command("questions", "asking:list_questions", QUESTIONS, options.questions)
command("init", "keeping:init", "Write a commented experiment file.", options.starter)
CLEAN = "Delete built tables, figures and reports: an experiment's, or all. Records stay."
command("clean", "keeping:clean", CLEAN, run)
command(
    "purge",
    "keeping:purge",
    "Delete an experiment's traces and probes. Asks first.",
    run,
    options.yes,
)
