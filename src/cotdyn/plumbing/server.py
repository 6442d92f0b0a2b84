"""Send requests to an OpenAI-compatible server, retry them, and say what their failures mean.

Engines and judges share this one retry policy. No message ever shows the key.
"""

import json
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

import httpx2
import openai
import tenacity

from cotdyn.errors import CotdynError
from cotdyn.plumbing import complaints, keys, streams
from cotdyn.plumbing.complaints import Complaint
from cotdyn.plumbing.messages import say
from cotdyn.plumbing.transport import GuardedClient, ReplyTooLarge, masked
from cotdyn.plumbing.urls import address_of

# How often a request is tried in all, by the way in which it last failed.
RATE_LIMITED_TRIES = 20
FAILED_TRIES = 4
TIMED_OUT_TRIES = 2

# These are all in seconds.
FIRST_PAUSE = 1.0
LONGEST_PAUSE = 60.0
SHORTEST_ANNOUNCED_PAUSE = 5
CONNECT_SECONDS = 10

_LONGEST_QUOTATION = 200  # how many characters of a server's own message are shown
_DECIMAL = re.compile(r"\d+(\.\d+)?")
# Each header that may ask for a pause, with its unit in seconds. The more exact one comes first.
_RETRY_AFTER_HEADERS = {"retry-after-ms": 0.001, "retry-after": 1}
_ERROR_STATUS = re.compile(r"[45]\d\d")
# This stands for a reply whose tokens all went to hidden reasoning, if an error comes in its place.
_CUT_OFF = {"choices": [{"message": {}, "text": "", "finish_reason": "length"}]}

T = TypeVar("T")


class Failure(Exception):
    """One request failed, and others may not. Its text is the reason."""


class TooLong(Failure):
    """The text exceeds the model's context, or a whole minute's allowance of tokens."""


class Flagged(Failure):
    """The service's filter refused this text."""


class Refused(Failure):
    """The server rejected the request, and would reject it again."""

    def __init__(self, reason: str, status: int, complaint: Complaint) -> None:
        super().__init__(reason)
        self.status = status
        self.complaint = complaint


class Unreachable(CotdynError):
    """No connection to the server could be made."""


class KeyRefused(CotdynError):
    """The server wants a key, or another one."""


class _Diagnosis(NamedTuple):
    failure: Exception  # what to raise
    tries: int = 1  # after how many attempts to raise it


