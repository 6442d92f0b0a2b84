"""`cotdyn run` as a function: its keywords are read, and refused, as the command's options are."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import click

from cotdyn.cli import main, results
from cotdyn.errors import CotdynError, unknown
from cotdyn.pipeline.loading import unload
from cotdyn.plumbing import keys, machine


def _words(option: click.Option, value: object) -> Iterator[str]:
    flag = option.opts[0]
    if option.is_flag and isinstance(value, bool):
        yield from option.opts[:1] if value else option.secondary_opts
    elif isinstance(value, Mapping):
        yield from (f"{flag}={ours}={theirs}" for ours, theirs in value.items())
    elif isinstance(value, list | tuple):
        yield from (
            f"{flag}={one}" for one in (value if option.multiple else [",".join(map(str, value))])
        )
    elif value is not None:
        yield f"{flag}={value}"


def run(experiment: str | Path | None, given: Mapping[str, object]) -> Path:
    command, words = main.commands["run"], list[str]()
    options = {
        str(option.name): option for option in command.params if isinstance(option, click.Option)
    }
    for name, value in given.items():
        if name not in options:
            raise unknown("option", name, options)
        words += _words(options[name], value)
    try:
        values = command.make_context(
            "run", [*words, *(["--", os.fspath(experiment)] if experiment else [])]
        ).params
    except click.UsageError as error:
        raise CotdynError(error.format_message()) from None
    machine.share_cores()
    try:
        with keys.paired(values["base_url"], values.pop("api_key_env")):
            return results.make(results.COMMANDS["run"]._replace(prints_main=False), **values)
    finally:
        unload()
