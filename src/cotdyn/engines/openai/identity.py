"""Identify a served model for its records' keys, by its server's address and list of models."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from cotdyn.models import Model
from cotdyn.plumbing import digest, warn
from cotdyn.plumbing.serving import (
    IDENTIFYING_FIELDS,
    Entry,
    identifies_weights,
    identifying_fields,
)
from cotdyn.plumbing.urls import address_of


class Memory(Protocol):
    """The facts that an output folder remembers. `store.facts.Facts` implements this."""

    def recall(self, key: str, work_out: Callable[[], Any]) -> Any: ...

    def refresh(self, key: str, work_out: Callable[[], Any]) -> Any: ...

    def known(self, key: str) -> Any: ...

    def count(self, fact: Any) -> int: ...

    def file(self, key: str) -> Path: ...


def recorded_url(model: Model) -> str:
    """Return the URL that the model's records go by, which is the old one if its server moved."""
    return (model.moved_from or model.base_url or "").rstrip("/")


def legacy_entry(model: Model, memory: Memory) -> Entry | None:
    """Return the model's entry in its server's list, as a run with the older keys remembered it.

    Format 1 also holds records whose keys leave the server's address out. Only the runs that made
    them left a fact under this key.
    """
    return memory.known(digest("server", recorded_url(model), model.source, model.served_as))


def identify(model: Model, entry: Entry, memory: Memory) -> str:
    """Return a digest of the model's entry in its server's list, and of that server's address.

    The address counts because two servers can describe different weights alike.
    """
    description = [entry.get(name) for name in IDENTIFYING_FIELDS]
    url = recorded_url(model)
    address = address_of(url)
    legacy = legacy_entry(model, memory)
    if legacy and identifying_fields(legacy) == identifying_fields(entry):
        came_from_one_server = model.moved_from or memory.count(legacy) == 1
        if came_from_one_server:
            # The older keys hold the host only where the entry does not tell the weights.
            host = False if identifies_weights(entry) else address.host
            return digest(description, host)
        warn(
            f"This folder has records of {model.id} that several servers may have shared, so they "
            f'are not used. If they are all this one\'s, set moved_from = "{url}" in its entry.'
        )
    return digest(description, str(address))
