"""The options that commands share, and the run that they describe. Only click is imported before a command runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cotdyn.errors import CotdynError, suggest

if TYPE_CHECKING:
    from cotdyn.config.experiment import Experiment
    from cotdyn.pipeline.run import Options, Run

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


class Choice(click.Choice):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return f"{value!r} is not valid. {suggest(str(value), self.choices)}"


def group(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


out = click.option("--out", type=FOLDER, default="outputs", show_default=True, help="Folder for records and tables.")
steps = click.option(
    "--steps", type=Choice(["paragraph", "line", "sentence"]), help="Where steps end. [default: paragraph]"
)
data = click.option("--data", type=FOLDER, help="Read the benchmarks from this folder, not from the hub.")
sample = group(
    click.option("--limit", type=click.IntRange(min=1), help="A seeded sample of this many questions per dataset."),
    click.option("--seed", type=int, help="Seed of every random draw."),
)
own_model = group(
    click.option("--thinking/--no-thinking", default=None, help="With --model. [default: read from its template]"),
    click.option(
        "--reasoning",
        metavar="FORMAT",
        help="With --model: how it marks its thinking. [default: read from its template]",
    ),
    click.option("--max-new-tokens", type=click.IntRange(min=1), help="With --model: the longest response."),
)
own_file = group(
    click.option("--column", multiple=True, metavar="OURS=THEIRS", help="Map a column, as in question=Prompt."),
    click.option("--answer-base", type=click.IntRange(0, 1), help="Whether numeric answers count from 0 or 1."),
)
run = group(
    click.argument("experiment", required=False),
    out,
    click.option("--figures", type=FOLDER, default="paper_figures", show_default=True, help="Folder for figures."),
    data,
    click.option("--models", help="Only these models, separated by commas."),
    click.option("--datasets", help="Only these datasets, separated by commas."),
    sample,
    click.option("--engine", type=Choice(["transformers", "vllm"]), help="[default: vllm on a GPU]"),
    click.option(
        "--fast/--no-fast",
        default=None,
        help="vLLM without batch invariance: runs do not repeat. [default: as last run]",
    ),
    click.option("--judge", help="keyword, local[:MODEL], openai[:MODEL] or a filled sheet."),
    click.option(
        "--readout", type=Choice(["text", "released"]), default="text", help="The paper's text, or its script."
    ),
    click.option("--model", help="In place of EXPERIMENT: a hub id or a folder. Needs --questions."),
    click.option("--questions", help="With --model: a file, a benchmark, or hub:OWNER/NAME[:CONFIG]:SPLIT."),
    own_model,
    own_file,
    steps,
)
ONE_LINE = ("model", "questions", "thinking", "reasoning", "max_new_tokens", "column", "answer_base", "steps")


def parse_shard(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+)/(\d+)", text or "")
    if text is not None and not (found and int(found[1]) < int(found[2])):
        raise click.BadParameter(f"{text!r} is not I/N with I from 0 to N - 1, such as 0/4.")
    return (int(found[1]), int(found[2])) if found else None


shard = click.option("--shard", callback=parse_shard, metavar="I/N", help="Only this share of the questions.")


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def dataset_entry(name: str, column: Sequence[str], answer_base: int | None) -> dict[str, Any]:
    for pair in column:
        if "=" not in pair:
            raise CotdynError(f"--column {pair} lacks '='. Write our name, then the file's, as in question=Prompt.")
    reading = given(columns=dict(pair.split("=", 1) for pair in column) or None, answer_base=answer_base)
    if name.startswith("hub:"):
        repository, *rest = name.split(":")[1:]
        return (
            given(hub=repository, config=rest[0] if len(rest) > 1 else None, split=rest[-1] if rest else None) | reading
        )
    from cotdyn.plumbing.files import SHIPPED

    if (path := SHIPPED / "sample" / f"{name}.jsonl").is_file() and not Path(name).exists():
        return {"file": path}
    return {"file": name} | reading if Path(name).suffix or Path(name).is_file() else {"id": name}


def options_of(values: dict[str, Any]) -> Options:
    from cotdyn.pipeline.run import Options

    return Options(**{name: value for name, value in values.items() if name not in (*ONE_LINE, "experiment")})


def experiment_of(values: dict[str, Any]) -> tuple[str, Experiment]:
    from cotdyn.config import experiment

    if values["experiment"]:
        for name in ONE_LINE:
            if values[name] not in (None, ()):
                flag = f"--{name.replace('_', '-')}"
                raise CotdynError(f"{flag} cannot go with an experiment. Set it in the TOML, or narrow with --models.")
        return experiment.read(values["experiment"])
    if not (values["model"] and values["questions"]):
        raise CotdynError(
            "Name an experiment (smoke, cpu, study, quick, paper or a TOML file), or give --model and --questions."
        )
    model = given(
        source=values["model"], **{name: values[name] for name in ("thinking", "reasoning", "max_new_tokens")}
    )
    dataset = dataset_entry(values["questions"], values["column"], values["answer_base"])
    raw = given(models=[model], datasets=[dataset], steps=values["steps"])
    made = experiment.validate(raw, Path(), "the command line")
    return f"{made.models[0].id}-{made.datasets[0].id}", made


def run_of(values: dict[str, Any], computing: bool = True) -> Run:
    from cotdyn.pipeline.run import Run

    return Run(*experiment_of(values), options_of(values), computing)
