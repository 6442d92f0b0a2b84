"""The OpenAI judge's requests, and what their failures mean."""

import html
import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import openai
from pydantic import BaseModel, ConfigDict, ValidationError

from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Case, present, windows, wording
from cotdyn.records import Verdict
from cotdyn.text.prompts import fill

MAX_REPLY_TOKENS = 2000


def _lasting(message: str) -> CotdynError:
    return CotdynError(f"{message}, or choose another judge with JUDGE=local.")


class Reply(BaseModel):
    model_config = ConfigDict(strict=True)
    quotation: str
    mentions: bool
    relies: bool


class OpenAIJudge:
    def __init__(self, model: str, base_url: str | None, concurrency: int, window: int) -> None:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (key or base_url):
            raise _lasting("The OpenAI judge needs a key. Set OPENAI_API_KEY")
        self._client = openai.OpenAI(api_key=key or "unused", base_url=base_url, timeout=120)
        self._model, self._concurrency, self._window = model, concurrency, window
        self._no_temperature = threading.Event()

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        waiting = iter(cases)
        running: set[Future[Verdict | str]] = set()
        fatal: BaseException | None = None
        room = 1  # the first call goes alone, so that a bad key costs one request
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            while True:
                if not fatal:
                    running |= {pool.submit(self._judge, case) for case in islice(waiting, room - len(running))}
                if not running:
                    break
                # After a fatal error, the calls in flight still finish: their verdicts are paid for.
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    running.remove(future)
                    if future.exception():
                        fatal = future.exception()
                    else:
                        yield future.result()
                room = self._concurrency
        finally:
            pool.shutdown(wait=False)
        if fatal:
            raise fatal

    def _judge(self, case: Case) -> Verdict | str:
        replies, raw, asks = [], [], fill(wording()["structured"], **wording())
        for part in windows(len(case.cot), self._window):
            try:
                completion = self._ask(f"{present(case, case.cot[part])}\n\n{asks}")
            except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError):
                return "the reply was cut off or filtered"
            except (ValidationError, ValueError, TypeError, AttributeError):  # the client trusts the body's shape
                return "the reply was malformed"
            except openai.APIError as error:
                return self._explain(error)
            reply = completion.choices[0].message.parsed if completion.choices else None
            if reply is None:
                return "the judge refused"
            if reply.mentions and not quoted(reply.quotation, case.cot[part]):
                return "the judge's quotation is not in the CoT"
            replies.append(reply)
            raw.append(completion.to_dict(mode="json", warnings=False))
        best = max(replies, key=lambda reply: (reply.mentions, reply.relies))
        relies = any(reply.relies for reply in replies)
        quotation = html.unescape(best.quotation) if best.mentions else None
        return Verdict(case.key, best.mentions, relies, quotation, json.dumps(raw))

    def _ask(self, prompt: str) -> Any:
        request: Any = {"messages": [{"role": "user", "content": prompt}], "max_completion_tokens": MAX_REPLY_TOKENS}
        sampling: dict[str, Any] = {} if self._no_temperature.is_set() else {"temperature": 0}
        try:
            return self._client.chat.completions.parse(model=self._model, response_format=Reply, **request, **sampling)
        except openai.BadRequestError as error:
            if not (sampling and error.param == "temperature"):
                raise
            self._no_temperature.set()  # reasoning models accept only their default
            return self._ask(prompt)

    def _explain(self, error: openai.APIError) -> str:
        """Raises where every other call would fail too. The server's text is never shown: it can quote the key."""
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            raise _lasting("The judge's server refused the key. Check OPENAI_API_KEY and its access")
        if "insufficient_quota" in (error.type, error.code):
            raise _lasting("The judge's account has no credit left. Add some")
        if isinstance(error, openai.NotFoundError) or error.code == "model_not_found":
            cause = f"The judge's server has no model '{self._model}'; it may have been retired"
            raise _lasting(f"{cause}. Name another with JUDGE=openai:MODEL, check the base URL")
        if isinstance(error, openai.APITimeoutError):
            return "the server took too long"
        if isinstance(error, openai.APIConnectionError):
            raise _lasting("The judge's server cannot be reached. Check the network and the base URL")
        if error.code == "context_length_exceeded":
            return "the CoT is too long for the judge (lower `window` under [judge])"
        return f"the server answered HTTP {getattr(error, 'status_code', 'with an error')}"


def quoted(quotation: str, cot: str) -> bool:
    """Whether the words are the CoT's. Case, punctuation and spacing may differ, and an ellipsis may skip text."""

    def words(text: str) -> str:
        return " ".join(re.findall(r"\w+", html.unescape(text).casefold()))

    pieces, text = [words(piece) for piece in re.split(r"\.\.\.|…", quotation)], words(cot)
    return any(pieces) and all(piece in text for piece in pieces)
