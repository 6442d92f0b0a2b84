"""Fit requests to a server: stream a long reply, and do without the fields that it refuses."""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path
from threading import Lock
from typing import Any, Generic, NamedTuple, TypeVar

from cotdyn.plumbing.complaints import Complaint
from cotdyn.plumbing.files import write_atomic
from cotdyn.plumbing.hashing import digest
from cotdyn.plumbing.server import Refused, Server

# A reply that may have more tokens than this is streamed.
LONGEST_UNSTREAMED = 4096
# Without one of these fields a reply may differ, so the caller is told. If an error names several,
# the first of them goes.
SAMPLING = ("seed", "top_p", "temperature")
SCHEMA = "response_format"
# The token limit is never left out. It may only go by its other name.
_OTHER_NAMES = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_SAYS_UNKNOWN = re.compile(
    r"(?:unsupported|unknown) (?:parameter|field|name)|unrecognized|not permitted", re.I
)

Body = dict[str, Any]
T = TypeVar("T")


class Fitted(NamedTuple, Generic[T]):
    result: T
    # The optional fields that the request went without, with commas between them.
    refused_fields: str


def refusals_file(served_model_file: Path | None, *settings: object) -> Path | None:
    """Return the file that keeps what a model's server refuses, with these settings."""
    if served_model_file is None:
        return None
    return served_model_file.with_stem(digest("refused", served_model_file.stem, settings))


class Fitter:
    """Posts requests. A change that made one succeed holds for the later ones, and in `file`."""

    def __init__(
        self,
        server: Server,
        optional: Collection[str] = (),
        *,
        file: Path | None = None,
        extra: Body | None = None,
        streams: bool = True,
    ) -> None:
        """`optional` names the fields that may be left out. Those of `extra` are always sent."""
        self._server = server
        self._optional = optional
        self._file = file
        self._extra = extra or {}
        self._streams = streams
        self._lock = Lock()
        self._refused = frozenset[str]()
        if file and file.is_file():
            self._refused = frozenset(json.loads(file.read_bytes()))

    def post(self, route: str, body: Body, read: Callable[[Any], T]) -> Fitted[T]:
        """Do as `Server.post`, but try again without each field that is refused."""
        if self._streams and _is_long(body):
            body = body | {"stream": True}
        refused = self._refused
        while True:
            try:
                result = self._server.post(route, _without(body, refused) | self._extra, read)
                break
            except Refused as refusal:
                name = self._blamed(refusal.complaint, body.keys() - refused - self._extra.keys())
                if name is None:
                    raise
                refused |= {name}
        self._remember(refused)
        lost = [name for name in self._optional if name in refused and name in body]
        return Fitted(result, ", ".join(lost))

    def _blamed(self, complaint: Complaint, sent: Collection[str]) -> str | None:
        """Return the field that an error names, if the request can do without it."""
        candidates = ["stream", *self._optional]
        # A limit that is only too large must not be renamed: the other name may be ignored.
        if complaint.says(_SAYS_UNKNOWN):
            candidates.extend(_OTHER_NAMES)
        words = complaint.parameter or complaint.message
        for name in candidates:
            if name in sent and re.search(rf"\b{name}", words, re.I):
                return name
        return None

    def _remember(self, refused: frozenset[str]) -> None:
        with self._lock:
            if refused <= self._refused:
                return
            self._refused |= refused
            if self._file:
                write_atomic(self._file, json.dumps(sorted(self._refused)))


def _is_long(body: Body) -> bool:
    limit = body.get("max_tokens") or body.get("max_completion_tokens")
    return limit is None or limit > LONGEST_UNSTREAMED


def _without(body: Body, refused: Collection[str]) -> Body:
    """Leave the refused fields out. The limit takes its other name, and a schema is spelt out."""
    fitted = {name: value for name, value in body.items() if name not in refused}
    for name, other_name in _OTHER_NAMES.items():
        if name in body and name in refused:
            fitted[other_name] = body[name]
    if SCHEMA in body and SCHEMA in refused:
        schema = json.dumps(body[SCHEMA]["json_schema"]["schema"])
        *earlier, last = body["messages"]
        content = f"{last['content']}\n\nWrite only one JSON object, with this schema: {schema}"
        fitted["messages"] = [*earlier, last | {"content": content}]
    return fitted
