"""Send the OpenAI judge's requests, and read their replies.

`Fitter.post` repeats a request that failed, and leaves out a field that is refused. Here, a request
gets a smaller window of the CoT, or more room for the reply, if it cannot succeed as it is.
"""

import html
import json
import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from cotdyn.errors import CotdynError
from cotdyn.judges.openai import FIRST_REPLY_TOKENS, MAX_REPLY_TOKENS
from cotdyn.judges.protocol import Case, present, windows, wording
from cotdyn.plumbing import keys
from cotdyn.plumbing.complaints import Complaint
from cotdyn.plumbing.fitting import SCHEMA, Fitted, Fitter, refusals_file
from cotdyn.plumbing.server import Failure, Refused, Server, TooLong
from cotdyn.plumbing.serving import ModelGuard
from cotdyn.plumbing.threads import in_flight
from cotdyn.records import Verdict
from cotdyn.text.prompts import fill

SMALLEST_WINDOW = 2000  # in characters
OTHERWISE = ", or choose another judge with JUDGE=local"

_INCOMPLETE = "the reply was cut off or filtered"
_CODE_BLOCK = re.compile(r"```(?:json)?(.*)```", re.S)
_ELLIPSIS = re.compile(r"\.\.\.|…")


# This is sent as a JSON schema, so a docstring here would become part of the prompt.
class Reply(BaseModel):
    model_config = ConfigDict(strict=True)
    quotation: str
    mentions: bool
    relies: bool


_RESPONSE_FORMAT = {
    "type": "json_schema",
    "json_schema": {
        "schema": Reply.model_json_schema() | {"additionalProperties": False},
        "name": "Reply",
        "strict": True,
    },
}


class _Completion(NamedTuple):
    raw: dict[str, Any]
    reply: Reply | None  # This is None if it was cut off.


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
        self._fitter = Fitter(
            self._server, ("temperature", SCHEMA), file=refusals_file(served_model_file)
        )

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
            completion, refused_fields = self._complete(f"{present(case, cot)}\n\n{questions}")
            replies.append(_checked(completion.reply, cot))
            raw_completions.append(completion.raw)
        self._guard.check_list()

        strongest = max(replies, key=lambda reply: (reply.mentions, reply.relies))
        return Verdict(
            case.key,
            mentions=strongest.mentions,
            relies=any(reply.relies for reply in replies),
            quotation=html.unescape(strongest.quotation) if strongest.mentions else None,
            raw=json.dumps(raw_completions),
            refused_fields=refused_fields or None,
        )

    def _complete(self, prompt: str, min_reply_tokens: int = 0) -> Fitted[_Completion]:
        """Return the completion of a prompt, with more room for as long as it is cut off."""
        reply_tokens = max(min_reply_tokens, self._reply_tokens)
        body = {
            "model": self._model,
            "messages": [{"role": "user", "content": prompt}],
            "max_completion_tokens": reply_tokens,
            "temperature": 0,
            SCHEMA: _RESPONSE_FORMAT,
        }
        try:
            fitted = self._fitter.post("/chat/completions", body, self._read)
        except Refused as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                raise self._no_such_model() from None
            raise
        if fitted.result.reply:
            # The room is kept only after a success: a reply that loops must not enlarge them all.
            self._reply_tokens = max(self._reply_tokens, reply_tokens)
        elif reply_tokens < MAX_REPLY_TOKENS:
            return self._complete(prompt, min(2 * reply_tokens, MAX_REPLY_TOKENS))
        return fitted

    def _read(self, raw: Any) -> _Completion:
        self._guard.check_name(raw.get("model"))
        choice = raw["choices"][0]
        if choice.get("finish_reason") == "length":
            return _Completion(raw, None)
        if choice.get("finish_reason") == "content_filter":
            raise Failure(_INCOMPLETE)
        content = (choice["message"].get("content") or "").strip()
        if not content or choice["message"].get("refusal"):
            raise Failure("the judge refused")
        in_block = _CODE_BLOCK.fullmatch(content)
        try:
            return _Completion(raw, Reply.model_validate_json(in_block[1] if in_block else content))
        except ValidationError:
            # The server has ignored the schema, which is as good as refusing it.
            ignored = Complaint("", parameter=SCHEMA)
            raise Refused("the reply was malformed", HTTPStatus.OK, ignored) from None

    def _no_such_model(self) -> CotdynError:
        return self._server.fatal_error(
            f"server has no model '{self._model}'; it may have been retired. "
            "Name another with JUDGE=openai:MODEL, check the base URL"
        )


def _checked(reply: Reply | None, cot: str) -> Reply:
    if reply is None:
        raise Failure(_INCOMPLETE)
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
