"""From the values of a command's options to the experiment and the run that they describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from cotdyn.config import experiment
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import SHIPPED

Values = dict[str, Any]
ONE_LINE = ("model", "questions", "thinking", "reasoning", "max_new_tokens", "column", "answer_base", "steps")


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def model_of(values: Values) -> dict[str, Any]:
    settings = {name: values[name] for name in ("thinking", "reasoning", "max_new_tokens")}
    return given(source=values["model"], **settings)


def dataset_of(name: str, column: Sequence[str], answer_base: int | None) -> dict[str, Any]:
    for pair in column:
        if "=" not in pair:
            raise CotdynError(f"--column {pair} lacks '='. Write our name, then the file's, as in question=Prompt.")
    reading = given(columns=dict(pair.split("=", 1) for pair in column) or None, answer_base=answer_base)
    if name.startswith("hub:"):
        repository, *rest = name.split(":")[1:]
        config, split = rest[0] if len(rest) > 1 else None, rest[-1] if rest else None
        return given(hub=repository, config=config, split=split) | reading
    if (path := SHIPPED / "sample" / f"{name}.jsonl").is_file() and not Path(name).exists():
        return {"file": path}
    return {"file": name} | reading if Path(name).suffix or Path(name).is_file() else {"id": name}


def options_of(values: Values) -> Options:
    return Options(**{name: value for name, value in values.items() if name not in (*ONE_LINE, "experiment")})


def experiment_of(values: Values) -> tuple[str, experiment.Experiment]:
    if values["experiment"]:
        for name in ONE_LINE:
            if values[name] not in (None, ()):
                flag = f"--{name.replace('_', '-')}"
                raise CotdynError(f"{flag} cannot go with an experiment. Set it in the TOML, or narrow with --models.")
        return experiment.read(values["experiment"])
    if not (values["model"] and values["questions"]):
        choices = "smoke, cpu, study, quick, paper or a TOML file"
        raise CotdynError(f"Name an experiment ({choices}), or give --model and --questions.")
    dataset = dataset_of(values["questions"], values["column"], values["answer_base"])
    raw = given(models=[model_of(values)], datasets=[dataset], steps=values["steps"])
    made = experiment.validate(raw, Path(), "the command line")
    return f"{made.models[0].id}-{made.datasets[0].id}", made


def run_of(values: Values, computing: bool = True) -> Run:
    run = Run(*experiment_of(values), options_of(values), computing)
    run.store.facts.save()
    return run


def command_name() -> str:
    return str(click.get_current_context().command.name)
