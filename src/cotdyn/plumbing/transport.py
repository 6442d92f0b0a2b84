"""An HTTP client that bounds a reply's size and time, and keeps secrets where they belong."""

import time
from typing import Any

import httpx2
import openai

from cotdyn.plumbing.streams import is_stream
from cotdyn.plumbing.urls import Address, address_of

MAX_REPLY_BYTES = 32_000_000
# A stream wraps each token in some hundred bytes.
MAX_STREAM_BYTES = 128_000_000
# A shorter key is not masked: a placeholder such as EMPTY may also be a word of a reply.
SHORTEST_SECRET = 12
_BODY_HEADERS = ("content-encoding", "content-length", "transfer-encoding")
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


class ReplyTooLarge(openai.OpenAIError):
    """This is an OpenAIError because OpenAI's client lets only its own kind through unchanged."""


class GuardedClient(openai.DefaultHttpxClient):
    """OpenAI's client applies its timeout to each read, and takes a body of any size.

    This one gives the whole reply `seconds`, and masks `key` in it. Only `account_server` is sent
    the ids of OpenAI's organisation and project.
    """

    def __init__(self, key: str, seconds: float, account_server: Address | None) -> None:
        super().__init__()
        self._key = key
        self._seconds = seconds
        self._account_server = account_server
        self.event_hooks["request"].append(self._withhold_account)

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        deadline = time.monotonic() + self._seconds
        options["stream"] = True
        response = super().send(request, **options)
        try:
            body = _read_body(request, response, deadline)
        finally:
            response.close()

        body = masked(body, self._key)
        # The body is now decoded and perhaps changed, so the headers that describe it are wrong.
        headers = {
            name: value for name, value in response.headers.items() if name not in _BODY_HEADERS
        }
        return httpx2.Response(response.status_code, headers=headers, content=body, request=request)

    def _withhold_account(self, request: httpx2.Request) -> None:
        """Remove the account's ids from a request to any other server.

        OpenAI's client adds them for every server. A redirect drops the key, but would keep them.
        """
        if self._account_server and self._account_server.covers(address_of(str(request.url))):
            return
        for name in _ACCOUNT_HEADERS:
            request.headers.pop(name, None)


def masked(content: bytes, key: str) -> bytes:
    return content.replace(key.encode(), b"[key]") if len(key) >= SHORTEST_SECRET else content


def _read_body(request: httpx2.Request, response: httpx2.Response, deadline: float) -> bytes:
    limit = MAX_STREAM_BYTES if is_stream(response) else MAX_REPLY_BYTES
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            raise ReplyTooLarge(f"the reply is above the limit of {limit // 10**6} MB")
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("", request=request)
    return bytes(body)
