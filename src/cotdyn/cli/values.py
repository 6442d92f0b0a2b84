"""From the values of a command's options to the experiment and the run that they describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from cotdyn.config import experiment, imported
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline import shipped
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import SHIPPED, say

Values = dict[str, Any]
OF_A_FILE = ("column", "answer_base", "option_separator", "worksheet")
OF_A_MODEL = ("model", "thinking", "reasoning", "max_new_tokens")
ONE_LINE = (*OF_A_MODEL, "questions", *OF_A_FILE, "steps")


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def model_of(values: Values) -> dict[str, Any]:
    settings = {name: values.get(name) for name in OF_A_MODEL[1:]}
    return given(source=values["model"], **settings)


def mapping_of(pairs: Sequence[str], flag: str = "--column") -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise CotdynError(
                f"{flag} {pair} lacks '='. Write our name, then the file's, as in question=Prompt."
            )
    return dict(pair.split("=", 1) for pair in pairs)


def columns_of(lists: Sequence[str]) -> dict[str, str]:
    pairs = mapping_of([pair for text in lists for pair in text.split(",")], "--columns")
    return {ours.strip().lower(): theirs for ours, theirs in pairs.items()}


def dataset_of(name: str, column: Sequence[str], **how: Any) -> dict[str, Any]:
    reading = given(columns=mapping_of(column) or None, **how)
    if name.startswith("hub:"):
        repository, *rest = name.split(":")[1:]
        config, split = rest[0] if len(rest) > 1 else None, rest[-1] if rest else None
        return given(hub=repository, config=config, split=split) | reading
    if (path := SHIPPED / "sample" / f"{name}.jsonl").is_file() and not Path(name).exists():
        return {"file": path}
    return {"file": name} | reading if Path(name).suffix or Path(name).is_file() else {"id": name}


def options_of(values: Values) -> Options:
    if values.get("fresh") and not shipped.records_of(values["experiment"]):
        raise CotdynError(
            "--fresh is for study, whose records ship. To compute another run again, give a new --out."
        )
    return Options(
        **{name: value for name, value in values.items() if name not in (*ONE_LINE, "experiment")}
    )


def _serving(values: Values) -> dict[str, Any]:
    return given(engine=values["engine"], base_url=values["base_url"])


def outside_of(
    file: str | None, values: Values, earlier: experiment.Experiment | None = None
) -> experiment.Experiment:
    """The settings for other people's traces or labels: the options, over the file's or else the earlier ones."""
    raw = given(models=values["model"] and [model_of(values)], steps=values["steps"]) | _serving(
        values
    )
    raw |= {"models": []} if values["model"] == "none" else {}
    named = experiment.validate(raw, Path(), "the command line", experiment.Outside)
    # A server is its model's, so another model does not inherit it.
    names = {*raw, *(["engine", "base_url"] if raw.keys() & {"models", "base_url"} else [])}
    under = experiment.read(file, experiment.Outside)[1] if file else earlier or named
    return under.model_copy(update={name: getattr(named, name) for name in names})


def experiment_of(values: Values) -> tuple[str, experiment.Experiment]:
    if values["experiment"]:
        found = imported.find(values["experiment"], values["out"])
        for name in ONE_LINE:
            if values[name] not in (None, ()) and not (found and name in OF_A_MODEL):
                flag = f"--{name.replace('_', '-')}"
                raise CotdynError(
                    f"{flag} cannot go with an experiment. Set it in the TOML, or narrow with --models."
                )
        if found and values["model"]:
            named = outside_of(None, values)
            prober = {
                "prober": next(iter(named.models), None),
                "engine": named.engine,
                "base_url": named.base_url,
            }
            return found[0], found[1].model_copy(update=prober)
        return found or experiment.read(values["experiment"])
    if not (values["model"] and values["questions"]):
        choices = "smoke, cpu, study, quick, paper or a TOML file"
        raise CotdynError(f"Name an experiment ({choices}), or give --model and --questions.")
    dataset = dataset_of(values["questions"], **{name: values[name] for name in OF_A_FILE})
    raw = given(models=[model_of(values)], datasets=[dataset], steps=values["steps"]) | _serving(
        values
    )
    made = experiment.validate(raw, Path(), "the command line")
    return f"{made.models[0].id}-{made.datasets[0].id}", made


def run_of(values: Values, computing: bool = True) -> Run:
    run = Run(*experiment_of(values), options_of(values), computing)
    run.store.facts.save()
    run.warn_of_repeats()
    if run.imported and values["model"]:
        imported.write(run.imported, run.folder)  # the later commands keep these probes
    return run


def shipped_or_own(values: Values, computing: bool = True) -> tuple[Run, Path | None]:
    """The run, and the shipped records that stand in for its own, if any do."""
    records = shipped.records_of(values["experiment"])
    if not (records and shipped.stand_in(*experiment_of(values), options_of(values))):
        return run_of(values, computing), None
    say(
        f"Using the records that ship with {values['experiment']}. --fresh (Make: FRESH=1) computes it here."
    )
    run = Run(
        *experiment_of(values), options_of(values), computing=bool(values["judge"]), judge_only=True
    )
    run.store.facts.save()
    return run, records


def command_name() -> str:
    return str(click.get_current_context().command.name)
