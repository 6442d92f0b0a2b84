"""Find the experiment that a command is about: a file, an import, or --model and --questions."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cotdyn.config import imported
from cotdyn.config.declaring import Role, flag_of
from cotdyn.config.experiment import Experiment, Outside
from cotdyn.config.options import Options
from cotdyn.config.reading import read, validate
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.plumbing import SHIPPED

ORIGIN = "the command line"
# A JMESPath expression may have commas too, but no name and single "=" after one.
_COMMA_BEFORE_A_PAIR = re.compile(r",(?=\s*\w+\s*=(?!=))")


def find_experiment(name: str | None, options: Options) -> tuple[str, Experiment]:
    """Return the name of the run's folders, and the experiment before options narrow it."""
    if not name:
        return _from_options(options)
    found = imported.find(name, options.out)
    # With an import, --model names the model that probes it.
    refused = options.given(Role.QUESTIONS) if found else options.given(Role.MODEL, Role.QUESTIONS)
    if refused:
        raise CotdynError(
            f"{flag_of(next(iter(refused)))} cannot go with an experiment. "
            "Set it in the TOML, or narrow with --models."
        )
    if not found:
        return read(name)

    run_name, settings = found
    if options.model:
        named = outside_settings(None, options)
        prober = named.models[0] if named.models else None
        changes = {"prober": prober, "engine": named.engine, "base_url": named.base_url}
        settings = settings.model_copy(update=changes)
    elif settings.prober:
        settings = settings.model_copy(update={"prober": in_dtype(settings.prober, options)})
    return run_name, settings


def outside_settings(
    file: str | None, options: Options, earlier: Experiment | None = None
) -> Experiment:
    """Return the settings for other people's traces or labels.

    The options override the file's settings or, if there is no file, the earlier ones.
    """
    raw = _without_none(steps=options.steps, engine=options.engine, base_url=options.base_url)
    if options.model == "none":
        raw["models"] = []
    elif options.model:
        raw["models"] = [model_entry_of(options)]
    from_options = validate(raw, Path(), ORIGIN, Outside)

    overridden = set(raw)
    if "models" in raw or "base_url" in raw:
        # A server belongs to its model, so another model does not inherit it.
        overridden.update(["engine", "base_url"])
    if file:
        _, base = read(file, Outside)
    else:
        base = earlier or from_options
    settings = base.model_copy(update={name: getattr(from_options, name) for name in overridden})
    models = tuple(in_dtype(model, options) for model in settings.models)
    return settings.model_copy(update={"models": models})


def in_dtype(model: Model, options: Options) -> Model:
    """Return the model with the dtype of --dtype, if that is given."""
    return model.model_copy(update={"dtype": options.dtype}) if options.dtype else model


def model_entry_of(options: Options) -> dict[str, Any]:
    """Return the model that --model names, as an experiment file would list it."""
    entry = options.given(Role.MODEL)
    entry["source"] = entry.pop("model")
    if options.dtype:
        entry["dtype"] = options.dtype
    return entry


def dataset_entry_of(name: str, options: Options) -> dict[str, Any]:
    """Return a file, a benchmark or a hub dataset, as an experiment file would list it."""
    reading = _without_none(
        columns=question_columns_of(options) or None,
        answers=options.answers,
        answer_base=options.answer_base,
        option_separator=options.option_separator,
        worksheet=options.worksheet,
    )
    if name.startswith("hub:"):
        _, repository, *rest = name.split(":")
        config = rest[0] if len(rest) > 1 else None
        split = rest[-1] if rest else None
        return _without_none(hub=repository, config=config, split=split) | reading
    sample = SHIPPED / "sample" / f"{name}.jsonl"
    if sample.is_file() and not Path(name).exists():
        return {"file": sample}
    if Path(name).suffix or Path(name).is_file():
        return {"file": name} | reading
    return _without_none(id=name, answers=options.answers)


def question_columns_of(options: Options) -> dict[str, str]:
    """Return what --column says of a question file."""
    return _mapping(options.column, "--column")


def columns_of(options: Options) -> dict[str, str]:
    """Return what --columns says: the file's name, or an expression, for each of our columns."""
    pairs = [pair for listed in options.columns for pair in _COMMA_BEFORE_A_PAIR.split(listed)]
    return {ours.strip().lower(): theirs for ours, theirs in _mapping(pairs, "--columns").items()}


def _from_options(options: Options) -> tuple[str, Experiment]:
    if not (options.model and options.questions):
        raise CotdynError(
            "Name an experiment (smoke, cpu, study, pilot, quick, paper or a TOML file), "
            "or give --model and --questions."
        )
    raw = _without_none(
        models=[model_entry_of(options)],
        datasets=[dataset_entry_of(options.questions, options)],
        steps=options.steps,
        engine=options.engine,
        base_url=options.base_url,
    )
    experiment = validate(raw, Path(), ORIGIN)
    return f"{experiment.models[0].id}-{experiment.datasets[0].id}", experiment


def _mapping(pairs: Sequence[str], flag: str) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        ours, equals, theirs = pair.partition("=")
        if not equals:
            raise CotdynError(
                f"{flag} {pair} lacks '='. Write our name, then the file's, as in question=Prompt."
            )
        mapping[ours] = theirs
    return mapping


def _without_none(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
