"""Messages go to stderr, as stdout is for results."""

import shutil
import sys
import textwrap

from cotdyn.plumbing.printable import inert


def say(message: str) -> None:
    message = inert(message)
    if sys.stderr.isatty():  # a terminal would break its lines inside words
        wrap = textwrap.TextWrapper(
            shutil.get_terminal_size().columns, break_long_words=False, break_on_hyphens=False
        )
        message = "\n".join(map(wrap.fill, message.split("\n")))
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")
