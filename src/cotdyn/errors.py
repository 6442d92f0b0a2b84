"""Errors that a user can cure."""

from collections.abc import Iterable
from difflib import get_close_matches


class CotdynError(Exception):
    """Its message names the cause and the cure; the command line prints it without a traceback."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest valid choice, and the others."""
    valid = sorted(choices)
    nearest = get_close_matches(name.lower(), valid, n=1, cutoff=0.3)
    return (
        f"Did you mean '{nearest[0]}'? " if nearest else ""
    ) + f"Choose from: {', '.join(valid)}."


def unknown(kind: str, name: str, choices: Iterable[str]) -> CotdynError:
    return CotdynError(f"There is no {kind} '{name}'. {suggest(name, choices)}")
