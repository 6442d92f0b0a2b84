"""Turn the declared options into click's flags, and Make's variables into their values."""

from collections.abc import Sequence
from typing import Any

import click

from cotdyn.cli.commands import COMMANDS, Command
from cotdyn.config.declaring import Declaration, flag_of
from cotdyn.config.options import Options
from cotdyn.config.values import FLAG, Kind
from cotdyn.errors import CotdynError

MAKE_FLAGS = {"0": False, "1": True}


class _Parsed(click.ParamType):
    def __init__(self, kind: Kind) -> None:
        self.name = kind.metavar
        self._parse = kind.parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def of_command(command: str) -> list[click.Option]:
    declarations = Options.declarations(command)
    return [_flag(command, name, declaration) for name, declaration in declarations.items()]


def _flag(command: str, name: str, declaration: Declaration) -> click.Option:
    flag = flag_of(name)
    default = getattr(Options, name)
    help_text = declaration.help_in.get(command, declaration.help)
    if declaration.kind is FLAG:
        if default is None:
            # It can be switched on or off, and is otherwise left to the experiment.
            flag = f"{flag}/--no-{flag.removeprefix('--')}"
        return click.Option([flag], is_flag=True, default=default, help=help_text)

    settings: dict[str, Any] = {"required": command in declaration.required_by}
    if default:
        settings["default"] = str(default)
        settings["show_default"] = True
    return click.Option(
        [flag, declaration.short] if declaration.short else [flag],
        type=_Parsed(declaration.kind),
        metavar=declaration.kind.metavar,
        multiple=declaration.repeats,
        help=help_text,
        **settings,
    )


def from_make(command: Command, assignments: Sequence[str]) -> dict[str, object]:
    """Return the values that Make's variables give a command's options, from NAME=VALUE texts.

    One `make` may run several commands, so a variable that this one does not use is passed over.
    """
    variables = dict(assignment.partition("=")[::2] for assignment in assignments)
    values: dict[str, object] = {}
    for name, declaration in Options.declarations().items():
        variable = declaration.make_variable
        if variable not in variables:
            continue
        value = variables[variable]
        if name in command.refuses and value != getattr(Options, name):
            raise CotdynError(_cannot_narrow(command, variable))
        if declaration.kind is not FLAG:
            values[name] = value
        elif value in MAKE_FLAGS:
            values[name] = MAKE_FLAGS[value]
        else:
            raise CotdynError(
                f"{variable} is '{value}'. Give {variable}=1 or {variable}=0, or leave it out."
            )
    return values


def explain_refusal(error: click.NoSuchOption) -> click.UsageError:
    """Say why an option that other commands take is refused. A mistyped one keeps its error."""
    if error.ctx is None or error.ctx.command.name not in COMMANDS:
        return error
    command = COMMANDS[error.ctx.command.name]
    flag = error.option_name
    names = {flag_of(name): name for name in Options.declarations()}
    if flag not in names:
        return error
    if names[flag] in command.refuses:
        return click.UsageError(_cannot_narrow(command, flag), error.ctx)
    cure = "Leave it out"
    if error.possibilities:
        cure += f", or see {' and '.join(sorted(error.possibilities))}"
    return click.UsageError(f"{command.name} does not use {flag}. {cure}.", error.ctx)


def _cannot_narrow(command: Command, option: str) -> str:
    return (
        f"{command.name} cannot be narrowed by {option}, and would delete more than that. "
        f"Leave out {option}. Nothing was deleted."
    )
