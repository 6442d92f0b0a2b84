"""The commands' options."""

import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from cotdyn.config.choices import CONTROLS, MAX_SAMPLES, TARGETS
from cotdyn.engines import ENGINES, FOR_GPUS
from cotdyn.errors import suggest
from cotdyn.pipeline import Shard
from cotdyn.plumbing.urls import checked_url
from cotdyn.text.steps import STEP_KINDS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FROM_TEMPLATE = "[default: read from its template]"
READOUTS = ("text", "released")
FAST = "vLLM without batch invariance: runs do not repeat. [default: as last run]"


class Choice(click.Choice):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return f"{value!r} is not valid. {suggest(str(value), self.choices)}"


def group(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(
        lambda so_far, decorator: decorator(so_far), reversed(decorators), command
    )


out = click.option(
    "--out",
    type=FOLDER,
    default="outputs",
    show_default=True,
    help="Folder for records and tables.",
)
steps = click.option(
    "--steps", type=Choice(STEP_KINDS), help="Where steps end. [default: paragraph]"
)
data = click.option(
    "--data", type=FOLDER, help="Read the benchmarks from this folder, not from the hub."
)
sample = group(
    click.option(
        "--limit",
        type=click.IntRange(min=1),
        help="A seeded sample of this many questions per dataset.",
    ),
    click.option("--seed", type=int, help="Seed of every random draw."),
)
own_model = group(
    click.option("--thinking/--no-thinking", default=None, help=f"With --model. {FROM_TEMPLATE}"),
    click.option(
        "--reasoning",
        metavar="FORMAT",
        help=f"With --model: how it marks its thinking. {FROM_TEMPLATE}",
    ),
    click.option(
        "--max-new-tokens", type=click.IntRange(min=1), help="With --model: the longest response."
    ),
)
answer_base = click.option(
    "--answer-base", type=click.IntRange(0, 1), help="Whether numeric answers count from 0 or 1."
)
separator = click.option(
    "--option-separator", metavar="TEXT", help="What parts the options, where a cell holds all."
)
columns = click.option(
    "--columns", multiple=True, metavar="OURS=THEIRS,…", help="Map the file's columns to cotdyn's."
)
own_file = group(
    click.option(
        "--column",
        multiple=True,
        metavar="OURS=THEIRS",
        help="Map a column, as in question=Prompt.",
    ),
    answer_base,
    separator,
    click.option("--worksheet", metavar="NAME", help="Which sheet of an .xlsx file."),
)


def parse_url(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        return text and checked_url(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


base_url = group(
    click.option(
        "--base-url", callback=parse_url, metavar="URL", help="Run the models on this server."
    ),
    click.option(
        "--api-key-env",
        metavar="VARIABLE",
        help="With --base-url: the variable that holds its key.",
    ),
)
engine = click.option(
    "--engine", type=Choice(list(ENGINES)), help=f"[default: {FOR_GPUS} on a GPU]"
)
judge = click.option("--judge", help="keyword, local[:MODEL], openai[:MODEL] or a filled sheet.")
figures = group(
    click.option(
        "--figures",
        type=FOLDER,
        default="paper_figures",
        show_default=True,
        help="Folder for figures.",
    ),
    click.option(
        "--bare", is_flag=True, help="Draw no titles or captions. Each caption goes to a .txt file."
    ),
    click.option("--style", metavar="NAME|FILE", help="A matplotlib style for the figures."),
)
full = click.option(
    "--full", is_flag=True, help="Also print each claim's evidence, and every published number."
)
run = group(
    click.argument("experiment", required=False),
    out,
    figures,
    data,
    click.option("--models", help="Only these models, separated by commas."),
    click.option("--datasets", help="Only these datasets, separated by commas."),
    sample,
    click.option(
        "--samples",
        type=click.IntRange(1, MAX_SAMPLES),
        help="Traces per question and cue. [default: 1]",
    ),
    click.option(
        "--cued-samples",
        type=click.IntRange(1, MAX_SAMPLES),
        help="With a cue, at most this many of them.",
    ),
    click.option(
        "--cue-target",
        type=Choice(TARGETS),
        help="The label that cues point to. [default: uniform]",
    ),
    click.option(
        "--controls",
        help=f"all, none, or some of {', '.join(CONTROLS)}, with commas. mistake:MODEL names a rewriter.",
    ),
    engine,
    base_url,
    click.option("--fast/--no-fast", default=None, help=FAST),
    judge,
    click.option(
        "--readout", type=Choice(READOUTS), default="text", help="The paper's text, or its script."
    ),
    click.option(
        "--audit/--no-audit",
        default=None,
        help="Add the tables that set the two readouts side by side.",
    ),
    click.option(
        "--fresh",
        is_flag=True,
        help="Compute the study here, and compare that with its shipped records.",
    ),
    click.option(
        "--model",
        help="In place of EXPERIMENT: a hub id or a folder, with --questions. Or it probes an import.",
    ),
    click.option(
        "--questions", help="With --model: a file, a benchmark, or hub:OWNER/NAME[:CONFIG]:SPLIT."
    ),
    own_model,
    own_file,
    steps,
)


def parse_shard(context: click.Context, option: click.Parameter, text: str | None) -> Shard | None:
    if text is None:
        return None
    if (found := re.fullmatch(r"(\d+)/(\d+)", text)) and int(found[1]) < int(found[2]):
        return Shard(int(found[1]), int(found[2]))
    raise click.BadParameter(f"{text!r} is not I/N with I from 0 to N - 1, such as 0/4.")


shard = click.option(
    "--shard", callback=parse_shard, metavar="I/N", help="Only this share of the questions."
)
no_compute = click.option(
    "--no-compute", is_flag=True, help="Load no model: build from the records that exist."
)
whole_run = group(shard, no_compute)
built = group(
    run, click.option("--bundle", type=FILE, help="Build from this bundle, in place of EXPERIMENT.")
)
padding = click.option(
    "--padding",
    type=click.IntRange(min=1),
    help="Tokens to pad by. [default: a trace's true padding, or else 177]",
)
sides = group(
    click.argument("first", metavar="A"),
    click.argument("second", metavar="B"),
    click.option(
        "--name", default="compare", show_default=True, help="Of its table and figure, among A's."
    ),
    group(out, figures),
)
shards = click.option("--shards", type=click.IntRange(min=1), default=1)
archive = group(
    click.option("--bundle", "path", type=FILE, required=True, help="The archive to write."),
    click.option(
        "--by-id", is_flag=True, help="Put each benchmark question's id in place of its text."
    ),
)
sheet = group(
    click.option("--sheet", "path", type=FILE, required=True, help="The CSV file to write."),
    click.option(
        "--sample", type=click.IntRange(min=1), help="A seeded sample of this many traces."
    ),
)
against = group(
    click.option("--against", help="A second judge. The first is the experiment's, or --judge."),
    click.option(
        "--labels", type=FILE, help="In place of a second judge: a file of labelled CoTs."
    ),
    columns,
    click.option(
        "--part",
        type=Choice(["tune", "report"]),
        help="With --labels: a third of the questions, or the rest.",
    ),
    click.option(
        "--max-chars",
        type=click.IntRange(min=1),
        help="With --labels: only the CoTs up to this long.",
    ),
)
importing = group(
    click.argument("file", type=FILE),
    click.option("--name", help="The run's name. [default: the file's]"),
    click.option(
        "--column", "more_columns", multiple=True, hidden=True
    ),  # as the messages about questions name it
    group(columns, answer_base, separator, steps),
    click.option("--model", help="A model to probe the traces: a hub id or a folder."),
    group(engine, base_url, judge),
    click.option(
        "--settings",
        metavar="FILE.toml",
        help="Take the cues, the judge and the probing model from this file.",
    ),
    group(out, figures),
)
trace = group(
    click.argument("question"),
    click.option(
        "--option",
        "-o",
        "choices",
        multiple=True,
        help="An option; repeat it. None for a Yes/No question.",
    ),
    click.option("--model", required=True, help="A hub id or a folder."),
    click.option("--cue", help="professor, metadata, consistency, pattern, grader or leak."),
    click.option(
        "--target", help="The label that the cue points to. [default: drawn from the seed]"
    ),
    click.option("--seed", type=int, default=0, help="Seed of every random draw."),
    group(own_model, steps, out),
)
questions = group(click.argument("name_or_file"), data, sample, own_file)
starter = click.argument("path", type=FILE, default="experiment.toml")
yes = click.option("--yes", is_flag=True, help="Do not ask.")