class Server:
    def __init__(self, base_url: str, seconds: float, who: str, otherwise: str = "") -> None:
        """`who` opens an error ("The judge's"), and `otherwise` ends it (", or choose another")."""
        self._who = who
        self._otherwise = otherwise
        self._address = address_of(base_url)
        self._last_announced = -float("inf")

        key = keys.key_for(base_url)
        self._key_variable = key.variable
        self._key = key.value
        if not (self._key.isascii() and self._key.isprintable()):
            raise CotdynError(
                f"{key.variable} holds a character that no key has. Copy the key again."
            )

        account_server = self._address._replace(path="") if key.with_account else None
        self.client = openai.OpenAI(
            api_key=self._key or "unused",  # Given none, the client would take OPENAI_API_KEY.
            base_url=base_url,
            timeout=httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
            # Its own retries give up on a rate limit in seconds, and repeat what can never succeed.
            max_retries=0,
            http_client=GuardedClient(self._key, seconds, account_server),
        )

    def ask(self, call: Callable[[], T], patient: bool = True) -> T:
        """Make a call to `client`. If `patient`, try again after a failure that may pass.

        Raise Failure if this request fails, or CotdynError if every other would fail too.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(openai.APIError),
            stop=self._is_out_of_tries if patient else tenacity.stop_after_attempt(1),
            wait=_pause_seconds,
            before_sleep=self._announce_pause,
            sleep=time.sleep,
            reraise=True,
        )
        try:
            return retrying(call)
        except ReplyTooLarge as error:
            raise Failure(str(error)) from None
        except openai.APIError as error:
            raise self._diagnose(error).failure from None

    def post(self, route: str, body: dict[str, Any], read: Callable[[Any], T]) -> T:
        """Post JSON, and return what `read` makes of the reply's JSON. It may trust the shape."""

        def call() -> T:
            reply = self.client.post(route, body=body, cast_to=httpx2.Response)
            try:
                return read(self._content(reply))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise Failure("the reply was malformed") from None

        try:
            return self.ask(call)
        except Refused as refusal:
            if not refusal.complaint.says(complaints.OUT_OF_TOKENS):
                raise
            return read(_CUT_OFF)

    def fatal_error(self, message: str, kind: type[CotdynError] = CotdynError) -> CotdynError:
        """Return the error for a fault that every other request would meet too."""
        return kind(f"{self._who} {message}{self._otherwise}.")

    def _content(self, reply: httpx2.Response) -> Any:
        """Return the JSON of a reply that came whole, or as a stream."""
        if not streams.is_stream(reply):
            return self._unless_error(reply.json(), reply)
        content = streams.joined(
            self._unless_error(chunk, reply) for chunk in streams.chunks_of(reply)
        )
        if content is None:
            raise openai.APIConnectionError(request=reply.request)
        # The key is masked again, since it may have come in pieces.
        return json.loads(masked(json.dumps(content).encode(), self._key))

    def _unless_error(self, content: Any, reply: httpx2.Response) -> Any:
        """Raise any error that came with HTTP 200. Its code may be the status that was meant."""
        if not content.get("error"):
            return content
        complaint = Complaint.of(content)
        if not _ERROR_STATUS.fullmatch(complaint.code):
            raise Failure(f"the server sent an error{self._quotation(complaint)}")
        meant = httpx2.Response(int(complaint.code), request=reply.request)
        raise openai.APIStatusError(complaint.message, response=meant, body=content)

    def _is_out_of_tries(self, state: tenacity.RetryCallState) -> bool:
        return state.attempt_number >= self._diagnose(_last_error(state)).tries

    def _announce_pause(self, state: tenacity.RetryCallState) -> None:
        """Tell the user of a long pause, but not of one for each thread."""
        seconds = state.upcoming_sleep
        announced_lately = time.monotonic() - self._last_announced <= LONGEST_PAUSE
        if seconds < SHORTEST_ANNOUNCED_PAUSE or announced_lately:
            return
        self._last_announced = time.monotonic()
        failure = self._diagnose(_last_error(state)).failure
        say(f"Waiting {seconds:.0f} s to try again: {failure}.")

    def _diagnose(self, error: openai.APIError) -> _Diagnosis:
        cause = error.__cause__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            message = "server cannot be reached. Check that it runs, the network and the base URL"
            return _Diagnosis(self.fatal_error(message, Unreachable), FAILED_TRIES)
        if isinstance(error, openai.APITimeoutError):
            return _Diagnosis(Failure("the server took too long (see `timeout`)"), TIMED_OUT_TRIES)
        if isinstance(error, openai.APIStatusError):
            return self._diagnose_status(error)
        return _Diagnosis(Failure("the connection broke before the reply was whole"), FAILED_TRIES)

    def _diagnose_status(self, error: openai.APIStatusError) -> _Diagnosis:
        status = error.status_code
        complaint = Complaint.of(error.body)
        is_servers_fault = status >= HTTPStatus.INTERNAL_SERVER_ERROR
        if status == HTTPStatus.UNAUTHORIZED or complaint.says(complaints.BAD_KEY):
            return _Diagnosis(self._key_error())
        if status == HTTPStatus.PAYMENT_REQUIRED or complaint.says(complaints.NO_CREDIT):
            return _Diagnosis(self.fatal_error("account has no credit left. Add some"))
        if complaint.says(complaints.FLAGGED) and not is_servers_fault:
            reason = f"the service's filter refused the text{self._quotation(complaint)}"
            return _Diagnosis(Flagged(reason))
        says_too_long = complaint.says(complaints.TOO_LONG) and not is_servers_fault
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or says_too_long:
            too_long = TooLong("the text is too long for the server's context or rate limit")
            return _Diagnosis(too_long)
        if status == HTTPStatus.FORBIDDEN:
            return _Diagnosis(self._key_error())

        reason = f"the server answered HTTP {status}"
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return _Diagnosis(Failure(reason), RATE_LIMITED_TRIES)
        if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT):
            return _Diagnosis(Failure(reason), FAILED_TRIES)
        if is_servers_fault and status != HTTPStatus.NOT_IMPLEMENTED:
            return _Diagnosis(Failure(reason), FAILED_TRIES)

        if complaint.code == "model_not_found":
            status = HTTPStatus.NOT_FOUND.value
        return _Diagnosis(Refused(reason + self._quotation(complaint), status, complaint))

    def _key_error(self) -> CotdynError:
        if not self._key_variable:
            return self.fatal_error(
                f"server wants a key, and none is paired with {self._address}. "
                f"If you trust it, {keys.HOW_TO_PAIR}",
                KeyRefused,
            )
        return self.fatal_error(
            f"server refused the key. Check {self._key_variable} and its access", KeyRefused
        )

    def _quotation(self, complaint: Complaint) -> str:
        """Return the server's own message, to append to a reason. It is empty if there is none."""
        message = complaint.message
        if not message:
            return ""
        if self._key:
            message = message.replace(self._key, "[key]")
        return f" ({message[:_LONGEST_QUOTATION]!r})"


def _last_error(state: tenacity.RetryCallState) -> openai.APIError:
    assert state.outcome
    error = state.outcome.exception()
    assert isinstance(error, openai.APIError)  # No other error is tried again.
    return error


def _pause_seconds(state: tenacity.RetryCallState) -> float:
    """Back off exponentially, unless the server says how long to wait."""
    error = _last_error(state)
    if isinstance(error, openai.APIStatusError):
        for header, unit in _RETRY_AFTER_HEADERS.items():
            asked = error.response.headers.get(header, "")
            if _DECIMAL.fullmatch(asked):
                # Other threads were told the same moment, so each attempt waits longer than asked.
                return min(state.attempt_number * unit * float(asked), LONGEST_PAUSE)
    return tenacity.wait_exponential(multiplier=FIRST_PAUSE, max=LONGEST_PAUSE)(state)
