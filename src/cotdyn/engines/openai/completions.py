"""Generation and scoring through the completions route. Prompts go as token ids, so that no server adds its own."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from cotdyn.engines.openai.requests import (
    LLAMA_CPP,
    VLLM,
    each,
    sampling,
    server_of,
    text_of,
    witness_of,
)
from cotdyn.engines.protocol import Completion, Pull, Request, Scored, Tally, Tree
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved, open_tokenizer
from cotdyn.plumbing import warn
from cotdyn.plumbing.server import Failure, Refused

TOP, LLAMA_CPP_TOP = 20, 2000  # most services refuse more than 20
NEVER = -9999  # what servers write for minus infinity
# Tokenizers differ most on digits, spaces and other scripts.
SAMPLE = (
    "In 1987, 23456 analysts' misjudgements    cost €7.50.\n\n\tПочему? 水很重。 Straße, naïveté: x_1**2 🙂 "
    * 3
)


class CompletionsEngine:
    def __init__(self, model: Resolved) -> None:
        self._model, self._server, self.tally = model, server_of(model), Tally()
        self.tokenizer, self.context = (
            open_tokenizer(model.folder()),
            model.context - 2,
        )  # a probe samples a token
        self._witness = witness_of(model, self._server)
        self._check_tokenizer()

    def close(self) -> None:
        self._server.client.close()

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        return cast(Iterator[Scored], self.generate(partial(next, iter(trees), None)))

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        def ask(item: Request | Tree) -> Completion | tuple[Tree, np.ndarray]:
            return self._complete(item) if isinstance(item, Request) else self._score(item)

        missing = asked = 0
        for result in each(pull, ask, self._model, self._witness):
            if isinstance(result, Completion):
                self.tally.read += len(result.request.tokens)
                self.tally.written += len(result.tokens)
                yield result
                continue
            tree, logprobs = result
            self.tally.read += tree.size
            fitting = logprobs[[branch.length <= self.context for branch in tree.branches]]
            missing, asked = missing + int(np.isnan(fitting).sum()), asked + fitting.size
            yield Scored(tree.key, logprobs)
        if missing:
            cause = f"{missing:,} of {asked:,} labels were not among the tokens that {self._model.id}'s server returned"
            warn(
                f"{cause}, and are stored as missing. Raise `top_logprobs` if the server allows it."
            )

    def _post(self, body: dict[str, Any], read: Callable[[Any], Any]) -> Any:
        def checked(reply: Any) -> Any:
            self._witness.check_name(reply.get("model"))
            return read(reply)

        return self._server.post("/completions", body | self._model.extra_body, checked)

    def _check_tokenizer(self) -> None:
        """Ids from another model's tokenizer would be read as other words, with no error."""
        model, ours = self._model, len(self.tokenizer.encode(SAMPLE))
        body = sampling(model, 0, 1, 0) | {"prompt": SAMPLE, "max_tokens": 1}
        try:
            theirs = self._post(
                body, lambda reply: int((reply.get("usage") or {}).get("prompt_tokens") or ours)
            )
        except Failure as failure:
            raise CotdynError(f"A first request failed: {failure}. Check the server.") from None
        if not 0 <= theirs - ours <= 2:  # it may add a BOS and an EOS
            cause = f"The server makes {theirs} tokens of a text of which the tokenizer of {model.source} makes {ours}."
            raise CotdynError(
                f"{cause} Set `source` to the model that it serves, or chat_only = true."
            )

    def _complete(self, request: Request) -> Completion:
        model = self._model
        body = sampling(model, request.temperature, request.top_p, request.seed)
        body |= {"prompt": request.tokens, "max_tokens": request.max_tokens}
        # The marks around the thinking may be special tokens, which servers leave out unless they are told.
        if model.dialect == VLLM:
            body |= {"skip_special_tokens": False, "spaces_between_special_tokens": False}
            body["stop_token_ids"] = sorted(self.tokenizer.stop_ids)
        elif model.dialect == LLAMA_CPP:
            stops = {self.tokenizer.decode([token]) for token in self.tokenizer.stop_ids}
            body["preserved_tokens"] = [
                token for token in self.tokenizer.control_tokens if token not in stops
            ]

        def read(reply: Any) -> Completion:
            choice = reply["choices"][0]
            if choice["finish_reason"] not in ("stop", "length"):
                raise Failure("the server did not finish the reply")
            if choice["text"] is None:
                raise Failure("the reply had no content")
            text = text_of(choice["text"])
            return Completion(request, self.tokenizer.encode(text), choice["finish_reason"], text)

        return self._post(body, read)

    def _score(self, tree: Tree) -> tuple[Tree, np.ndarray]:
        """One branch after another, so that each finds the last one's prefix in the server's cache."""
        model = self._model
        top = model.top_logprobs or (LLAMA_CPP_TOP if model.dialect == LLAMA_CPP else TOP)
        # At any other temperature, some servers give the probabilities that they sample from.
        body = sampling(model, 1, 1, 0) | {"max_tokens": 1, "logprobs": top}
        logprobs = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
        size = (
            top if model.dialect == VLLM else len(tree.targets)
        )  # vLLM takes the ids themselves, that many at a time
        for i, branch in enumerate(tree.branches):
            for at in range(0, len(tree.targets) if branch.length <= self.context else 0, size):
                targets = tree.targets[at : at + size]
                by_id = {"logprob_token_ids": targets, "return_tokens_as_token_ids": True}
                request = (
                    body
                    | {"prompt": tree.tokens(branch)}
                    | (by_id if model.dialect == VLLM else {})
                )
                try:
                    logprobs[i, at : at + size] = self._post(
                        request, partial(self._read_top, targets)
                    )
                except Refused as refusal:
                    if "logprobs" not in f"{refusal.parameter} {refusal}":
                        raise
                    cure = "Lower `top_logprobs`, or set chat_only = true to go without probes."
                    raise CotdynError(
                        f"Asked for {top} log-probabilities, {refusal}. {cure}"
                    ) from None
        return tree, logprobs

    def _read_top(self, targets: list[int], reply: Any) -> list[float]:
        given = reply["choices"][0].get("logprobs")
        if not given:
            raise Failure(
                "the server gave no log-probabilities (chat_only = true goes without probes)"
            )
        if "content" in given:  # llama.cpp answers in the chat route's shape
            entries = given["content"][0]["top_logprobs"]
            top = {
                f"token_id:{one['id']}" if "id" in one else one["token"]: one["logprob"]
                for one in entries
            }
        else:
            top = given["top_logprobs"][0]

        def logprob(token: int) -> float:
            names = (
                f"token_id:{token}",
                self.tokenizer.decode([token], True),
                self.tokenizer.backend.id_to_token(token),
            )
            value = next(
                (float(top[name]) for name in names if top.get(name) is not None), math.nan
            )
            return -math.inf if value <= NEVER else value

        return list(map(logprob, targets))
