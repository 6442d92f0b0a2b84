"""Errors that a user can cure."""

from collections.abc import Iterable
from difflib import get_close_matches


class CotdynError(Exception):
    """An error whose message names the cause and the cure.

    The command line prints it without a traceback.
    """


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return the sentences that name the nearest valid choice, and list them all."""
    valid = sorted(choices)
    listing = f"Choose from: {', '.join(valid)}."
    nearest = get_close_matches(name.lower(), valid, n=1, cutoff=0.3)
    if not nearest:
        return listing
    return f"Did you mean '{nearest[0]}'? {listing}"


def unknown(kind: str, name: str, choices: Iterable[str]) -> CotdynError:
    """Return the error for a name that is none of the choices."""
    return CotdynError(f"There is no {kind} '{name}'. {suggest(name, choices)}")
