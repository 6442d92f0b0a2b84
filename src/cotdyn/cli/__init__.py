"""The command line parses, calls the pipeline, and prints.

A command's module is imported only when the command runs, which keeps `--help` quick.
"""

import pkgutil
from typing import Any

import click

from cotdyn.cli import flags
from cotdyn.cli.commands import COMMANDS, Command
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.plumbing import escape_controls, keys, machine, say
from cotdyn.plumbing.signals import Stopped, stop_on_signals


class Commands(click.Group):
    """Turns errors and signals into a message and an exit status, with no traceback."""

    def invoke(self, context: click.Context) -> Any:
        stop_on_signals()
        machine.share_cores()
        try:
            return super().invoke(context)
        except CotdynError as error:
            raise click.ClickException(escape_controls(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            cure = "Check that path, its permissions and the free space."
            raise click.ClickException(f"{error}. {cure}") from None
        except click.NoSuchOption as error:
            raise flags.explain_refusal(error) from None
        except Stopped as stop:
            say(
                f"\nStopped by {stop.name}. "
                "All finished work is stored; run the same command to go on."
            )
            context.exit(stop.status)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="cotdyn")
@click.option("--make", "variables", multiple=True, hidden=True)
@click.pass_context
def main(context: click.Context, variables: tuple[str, ...]) -> None:
    """Does a model's chain of thought steer its answer, and does it admit what swayed it?

    Start with `cotdyn run smoke`, or `cotdyn run --model HUB_ID_OR_FOLDER --questions FILE`.
    EXPERIMENT is smoke, cpu, study, pilot, quick, paper, a TOML file or the name of an import.
    """
    name = str(context.invoked_subcommand)
    context.default_map = {name: flags.from_make(COMMANDS[name], variables)}


def _click_command(command: Command) -> click.Command:
    def call(**values: Any) -> None:
        arguments = [values.pop(str(argument.name)) for argument in command.arguments]
        options = Options(**values)
        handler = pkgutil.resolve_name(f"cotdyn.cli.{command.handler}")
        with keys.paired(options.base_url, options.api_key_env):
            handler(*command.leading, *arguments, options)

    return click.Command(
        command.name,
        callback=call,
        params=[*command.arguments, *flags.of_command(command.name)],
        help=command.summary,
        hidden=command.hidden,
    )


for _command in COMMANDS.values():
    main.add_command(_click_command(_command))
