"""Generation and scoring through the completions route.

Prompts are sent as token ids, so that no server adds tokens of its own.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from cotdyn.engines.openai.requests import (
    FINISHES,
    LLAMA_CPP,
    VLLM,
    fitter_of,
    guard_of,
    sampling_body,
    send_all,
    server_of,
    storable_text,
)
from cotdyn.engines.openai.trials import MAX_ADDED_TOKENS
from cotdyn.engines.protocol import (
    LIKELIEST,
    Completion,
    Pull,
    Request,
    Scored,
    Tally,
    Tree,
    pull_from,
)
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved, open_tokenizer
from cotdyn.plumbing import warn
from cotdyn.plumbing.server import Failure, Refused

# Most services refuse to give more than 20 log-probabilities.
TOP_LOGPROBS = 20
LLAMA_CPP_TOP_LOGPROBS = 2000
# Servers write this number for minus infinity.
MINUS_INFINITY = -9999
# Tokenizers differ most on digits, spaces and other scripts.
TOKENIZER_TEST_TEXT = 3 * (
    "In 1987, 23456 analysts' misjudgements    cost €7.50.\n\n"
    "\tПочему? 水很重。 Straße, naïveté: x_1**2 🙂 "
)


class _ScoredTree(NamedTuple):
    tree: Tree
    logprobs: np.ndarray


class CompletionsEngine:
    def __init__(self, model: Resolved) -> None:
        self._model = model
        self._server = server_of(model)
        self.tally = Tally()
        self.tokenizer = open_tokenizer(*model.folders())
        self.context = model.context - 2  # A probe needs room for the token that it samples.
        self._guard = guard_of(model, self._server)
        self._fitter = fitter_of(model, self._server)
        self._check_tokenizer()

    def close(self) -> None:
        self._server.client.close()

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        return cast(Iterator[Scored], self.generate(pull_from(trees)))

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        labels_asked = 0
        labels_missing = 0
        for result in send_all(pull, self._send, self._model, self._guard):
            if isinstance(result, Completion):
                self.tally.read += len(result.request.tokens)
                self.tally.written += len(result.tokens)
                yield result
                continue
            tree, logprobs = result
            self.tally.read += tree.size
            # Answers of several tokens need only a few of a branch's targets. The tables count
            # those that are missing.
            if LIKELIEST not in tree.targets:
                asked = logprobs[tree.rows_within(self.context)]
                labels_asked += asked.size
                labels_missing += int(np.isnan(asked).sum())
            yield Scored(tree.key, logprobs)
        if labels_missing:
            warn(
                f"{labels_missing:,} of {labels_asked:,} labels were not among the tokens that "
                f"{self._model.id}'s server returned, and are stored as missing. "
                "Raise `top_logprobs` if the server allows it."
            )

    def _send(self, work: Request | Tree) -> Completion | _ScoredTree:
        if isinstance(work, Request):
            return self._complete(work)
        return self._score_tree(work)

    def _post(self, body: dict[str, Any], read: Callable[[Any], Any]) -> Any:
        def check_and_read(reply: Any) -> Any:
            self._guard.check_name(reply.get("model"))
            return read(reply)

        return self._fitter.post("/completions", body, check_and_read).result

    def _check_tokenizer(self) -> None:
        """Raise an error unless the server counts a text's tokens as the local tokenizer does.

        It would read the ids of another model's tokenizer as other words, with no error.
        """
        local_count = len(self.tokenizer.encode(TOKENIZER_TEST_TEXT))

        def read_count(reply: Any) -> int:
            usage = reply.get("usage") or {}
            return int(usage.get("prompt_tokens") or local_count)

        body = sampling_body(self._model, temperature=0)
        body["prompt"] = TOKENIZER_TEST_TEXT
        body["max_tokens"] = 1
        try:
            server_count = self._post(body, read_count)
        except Failure as failure:
            raise CotdynError(f"A first request failed: {failure}. Check the server.") from None
        if not 0 <= server_count - local_count <= MAX_ADDED_TOKENS:
            raise CotdynError(
                f"The server makes {server_count} tokens of a text of which the tokenizer of "
                f"{self._model.source} makes {local_count}. "
                "Set `source` to the model that it serves, or chat_only = true."
            )

    def _complete(self, request: Request) -> Completion:
        body = sampling_body(
            self._model, temperature=request.temperature, top_p=request.top_p, seed=request.seed
        )
        body["prompt"] = request.tokens
        body["max_tokens"] = request.max_tokens
        body.update(self._special_token_options())
        return self._post(body, partial(self._read_completion, request))

    def _special_token_options(self) -> dict[str, Any]:
        """Return the options that keep special tokens in a reply's text.

        The marks around the thinking may be such tokens, and servers leave them out by default.
        """
        tokenizer = self.tokenizer
        if self._model.dialect == VLLM:
            return {
                "skip_special_tokens": False,
                "spaces_between_special_tokens": False,
                "stop_token_ids": sorted(tokenizer.stop_ids),
            }
        if self._model.dialect == LLAMA_CPP:
            stops = {tokenizer.decode([token]) for token in tokenizer.stop_ids}
            preserved = [token for token in tokenizer.control_tokens if token not in stops]
            return {"preserved_tokens": preserved}
        return {}

    def _read_completion(self, request: Request, reply: Any) -> Completion:
        choice = reply["choices"][0]
        finish: Any = FINISHES.get(choice["finish_reason"])
        if finish not in ("stop", "length"):
            raise Failure("the server did not finish the reply")
        if choice["text"] is None:
            raise Failure("the reply had no content")
        text = storable_text(choice["text"])
        return Completion(request, self.tokenizer.encode(text), finish, text)

    @property
    def _top_logprobs(self) -> int:
        """The number of log-probabilities to ask for."""
        default = LLAMA_CPP_TOP_LOGPROBS if self._model.dialect == LLAMA_CPP else TOP_LOGPROBS
        return self._model.top_logprobs or default

    def _score_tree(self, tree: Tree) -> _ScoredTree:
        """Score one branch after another, so that each finds its prefix in the server's cache."""
        logprobs = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
        # vLLM is asked for the targets by their ids, and takes only so many in one request.
        per_request = self._top_logprobs if self._model.dialect == VLLM else len(tree.targets)
        for row in tree.rows_within(self.context):
            tokens = tree.tokens(tree.branches[row])
            for start in range(0, len(tree.targets), per_request):
                columns = slice(start, start + per_request)
                logprobs[row, columns] = self._probe(tokens, tree.targets[columns])
        return _ScoredTree(tree, logprobs)

    def _probe(self, tokens: list[int], targets: list[int]) -> list[float]:
        """Return the targets' log-probabilities after these tokens."""
        # At any other temperature, some servers give the probabilities that they sample from.
        body = sampling_body(self._model, temperature=1)
        body["max_tokens"] = 1
        body["logprobs"] = self._top_logprobs
        body["prompt"] = tokens
        if self._model.dialect == VLLM:
            body["logprob_token_ids"] = [token for token in targets if token != LIKELIEST]
            if LIKELIEST in targets:
                # vLLM adds only the token that it samples. Its numbers ignore the temperature.
                body["temperature"] = 0
            body["return_tokens_as_token_ids"] = True
        try:
            return self._post(body, partial(self._read_logprobs, targets))
        except Refused as refusal:
            if "logprobs" not in f"{refusal.complaint.parameter} {refusal}":
                raise
            raise CotdynError(
                f"Asked for {self._top_logprobs} log-probabilities, {refusal}. "
                "Lower `top_logprobs`, or set chat_only = true to go without probes."
            ) from None

    def _read_logprobs(self, targets: list[int], reply: Any) -> list[float]:
        by_name = _top_logprobs_in(reply)
        return [self._look_up(token, by_name) for token in targets]

    def _look_up(self, token: int, by_name: dict[str, Any]) -> float:
        """Return the token's log-probability under any name that servers give it, or else NaN."""
        if token == LIKELIEST:
            given = [float(logprob) for logprob in by_name.values() if logprob is not None]
            return max(given, default=math.nan)
        names = (
            f"token_id:{token}",
            self.tokenizer.decode([token], continuing=True),
            self.tokenizer.backend.id_to_token(token),
        )
        for name in names:
            if by_name.get(name) is not None:
                logprob = float(by_name[name])
                return -math.inf if logprob <= MINUS_INFINITY else logprob
        return math.nan


def _top_logprobs_in(reply: Any) -> dict[str, Any]:
    """Return the log-probabilities at the reply's first position, by token name."""
    logprobs = reply["choices"][0].get("logprobs")
    if not logprobs:
        raise Failure("the server gave no log-probabilities (chat_only = true goes without probes)")
    if "content" not in logprobs:
        return logprobs["top_logprobs"][0]
    # llama.cpp answers in the chat route's shape.
    by_name = {}
    for entry in logprobs["content"][0]["top_logprobs"]:
        name = f"token_id:{entry['id']}" if "id" in entry else entry["token"]
        by_name[name] = entry["logprob"]
    return by_name
