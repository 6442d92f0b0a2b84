"""Messages go to stderr, as stdout is for results."""

import shutil
import sys
import textwrap

from cotdyn.plumbing.printable import escape_controls


def say(message: str) -> None:
    message = escape_controls(message)
    if sys.stderr.isatty():
        message = _wrapped(message)
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")


def _wrapped(message: str) -> str:
    """Break long lines between words, since a terminal would break them inside one."""
    wrapper = textwrap.TextWrapper(
        width=shutil.get_terminal_size().columns, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(line) for line in message.split("\n"))
