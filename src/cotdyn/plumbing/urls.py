"""Check and compare servers' addresses."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from cotdyn.errors import CotdynError

USUAL_PORTS = {"http": 80, "https": 443}
_PLAIN_URL = re.compile(
    r"""
    https?://
    (?:[\w.-]+|\[[\da-fA-F:]+\])    # a host's name or an IPv6 address, with no user or password
    (?::\d{1,5})?                   # a port
    (?:/[^\s?\#]*)?                 # a path, with no query or fragment
    """,
    re.VERBOSE,
)


class Address(NamedTuple):
    """The parts of a URL that say where a request goes, in one spelling."""

    scheme: str
    host: str
    port: int | None
    path: str

    def covers(self, other: "Address") -> bool:
        """Tell whether this is the same address, or the whole server that `other` is on.

        An address with a path covers no other path, since a gateway has many tenants.
        """
        return other == self or other._replace(path="") == self

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == USUAL_PORTS.get(self.scheme) else f":{self.port}"
        return f"{self.scheme}://{host}{port}{self.path}"


def address_of(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port or USUAL_PORTS.get(parts.scheme)
    except ValueError:
        raise CotdynError(
            "A server's address has no valid port. Write it like http://localhost:8000/v1."
        ) from None
    return Address(parts.scheme, parts.hostname or "", port, parts.path.rstrip("/"))


def checked_url(url: str) -> str:
    """Return the URL, or raise ValueError. The error leaves it out, as it may hold a password."""
    if not _PLAIN_URL.fullmatch(url):
        raise ValueError(
            "give an address such as http://localhost:8000/v1, with no key, password or query in it"
        )
    return url
