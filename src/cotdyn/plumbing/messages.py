"""Messages go to stderr, as stdout is for results."""

import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")
