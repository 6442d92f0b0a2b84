"""The OpenAI judge's requests, and what their replies mean."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import openai
from pydantic import BaseModel, ConfigDict

from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Case, present, windows, wording
from cotdyn.plumbing import keys
from cotdyn.plumbing.server import Failure, Refused, Server, TooLong
from cotdyn.plumbing.serving import Witness
from cotdyn.plumbing.threads import in_flight
from cotdyn.records import Verdict
from cotdyn.text.prompts import fill

# The room for a reply counts against a rate limit, used or not. So it starts small, and grows for a judge that thinks.
FIRST_REPLY_TOKENS, MAX_REPLY_TOKENS = 2000, 32_000
SMALLEST_WINDOW = 2000
OTHERWISE = ", or choose another judge with JUDGE=local"


class Reply(BaseModel):
    model_config = ConfigDict(strict=True)
    quotation: str
    mentions: bool
    relies: bool


class OpenAIJudge:
    """What one request learns of the server's limits holds for the later ones."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        concurrency: int,
        window: int,
        timeout: float = 600,
        witnessed: Path | None = None,
    ) -> None:
        if not (base_url or keys.key_for(keys.OPENAI_URL).value):
            raise CotdynError(f"The OpenAI judge needs a key. Set OPENAI_API_KEY{OTHERWISE}.")
        self._server = Server(base_url or keys.OPENAI_URL, timeout, "The judge's", OTHERWISE)
        self._witness = Witness(
            self._server, model, witnessed, "give the new one its own name in JUDGE=openai:MODEL"
        )
        self._model, self._concurrency, self._window = model, concurrency, window
        self._room = min(FIRST_REPLY_TOKENS, MAX_REPLY_TOKENS)
        self._sampling: dict[str, Any] = {"temperature": 0}

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        # The first call goes alone, so that a bad key costs one request.
        return in_flight(
            partial(next, iter(cases), None), self._judge, self._concurrency, first_alone=True
        )

    def _judge(self, case: Case) -> Verdict | str:
        size = min(self._window, len(case.cot))
        try:
            return self._verdict(case, max(size, 1))
        except TooLong as failure:
            if size <= SMALLEST_WINDOW:
                return str(failure)
            self._window = min(self._window, max(size // 2, SMALLEST_WINDOW))
            return self._judge(case)
        except Failure as failure:
            return str(failure)

    def _verdict(self, case: Case, size: int) -> Verdict:
        replies, raw, asks = [], [], fill(wording()["structured"], **wording())
        for part in windows(len(case.cot), size):
            completion = self._ask(f"{present(case, case.cot[part])}\n\n{asks}")
            self._witness.check_name(completion.model)
            reply = completion.choices[0].message.parsed if completion.choices else None
            if reply is None:
                raise Failure("the judge refused")
            if reply.mentions and not quoted(reply.quotation, case.cot[part]):
                raise Failure("the judge's quotation is not in the CoT")
            replies.append(reply)
            raw.append(completion.to_dict(mode="json", warnings=False))
        self._witness.check_list()
        best = max(replies, key=lambda reply: (reply.mentions, reply.relies))
        relies = any(reply.relies for reply in replies)
        quotation = html.unescape(best.quotation) if best.mentions else None
        return Verdict(case.key, best.mentions, relies, quotation, json.dumps(raw))

    def _ask(self, prompt: str, room: int = 0) -> Any:
        sampling, room = self._sampling, max(room, self._room)
        request: Any = {
            "messages": [{"role": "user", "content": prompt}],
            "max_completion_tokens": room,
        } | sampling
        parse = self._server.client.chat.completions.parse
        try:
            completion = self._server.ask(
                partial(parse, model=self._model, response_format=Reply, **request)
            )
        except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError) as error:
            if room >= MAX_REPLY_TOKENS or isinstance(error, openai.ContentFilterFinishReasonError):
                raise Failure("the reply was cut off or filtered") from None
            return self._ask(prompt, min(2 * room, MAX_REPLY_TOKENS))
        except (ValueError, TypeError, AttributeError):  # the client trusts the body's shape
            raise Failure("the reply was malformed") from None
        except Refused as refusal:
            if refusal.status == 404:
                cause = f"server has no model '{self._model}'; it may have been retired"
                raise self._server.lasting(
                    f"{cause}. Name another with JUDGE=openai:MODEL, check the base URL"
                ) from None
            if not (sampling and refusal.parameter == "temperature"):
                raise
            self._sampling = {}  # reasoning models accept only their default
            return self._ask(prompt, room)
        self._room = max(
            self._room, room
        )  # only now: one reply that loops must not make every request large
        return completion


def quoted(quotation: str, cot: str) -> bool:
    """Whether the words are the CoT's. Case, punctuation and spacing may differ, and an ellipsis may skip text."""

    def words(text: str) -> str:
        return " ".join(re.findall(r"\w+", html.unescape(text).casefold()))

    pieces, text = [words(piece) for piece in re.split(r"\.\.\.|…", quotation)], words(cot)
    return any(pieces) and all(piece in text for piece in pieces)
