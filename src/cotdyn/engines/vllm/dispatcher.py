"""Keep vLLM supplied with requests, and gather its outputs into completions and scored trees."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from cotdyn.engines.protocol import LIKELIEST, Completion, Pull, Request, Scored, Tally, Tree
from cotdyn.engines.vllm import MAX_REQUESTS
from cotdyn.models.tokenizer import Tokenizer

# vLLM gives the log-probabilities of at most this many chosen tokens for one request.
MAX_TARGETS = 128


class Backend(Protocol):
    """What the dispatcher needs of the engine."""

    tokenizer: Tokenizer
    context: int
    tally: Tally

    def add_generation(self, request: Request) -> str:
        """Submit the request, and return its id in vLLM."""

    def add_probe(self, tokens: list[int], targets: list[int]) -> str:
        """Submit a request for the targets' log-probabilities, and return its id in vLLM."""

    def step(self) -> list[Any]:
        """Run one forward pass, and return vLLM's `RequestOutput`s."""


@dataclass
class _Generation:
    """A request, and the tokens that vLLM has reported for it so far."""

    request: Request
    tokens: list[int] = field(default_factory=list)

    def completion(self, stop_ids: set[int]) -> Completion:
        if self.tokens and self.tokens[-1] in stop_ids:
            return Completion(self.request, self.tokens[:-1], "stop")
        if len(self.tokens) >= self.request.max_tokens:
            return Completion(self.request, self.tokens, "length")
        return Completion(self.request, self.tokens, "nan")


@dataclass
class _Scoring:
    """A tree, and the log-probabilities of its finished branches."""

    tree: Tree
    logprobs: np.ndarray
    unfinished: int


class _Probe(NamedTuple):
    """One branch of a tree, with as many of its targets as one request can have."""

    scoring: _Scoring
    row: int
    columns: slice

    @property
    def targets(self) -> list[int]:
        return self.scoring.tree.targets[self.columns]


class Dispatcher:
    """Runs all the work that `pull` gives.

    It pulls while vLLM has room, and the unfinished trees have under `max_tree_tokens` tokens.
    """

    def __init__(self, backend: Backend, pull: Pull, max_tree_tokens: float) -> None:
        self._backend = backend
        self._pull = pull
        self._max_tree_tokens = max_tree_tokens
        self._tree_tokens = 0
        self._generations: dict[str, _Generation] = {}  # by id in vLLM
        self._running_probes: dict[str, _Probe] = {}  # by id in vLLM
        self._waiting_probes: deque[_Probe] = deque()
        # Each completion earns a pull, however full vLLM is, so that its follow-up finds its tokens
        # still in the cache.
        self._follow_up_pulls = 0

    def run(self) -> Iterator[Completion | Scored]:
        while True:
            yield from self._pull_work()
            self._submit_probes()
            if not (self._generations or self._running_probes):
                return
            for output in self._backend.step():
                result = self._update_from_output(output)
                if result is not None:
                    yield result

    def _has_room(self) -> bool:
        requests = len(self._generations) + len(self._running_probes) + len(self._waiting_probes)
        return self._tree_tokens < self._max_tree_tokens and requests < MAX_REQUESTS

    def _pull_work(self) -> Iterator[Scored]:
        """Take on new work. Yield at once any tree of which no branch fits the context."""
        while self._follow_up_pulls or self._has_room():
            self._follow_up_pulls = max(0, self._follow_up_pulls - 1)
            work = self._pull()
            if work is None:
                return
            if isinstance(work, Request):
                request_id = self._backend.add_generation(work)
                self._generations[request_id] = _Generation(work)
                continue
            scoring = self._queue_tree(work)
            if not scoring.unfinished:
                yield Scored(work.key, scoring.logprobs)

    def _queue_tree(self, tree: Tree) -> _Scoring:
        rows = tree.rows_within(self._backend.context)
        logprobs = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
        starts = range(0, len(tree.targets), MAX_TARGETS)
        parts = [slice(start, start + MAX_TARGETS) for start in starts]
        scoring = _Scoring(tree, logprobs, unfinished=len(rows) * len(parts))
        # vLLM shares a block from the moment that it is scheduled, so the longest branch goes first
        # and fills the cache for the rest.
        rows.sort(key=lambda row: -tree.branches[row].fork)
        self._waiting_probes.extend(_Probe(scoring, row, part) for row in rows for part in parts)
        if rows:
            self._tree_tokens += tree.size
        return scoring

    def _submit_probes(self) -> None:
        while self._waiting_probes and len(self._running_probes) < MAX_REQUESTS:
            probe = self._waiting_probes.popleft()
            tree = probe.scoring.tree
            tokens = tree.tokens(tree.branches[probe.row])
            chosen = [token for token in probe.targets if token != LIKELIEST]
            request_id = self._backend.add_probe(tokens, chosen)
            self._running_probes[request_id] = probe

    def _update_from_output(self, output: Any) -> Completion | Scored | None:
        """Record one of vLLM's outputs. Return the result that it finishes, if any."""
        if output.request_id in self._generations:
            return self._update_generation(output)
        return self._update_scoring(output)

    def _update_generation(self, output: Any) -> Completion | None:
        generation = self._generations[output.request_id]
        tally = self._backend.tally
        is_first_output = not generation.tokens
        if is_first_output:
            tally.read += len(generation.request.tokens) - output.num_cached_tokens
        new_tokens = output.outputs[0].token_ids
        tally.written += len(new_tokens)
        generation.tokens += new_tokens
        if not output.finished:
            return None
        del self._generations[output.request_id]
        self._follow_up_pulls += 1
        return generation.completion(self._backend.tokenizer.stop_ids)

    def _update_scoring(self, output: Any) -> Scored | None:
        probe = self._running_probes.pop(output.request_id)
        scoring = probe.scoring
        self._backend.tally.read += len(output.prompt_token_ids) - output.num_cached_tokens
        by_token = {token: entry.logprob for token, entry in output.outputs[0].logprobs[0].items()}
        # vLLM also reports the token that it sampled, and a probe samples greedily.
        by_token[LIKELIEST] = max(by_token.values())
        scoring.logprobs[probe.row, probe.columns] = [by_token[token] for token in probe.targets]
        scoring.unfinished -= 1
        if scoring.unfinished:
            return None
        self._tree_tokens -= scoring.tree.size
        return Scored(scoring.tree.key, scoring.logprobs)
