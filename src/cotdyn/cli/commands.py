"""The commands. Their options are declared in `config/options.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

FILE = click.Path(dir_okay=False, path_type=Path)
EXPERIMENT = (click.Argument(["experiment"], required=False),)
IF_IT_CAN = "\n\nComputes what is missing if this machine can, and marks the rest missing."


class Command(NamedTuple):
    name: str
    # "module:function" in this folder. It is called with `leading`, the arguments and the Options.
    handler: str
    summary: str
    arguments: Sequence[click.Argument] = EXPERIMENT
    leading: Sequence[str] = ()
    # Make passes on only the options that a command takes. A command that deletes refuses these
    # instead, because whoever sets them expects less to be deleted.
    refuses: Sequence[str] = ()
    hidden: bool = False


def _building(name: str, summary: str) -> Command:
    return Command(name, "results:build", summary, leading=[name])


def _stage(name: str, summary: str) -> Command:
    return Command(name, "running:compute", summary, leading=[name])


_COMMANDS = (
    _building(
        "run",
        "Compute what is missing, write every table, figure and the report, and say what was found."
        "\n\nWith --shard, only generate and probe.",
    ),
    _building("tables", f"Write the tables, and print the paper's or those of --show.{IF_IT_CAN}"),
    _building("figures", f"Write the figures.{IF_IT_CAN}"),
    _building("report", f"Write the HTML report.{IF_IT_CAN}"),
    _building("verify", f"Say which of the paper's numbers and claims hold.{IF_IT_CAN}"),
    _building("audit", f"Compare the paper's readout with its released script's.{IF_IT_CAN}"),
    _stage("generate", "Generate the missing traces."),
    _stage("probe", "Probe the stored traces."),
    _stage("controls", "Compute the controls that --controls or the experiment names."),
    Command(
        "screen",
        "results:screen",
        "Probe with no CoT, and say whether padding, the suffix or one letter puts a score at "
        "chance.",
    ),
    Command(
        "compare",
        "comparing:compare",
        "Paired differences, A minus B, on shared questions."
        "\n\nEach is RUN[:MODEL][:CUE], as in smoke:smollm2-135m.",
        arguments=[click.Argument(["first"], metavar="A"), click.Argument(["second"], metavar="B")],
    ),
    _stage("judge", "Judge the stored traces that switched to a cue."),
    Command("status", "running:show_status", "Show what is done, cell by cell."),
    Command(
        "doctor",
        "running:examine",
        "List all that would stop a run here. Estimate its cost and its power.",
    ),
    Command(
        "fetch", "running:download", "Download the weights and questions that an offline run needs."
    ),
    Command("jobs", "running:list_jobs", "For `make submit`: the unfinished jobs.", hidden=True),
    Command("bundle", "keeping:archive", "Archive a run's records, without the text of GPQA."),
    Command(
        "sheet",
        "judging:export_sheet",
        "Export switched traces, blind, for labelling. The filled sheet is a judge.",
    ),
    Command(
        "agreement",
        "judging:compare",
        "Compare a judge with another on the switched traces, or with a file of labels.",
    ),
    Command(
        "import",
        "importing:import_traces",
        "Make a run of traces from elsewhere: JSON Lines, CSV, Parquet or an Inspect log.",
        arguments=[click.Argument(["file"], type=FILE)],
    ),
    Command(
        "trace",
        "asking:trace",
        "Ask one question, and print each step beside the confidence after it.",
        arguments=[click.Argument(["question"])],
    ),
    Command(
        "questions",
        "asking:list_questions",
        "Print a benchmark's or a file's questions, one JSON object a line.",
        arguments=[click.Argument(["name_or_file"])],
    ),
    Command(
        "init",
        "keeping:init",
        "Write a commented experiment file.",
        arguments=[click.Argument(["path"], type=FILE, default="experiment.toml")],
    ),
    Command(
        "clean",
        "keeping:clean",
        "Delete built tables, figures and reports: an experiment's, or all. Records stay.",
        refuses=["models", "datasets", "controls", "readout"],
    ),
    Command(
        "purge",
        "keeping:purge",
        "Delete the traces and probes of an experiment's models, on every dataset. Asks first.",
        refuses=[
            "datasets",
            "limit",
            "seed",
            "samples",
            "cued_samples",
            "cue_target",
            "controls",
            "readout",
        ],
    ),
)
COMMANDS = {command.name: command for command in _COMMANDS}
