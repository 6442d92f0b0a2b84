"""Decide which key may go to which server.

Only the user's environment and command line decide that. No file does.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.plumbing.urls import Address, address_of, checked_url

PAIRS = "COTDYN_API_KEYS"  # It holds URL=VARIABLE, with commas between several.
OPENAI_KEY = "OPENAI_API_KEY"
OPENAI_URL = "https://api.openai.com/v1"
HOW_TO_PAIR = f"export {PAIRS}=URL=VARIABLE, where VARIABLE is the one that holds its key"


class Key(NamedTuple):
    """Where a server's key is found in the environment."""

    variable: str  # empty where the server gets no key
    with_account: bool = False  # whether OpenAI's organisation and project ids go with it

    @property
    def value(self) -> str:
        return os.environ.get(self.variable, "").strip()


def key_for(url: str) -> Key:
    """Return the key of the first pair that covers this address.

    Without such a pair, only OpenAI itself and OPENAI_BASE_URL get a key.
    """
    address = address_of(url)
    for paired_address, variable in _pairs():
        if paired_address.covers(address):
            return Key(variable)
    configured_url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    if address in (address_of(OPENAI_URL), address_of(configured_url)):
        return Key(OPENAI_KEY, with_account=True)
    return Key("")


@contextmanager
def paired(url: str | None, variable: str | None) -> Iterator[None]:
    """Pair --base-url with --api-key-env for one command, and for the processes that it starts."""
    if not variable:
        yield
        return
    if not url:
        raise CotdynError(
            f"--api-key-env names the key for --base-url. Give that too, or {HOW_TO_PAIR}."
        )
    _check_variable(variable, "--api-key-env")
    earlier_pairs = os.environ.get(PAIRS, "")
    os.environ[PAIRS] = f"{url}={variable},{earlier_pairs}"
    try:
        yield
    finally:
        os.environ[PAIRS] = earlier_pairs


def _pairs() -> Iterator[tuple[Address, str]]:
    for pair in os.environ.get(PAIRS, "").replace(",", " ").split():
        url, _, variable = pair.rpartition("=")
        try:
            checked_url(url)
        except ValueError:
            example = "https://host/v1=MY_KEY"
            raise CotdynError(
                f"{PAIRS} must hold pairs such as {example}, with commas between them."
            ) from None
        _check_variable(variable, f"{PAIRS}, for {url},")
        yield address_of(url), variable


def _check_variable(variable: str, where: str) -> None:
    """Raise if it is not set. The error leaves out the name, which may be the key by mistake."""
    if variable not in os.environ:
        cure = "Export the key in a variable, and give that variable's name, not the key."
        raise CotdynError(f"{where} names a variable that is not set. {cure}")
