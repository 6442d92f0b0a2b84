"""Find what a server says that it serves, and check that its replies still come from that model."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any

import httpx2

from cotdyn.errors import CotdynError
from cotdyn.plumbing.files import write_atomic
from cotdyn.plumbing.server import Failure, KeyRefused, Refused, Server

LISTING_SECONDS = 20
# The fields of a listed model that tell one set of weights from another. `created` is left out
# because it changes with every request.
IDENTIFYING_FIELDS = ("id", "owned_by", "root", "parent", "n_params", "size", "n_vocab", "ftype")
# A tag or a date at the end of a model's name, such as :latest, -0613 or -2025-04-14.
_VERSION_SUFFIX = re.compile(r"(?:-latest|:latest|:free|[-@]\d{3,8}(?:-\d\d){0,2})$")

# One model in a server's list.
Entry = dict[str, Any]


class NoList(Failure):
    """The server keeps no list of models, or shows none to this key. It may serve them even so."""


def entries_of(server: Server) -> dict[str, Entry]:
    """Return the models in the server's list, by name. Raise Failure if it gives no list."""

    def request() -> httpx2.Response:
        return server.client.get(
            "/models", cast_to=httpx2.Response, options={"timeout": LISTING_SECONDS}
        )

    entries = {}
    try:
        listing = server.ask(request, patient=False).json()
        for entry in listing if isinstance(listing, list) else listing["data"]:
            details = entry.get("meta") or {}  # llama-server describes its weights here.
            entries[str(entry["id"])] = details | entry
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NoList("the reply was malformed") from None
    except (Refused, KeyRefused) as refusal:
        raise NoList(str(refusal)) from None
    return entries


def identifying_fields(entry: Mapping[str, Any]) -> Entry:
    """Return the fields of an entry that identify its weights."""
    return {name: entry[name] for name in IDENTIFYING_FIELDS if entry.get(name)}


def identifies_weights(entry: Mapping[str, Any]) -> bool:
    """Tell whether an entry says more of its weights than a name."""
    return bool(entry.get("root") or entry.get("size"))


def without_version(name: str) -> str:
    """Return a model's name without its tag or date."""
    return _VERSION_SUFFIX.sub("", name)


class ModelGuard:
    """Stops a run whose server has changed its model, before a reply is stored as the old one's.

    Every reply must give the same model name as the first. A self-hosted server may only repeat the
    name that it was asked for, so its list is read again too. `file` keeps the first name and the
    first entry for later runs.
    """

    def __init__(
        self, server: Server, name: str, file: Path | None, cure: str, listed: Entry | None = None
    ) -> None:
        self._server = server
        self._requested_name = name
        self._file = file
        self._cure = cure
        self._lock = Lock()
        self._watches_list = True
        self._first_seen: dict[str, Any] = {}  # It has the keys "name" and "listed".
        if file and file.is_file():
            self._first_seen = json.loads(file.read_bytes())
        if listed:
            self._first_seen["listed"] = listed

    def check_name(self, name: object) -> None:
        """Check the `model` field of a reply."""
        if not name or not isinstance(name, str):
            return
        if "name" not in self._first_seen and self._is_another_listed_model(name):
            raise self._server.fatal_error(
                f"server was asked for {self._requested_name!r}, and answered with {name!r}, "
                "which it lists as another model. Its replies are not stored. "
                "If you want that one, ask for it by name"
            )
        self._check_unchanged("name", name)

    def check_list(self) -> None:
        """Check the server's list of models. Call this after a reply, and before it is stored."""
        if not self._watches_list:
            return
        try:
            entries = entries_of(self._server)
        except NoList:
            self._watches_list = identifies_weights(self._first_seen.get("listed", {}))
            return
        except (Failure, CotdynError):
            # A server that has gone down serves no other model. One that never gave a list is not
            # asked again.
            self._watches_list = "listed" in self._first_seen
            return

        if len(entries) == 1:
            [entry] = entries.values()
        else:
            entry = entries.get(self._requested_name, {})
            if not identifies_weights(entry):
                # This is a hosted service, whose list is long and says nothing of weights.
                self._watches_list = False
                return
        self._check_unchanged("listed", identifying_fields(entry))

    def _is_another_listed_model(self, name: str) -> bool:
        """Tell whether another model answered, as happens when a gateway falls back.

        A dated name for an undated one is the same model, and so is a second name for its weights.
        """
        requested = self._requested_name
        if without_version(name) == without_version(requested):
            return False
        try:
            entries = entries_of(self._server)
        except (Failure, CotdynError):
            return False
        if name not in entries or requested not in entries:
            return False
        weights = entries[name].get("root")
        return not weights or weights != entries[requested].get("root")

    def _check_unchanged(self, key: str, value: object) -> None:
        """Remember the first value under this key, and raise at any other."""
        with self._lock:
            if key not in self._first_seen:
                self._first_seen[key] = value
                if self._file:
                    write_atomic(self._file, json.dumps(self._first_seen))
        first = self._first_seen[key]
        if value != first:
            raise self._server.fatal_error(
                f"server has changed its model from {first!r} to {value!r}, "
                f"whose replies are not stored. Serve the first again, or {self._cure}"
            )
