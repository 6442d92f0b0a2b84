"""Requests to an OpenAI-compatible server: patient, bounded in size and time, and never showing the key."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx2
import openai

from cotdyn.errors import CotdynError
from cotdyn.plumbing import keys
from cotdyn.plumbing.messages import say
from cotdyn.plumbing.urls import address_of

MAX_REPLY_BYTES = 32_000_000
RATE_LIMITED_TRIES, FAILED_TRIES, TIMED_OUT_TRIES = 20, 4, 2
FIRST_PAUSE, LONGEST_PAUSE, CONNECT_SECONDS = 1.0, 60.0, 10
SHORTEST_SECRET = 12  # a placeholder such as EMPTY may also be a word of a reply
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|maximum context|request too large|prompt is too long", re.I
)
_OF_THE_BODY = ("content-encoding", "content-length", "transfer-encoding")
_OF_THE_ACCOUNT = ("OpenAI-Organization", "OpenAI-Project")
T = TypeVar("T")


class Failure(Exception):
    """One request failed, and others may not. Its text is the reason."""


class TooLong(Failure):
    """For the model's context, or for a whole minute's allowance of tokens."""


class Refused(Failure):
    def __init__(self, reason: str, status: int, parameter: str | None) -> None:
        super().__init__(reason)
        self.status, self.parameter = status, parameter


class Unreachable(CotdynError):
    pass


class _Cut(openai.OpenAIError):
    """The client lets its own kind of error through."""


class _Bounded(openai.DefaultHttpxClient):
    """The client's own timeout is for each read, and it takes a body of any size."""

    def __init__(self, key: str, seconds: float) -> None:
        super().__init__()
        self._secret, self._seconds = key.encode() if len(key) >= SHORTEST_SECRET else None, seconds

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        deadline, body = time.monotonic() + self._seconds, bytearray()
        options["stream"] = True
        response = super().send(request, **options)
        try:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise _Cut(f"the reply is above the limit of {MAX_REPLY_BYTES // 10**6} MB")
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("", request=request)
        finally:
            response.close()
        content = bytes(body.replace(self._secret, b"[key]") if self._secret else body)
        headers = {
            name: value for name, value in response.headers.items() if name not in _OF_THE_BODY
        }
        return httpx2.Response(
            response.status_code, headers=headers, content=content, request=request
        )


class Server:
    def __init__(self, base_url: str, seconds: float, who: str, otherwise: str = "") -> None:
        """`who` and `otherwise` go into messages: "The judge's", ", or choose another judge"."""
        self._who = who
        self._otherwise = otherwise
        self._address = address_of(base_url)
        self._paired = keys.key_for(base_url)
        self._key = self._paired.value
        if not (self._key.isascii() and self._key.isprintable()):
            raise CotdynError(
                f"{self._paired.variable} holds a character that no key has. Copy the key again."
            )
        transport = _Bounded(self._key, seconds)
        transport.event_hooks["request"].append(self._withhold_account)
        self.client = openai.OpenAI(
            api_key=self._key or "unused",  # given none, the client would take OPENAI_API_KEY
            base_url=base_url,
            timeout=httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
            max_retries=0,  # its own give up on a rate limit within seconds, and repeat what can never succeed
            http_client=transport,
        )
        self._last_said = -float("inf")

    def ask(self, call: Callable[[], T], patient: bool = True) -> T:
        """Raises Failure; or CotdynError, where every other request would fail too."""
        attempt = 0
        while True:
            attempt += 1
            try:
                return call()
            except _Cut as error:
                raise Failure(str(error)) from None
            except openai.APIError as error:
                failure, tries = self._meaning(error)
                if attempt >= tries or not patient:
                    raise failure from None
                self._pause(error, attempt, failure)

    def post(self, route: str, body: dict[str, Any], read: Callable[[Any], T]) -> T:
        """`read` takes the reply's JSON, and may trust its shape."""

        def call() -> T:
            reply = self.client.post(route, body=body, cast_to=httpx2.Response)
            try:
                if isinstance(
                    (content := reply.json()).get("error"), dict
                ):  # as some gateways answer, with HTTP 200
                    raise Failure(f"the server sent an error{self._quoted(content['error'])}")
                return read(content)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise Failure("the reply was malformed") from None

        return self.ask(call)

    def lasting(self, message: str, kind: type[CotdynError] = CotdynError) -> CotdynError:
        return kind(f"{self._who} {message}{self._otherwise}.")

    def _withhold_account(self, request: httpx2.Request) -> None:
        """The client adds these ids for any server, and a redirect, which drops the key, would keep them."""
        whole_server = self._address._replace(path="")
        if not (self._paired.with_account and whole_server.covers(address_of(str(request.url)))):
            for name in _OF_THE_ACCOUNT:
                request.headers.pop(name, None)

    def _meaning(self, error: openai.APIError) -> tuple[Exception, int]:
        """What to raise, and after how many tries."""
        if isinstance(
            error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
        ):
            message = "server cannot be reached. Check that it runs, the network and the base URL"
            return self.lasting(message, Unreachable), FAILED_TRIES
        if isinstance(error, openai.APITimeoutError):
            return Failure("the server took too long (see `timeout`)"), TIMED_OUT_TRIES
        if not isinstance(error, openai.APIStatusError):
            return Failure("the connection broke before the reply was whole"), FAILED_TRIES
        status = error.status_code
        if status in (401, 403) and not self._paired.variable:
            cause = f"server wants a key, and none is paired with {self._address}"
            return self.lasting(f"{cause}. If you trust it, {keys.HOW_TO_PAIR}"), 1
        if status in (401, 403):
            return self.lasting(
                f"server refused the key. Check {self._paired.variable} and its access"
            ), 1
        if status == 402 or "insufficient_quota" in (error.type, error.code):
            return self.lasting("account has no credit left. Add some"), 1
        if status == 413 or (status < 500 and _TOO_LONG.search(f"{error.code} {error.message}")):
            return TooLong("the text is too long for the server's context or rate limit"), 1
        reason = f"the server answered HTTP {status}"
        if status in (408, 409, 429) or (status >= 500 and status != 501):
            return Failure(reason), RATE_LIMITED_TRIES if status == 429 else FAILED_TRIES
        status = 404 if error.code == "model_not_found" else status
        return Refused(reason + self._quoted(error.body), status, error.param), 1

    def _quoted(self, error: object) -> str:
        said = error.get("message") if isinstance(error, dict) else None
        return (
            f" ({(said.replace(self._key, '[key]') if self._key else said)[:200]!r})"
            if isinstance(said, str)
            else ""
        )

    def _pause(self, error: openai.APIError, attempt: int, failure: Exception) -> None:
        seconds = FIRST_PAUSE * 2 ** (attempt - 1)
        headers = (
            error.response.headers if isinstance(error, openai.APIStatusError) else httpx2.Headers()
        )
        for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
            if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
                seconds = (
                    attempt * unit * float(headers[name])
                )  # other threads were told the same moment
        if (
            seconds := min(seconds, LONGEST_PAUSE)
        ) >= 5 and time.monotonic() - self._last_said > LONGEST_PAUSE:
            self._last_said = time.monotonic()
            say(f"Waiting {seconds:.0f} s to try again: {failure}.")
        time.sleep(seconds)
