"""A request or a tree that is under way. Each keeps its results, so it can lose its place in the cache and go on."""

import numpy as np

from cotdyn.engines.protocol import Branch, Completion, Request, Tree
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import Entry

SUFFIX_ROOM = 32  # so that the probes of a trace that was cut off fit where it lies


class Writing:
    def __init__(self, request: Request) -> None:
        self.request, self.entry = request, Entry()
        self.written = [] if request.draft is None else request.draft
        del self.written[request.max_tokens - 1 :]  # the last token is what ends a request
        self.tokens = request.tokens + self.written
        self.alone = False  # it takes no prefix from another

    @property
    def reusable(self) -> list[int]:
        """The tokens whose keys may come from elsewhere. The last must pass through the model, for its logits."""
        return [] if self.alone else self.tokens[:-1]

    def room(self, headroom: int) -> int:
        return min(
            len(self.tokens) + headroom,
            len(self.request.tokens) + self.request.max_tokens + SUFFIX_ROOM,
        )

    def plan(self, batch: Batch) -> None:
        batch.extend(self.entry, self.tokens, self)

    def advance(self, token: int | None, stop_ids: set[int]) -> Completion | None:
        """The completion, if this token ends it."""
        if token is None or token in stop_ids:
            return Completion(self.request, self.written, "nan" if token is None else "stop")
        self.tokens.append(token)
        self.written.append(token)
        return (
            Completion(self.request, self.written, "length")
            if len(self.written) >= self.request.max_tokens
            else None
        )


class Scoring:
    def __init__(self, tree: Tree, context: int) -> None:
        self.tree, self.entry = tree, Entry()
        self.logprobs = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
        self.rows = [i for i, branch in enumerate(tree.branches) if branch.length <= context]
        # The cache keeps no logits, so a branch that ends inside the trunk takes its last token as its tail.
        self._branches = [
            Branch(fork, tail) if tail else Branch(fork - 1, tree.trunk[fork - 1 : fork])
            for fork, tail in (tree.branches[row] for row in self.rows)
        ]
        self.tokens = self.reusable = tree.trunk[
            : max((branch.fork for branch in self._branches), default=0)
        ]
        self._done = 0

    def room(self, headroom: int) -> int:
        return max(1, len(self.tokens))

    def plan(self, batch: Batch) -> None:
        if batch.extend(self.entry, self.tokens):
            for branch in self._branches[self._done :]:
                if batch.is_full:
                    break
                batch.branch(self.entry, branch, self)

    def advance(self, logprobs: np.ndarray) -> bool:
        """Whether these rows are its last."""
        self.logprobs[self.rows[self._done : self._done + len(logprobs)]] = logprobs
        self._done += len(logprobs)
        return self._done == len(self.rows)

    @property
    def spoilt(self) -> list[int]:
        return [row for row in self.rows if np.isnan(self.logprobs[row]).any()]


Job = Writing | Scoring
