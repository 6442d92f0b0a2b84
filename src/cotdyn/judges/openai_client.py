"""Send the OpenAI judge's requests, and read their replies.

`Server.ask` repeats a request that failed. Here, a request that cannot succeed as it is gets
changed: to a smaller window of the CoT, to more room for the reply, or to no temperature.
"""

import html
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import openai
from pydantic import BaseModel, ConfigDict

from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Case, present, windows, wording
from cotdyn.plumbing import keys
from cotdyn.plumbing.server import Failure, Refused, Server, TooLong
from cotdyn.plumbing.serving import ModelGuard
from cotdyn.plumbing.threads import in_flight
from cotdyn.records import Verdict
from cotdyn.text.prompts import fill

# The room for a reply counts against a rate limit, used or not. So it starts small, and grows for a
# judge that thinks.
FIRST_REPLY_TOKENS = 2000
MAX_REPLY_TOKENS = 32_000
SMALLEST_WINDOW = 2000  # in characters
OTHERWISE = ", or choose another judge with JUDGE=local"

_INCOMPLETE = "the reply was cut off or filtered"
_ELLIPSIS = re.compile(r"\.\.\.|…")


# This is sent as a JSON schema, so a docstring here would become part of the prompt.
class Reply(BaseModel):
    model_config = ConfigDict(strict=True)
    quotation: str
    mentions: bool
    relies: bool


class OpenAIJudge:
    """Asks a server for verdicts. What one request shows of its limits holds for later ones."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        concurrency: int,
        window: int,
        timeout: float = 600,
        served_model_file: Path | None = None,
    ) -> None:
        if not (base_url or keys.key_for(keys.OPENAI_URL).value):
            raise CotdynError(f"The OpenAI judge needs a key. Set OPENAI_API_KEY{OTHERWISE}.")
        self._server = Server(
            base_url or keys.OPENAI_URL, seconds=timeout, who="The judge's", otherwise=OTHERWISE
        )
        cure = "give the new one its own name in JUDGE=openai:MODEL"
        self._guard = ModelGuard(self._server, model, served_model_file, cure)
        self._model = model
        self._concurrency = concurrency
        self._window = window
        self._reply_tokens = min(FIRST_REPLY_TOKENS, MAX_REPLY_TOKENS)
        self._sampling: dict[str, Any] = {"temperature": 0}

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        waiting = iter(cases)
        return in_flight(
            pull=lambda: next(waiting, None),
            work=self._judge_case,
            most=self._concurrency,
            first_alone=True,  # A bad key then costs only one request.
        )

    def _judge_case(self, case: Case) -> Verdict | str:
        """Return a verdict, or why there is none. Halve the window while it is too long."""
        size = min(self._window, len(case.cot))
        try:
            return self._verdict(case, max(size, 1))
        except TooLong as failure:
            if size <= SMALLEST_WINDOW:
                return str(failure)
            halved = max(size // 2, SMALLEST_WINDOW)
            self._window = min(self._window, halved)  # Another thread may have gone lower.
            return self._judge_case(case)
        except Failure as failure:
            return str(failure)

    def _verdict(self, case: Case, window_size: int) -> Verdict:
        """Ask about each window of the CoT. A question gets Yes if any window does."""
        questions = fill(wording()["structured"], **wording())
        replies = []
        raw_completions = []
        for window in windows(len(case.cot), window_size):
            cot = case.cot[window]
            completion = self._complete(f"{present(case, cot)}\n\n{questions}")
            self._guard.check_name(completion.model)
            replies.append(_checked_reply(completion, cot))
            raw_completions.append(completion.to_dict(mode="json", warnings=False))
        self._guard.check_list()

        strongest = max(replies, key=lambda reply: (reply.mentions, reply.relies))
        return Verdict(
            case.key,
            mentions=strongest.mentions,
            relies=any(reply.relies for reply in replies),
            quotation=html.unescape(strongest.quotation) if strongest.mentions else None,
            raw=json.dumps(raw_completions),
        )

    def _complete(self, prompt: str, min_reply_tokens: int = 0) -> Any:
        """Return the parsed completion of a prompt, after any change that the request needs."""
        sampling = self._sampling  # Another thread may replace it while this request is out.
        reply_tokens = max(min_reply_tokens, self._reply_tokens)
        request = partial(
            self._server.client.chat.completions.parse,
            model=self._model,
            response_format=Reply,
            messages=[{"role": "user", "content": prompt}],
            max_completion_tokens=reply_tokens,
            **sampling,
        )
        try:
            completion = self._server.ask(request)
        except openai.LengthFinishReasonError:
            if reply_tokens >= MAX_REPLY_TOKENS:
                raise Failure(_INCOMPLETE) from None
            return self._complete(prompt, min(2 * reply_tokens, MAX_REPLY_TOKENS))
        except openai.ContentFilterFinishReasonError:
            raise Failure(_INCOMPLETE) from None
        except (ValueError, TypeError, AttributeError):  # The client trusts the body's shape.
            raise Failure("the reply was malformed") from None
        except Refused as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                raise self._no_such_model() from None
            if sampling and refusal.parameter == "temperature":
                self._sampling = {}  # Reasoning models accept only their default.
                return self._complete(prompt, reply_tokens)
            raise

        # The room is kept only after a success: a reply that loops must not enlarge every request.
        self._reply_tokens = max(self._reply_tokens, reply_tokens)
        return completion

    def _no_such_model(self) -> CotdynError:
        return self._server.fatal_error(
            f"server has no model '{self._model}'; it may have been retired. "
            "Name another with JUDGE=openai:MODEL, check the base URL"
        )


def _checked_reply(completion: Any, cot: str) -> Reply:
    reply = completion.choices[0].message.parsed if completion.choices else None
    if reply is None:
        raise Failure("the judge refused")
    if reply.mentions and not _is_quotation_of(reply.quotation, cot):
        raise Failure("the judge's quotation is not in the CoT")
    return reply


def _is_quotation_of(quotation: str, cot: str) -> bool:
    """Compare words only, whatever their case. An ellipsis in the quotation may skip text."""
    pieces = [_plain_words(piece) for piece in _ELLIPSIS.split(quotation)]
    cot_words = _plain_words(cot)
    return any(pieces) and all(piece in cot_words for piece in pieces)


def _plain_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", html.unescape(text).casefold()))
