"""What a server says that it serves, and whether a reply still comes from that model."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any

import httpx2

from cotdyn.errors import CotdynError
from cotdyn.plumbing.files import write_atomic
from cotdyn.plumbing.server import Failure, Server

LISTING_SECONDS = 20
# Of what a server lists, all that tells one set of weights from another. `created` changes with every request.
TELLING = ("id", "owned_by", "root", "parent", "n_params", "size", "n_vocab", "ftype")
_VERSION = re.compile(r"(?:-latest|:latest|:free|[-@]\d{3,8}(?:-\d\d){0,2})$")
Entry = dict[str, Any]


def entries_of(server: Server) -> dict[str, Entry]:
    """The models in its list, by name. Raises Failure where it gives no list."""

    def request() -> httpx2.Response:
        return server.client.get(
            "/models", cast_to=httpx2.Response, options={"timeout": LISTING_SECONDS}
        )

    try:
        listed = server.ask(request, patient=False).json()["data"]
        return {str(one["id"]): (one.get("meta") or {}) | one for one in listed}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure("the reply was malformed") from None


def telling(entry: Mapping[str, Any]) -> Entry:
    return {name: entry[name] for name in TELLING if entry.get(name)}


def tells_weights(entry: Mapping[str, Any]) -> bool:
    """Whether it gives more than a name."""
    return bool(entry.get("root") or entry.get("size"))


class Witness:
    """Stops a run whose server has changed its model, before a reply is stored under the old one's name.

    It holds each reply to the name that the first one gave. A server of one's own may only repeat the name that it
    was asked for, so its list is read again too. `file` keeps both for later runs.
    """

    def __init__(
        self, server: Server, name: str, file: Path | None, cure: str, listed: Entry | None = None
    ) -> None:
        self._server = server
        self._name = name
        self._file = file
        self._cure = cure
        self._lock = Lock()
        self._watches_list = True
        self._first: dict[str, Any] = (
            json.loads(file.read_bytes()) if file and file.is_file() else {}
        )
        if listed:
            self._first["listed"] = listed

    def check_name(self, name: object) -> None:
        """`name` is a reply's `model`."""
        if not (name and isinstance(name, str)):
            return
        if "name" not in self._first and self._is_another_listed(name):
            cause = f"server was asked for {self._name!r}, and answered with {name!r}, which it lists as another model"
            raise self._server.lasting(
                f"{cause}. Its replies are not stored. If you want that one, ask for it by name"
            )
        self._hold("name", name)

    def check_list(self) -> None:
        """Call after a reply, and before it is stored."""
        if not self._watches_list:
            return
        try:
            entries = entries_of(self._server)
        except (Failure, CotdynError):
            self._watches_list = (
                "listed" in self._first
            )  # one that has gone down serves no other model
            return
        entry = next(iter(entries.values())) if len(entries) == 1 else entries.get(self._name, {})
        if len(entries) != 1 and not tells_weights(entry):
            self._watches_list = (
                False  # a hosted service, whose list is long and says nothing of weights
            )
            return
        self._hold("listed", telling(entry))

    def _is_another_listed(self, name: str) -> bool:
        """As where a gateway falls back. A dated name for an undated one, or a second name of its weights, is not."""
        if _VERSION.sub("", name) == _VERSION.sub("", self._name):
            return False
        try:
            entries = entries_of(self._server)
        except (Failure, CotdynError):
            return False
        if name not in entries or self._name not in entries:
            return False
        weights = entries[name].get("root")
        return not weights or weights != entries[self._name].get("root")

    def _hold(self, what: str, found: object) -> None:
        with self._lock:
            if what not in self._first:
                self._first[what] = found
                if self._file:
                    write_atomic(self._file, json.dumps(self._first))
        if found != self._first[what]:
            cause = f"server has changed its model from {self._first[what]!r} to {found!r}"
            raise self._server.lasting(
                f"{cause}, whose replies are not stored. Serve the first again, or {self._cure}"
            )
