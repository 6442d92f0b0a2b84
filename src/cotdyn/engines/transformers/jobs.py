"""A request or a tree that is under way.

A job keeps its own results, so it can be preempted, lose its cache entry, and go on later.
"""

import numpy as np

from cotdyn.engines.protocol import Branch, Completion, Request, Tree
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import CacheEntry
from cotdyn.engines.transformers.guessing import Guesser

# A request may have this many slots past its limit, so that the probes of a trace that was cut off
# fit in the same cache entry.
SUFFIX_SLOTS = 32


class Writing:
    """The generation of one request's tokens."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.entry = CacheEntry()
        # This is the draft itself, not a copy, so that the caller sees each new token.
        self.output_tokens = [] if request.draft is None else request.draft
        # Only a new token can end a request, so a full draft gives up its last.
        del self.output_tokens[request.max_tokens - 1 :]
        self.tokens = request.tokens + self.output_tokens
        self.skips_prefix_cache = False
        self._guesser = Guesser(self.tokens)

    @property
    def reusable_tokens(self) -> list[int]:
        """The tokens that may be a cache hit. The last must be computed, for its logits."""
        return [] if self.skips_prefix_cache else self.tokens[:-1]

    def slots_needed(self, lookahead: int) -> int:
        """Return the cache slots for its tokens and up to `lookahead` more."""
        most = len(self.request.tokens) + self.request.max_tokens + SUFFIX_SLOTS
        return min(len(self.tokens) + lookahead, most)

    def schedule(self, batch: Batch) -> None:
        batch.extend(self.entry, self.tokens, logits_for=self)

    def schedule_guesses(self, batch: Batch, most: int) -> None:
        """Add up to `most` decode steps that go on from guessed tokens, after its own step."""
        free_slots = self.entry.num_slots - len(self.tokens)
        tokens_left = self.request.max_tokens - len(self.output_tokens)
        for guess in self._guesser.guess(min(most, free_slots, tokens_left - 1)):
            batch.extend(self.entry, [*self.entry.tokens, guess], logits_for=self)

    @property
    def guessed_right(self) -> bool:
        """Whether this pass has a row for its last token, which was thus guessed."""
        position = len(self.tokens) - 1
        return self.entry.tokens[position : position + 1] == self.tokens[position:]

    def append_token(self, token: int | None, stop_ids: set[int]) -> Completion | None:
        """Take the sampled token, and return the completion if it ends the request.

        A token of None means that the logits were not numbers.
        """
        if token is None:
            return Completion(self.request, self.output_tokens, "nan")
        if token in stop_ids:
            return Completion(self.request, self.output_tokens, "stop")
        self.tokens.append(token)
        self.output_tokens.append(token)
        if len(self.output_tokens) >= self.request.max_tokens:
            return Completion(self.request, self.output_tokens, "length")
        return None


class Scoring:
    """The scoring of one tree: its trunk is cached, and then its branches' tails are run."""

    def __init__(self, tree: Tree, context: int) -> None:
        self.tree = tree
        self.entry = CacheEntry()
        self.logprobs = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
        self.rows = tree.rows_within(context)
        self._branches = [_with_a_tail(tree.branches[row], tree.trunk) for row in self.rows]
        self._num_scored = 0
        last_fork = max((branch.fork for branch in self._branches), default=0)
        self.tokens = tree.trunk[:last_fork]

    @property
    def reusable_tokens(self) -> list[int]:
        """The tokens that may be a cache hit."""
        return self.tokens

    @property
    def is_finished(self) -> bool:
        return self._num_scored == len(self.rows)

    @property
    def nan_rows(self) -> list[int]:
        """The branches that fit the context, and yet have a NaN."""
        return [row for row in self.rows if np.isnan(self.logprobs[row]).any()]

    def slots_needed(self, lookahead: int) -> int:
        """Return the cache slots for its trunk. That does not grow, so it takes no lookahead."""
        return max(1, len(self.tokens))

    def schedule(self, batch: Batch) -> None:
        trunk_is_complete = batch.extend(self.entry, self.tokens)
        if not trunk_is_complete:
            return
        for branch in self._branches[self._num_scored :]:
            if batch.is_full:
                break
            batch.add_tail(self.entry, branch, logits_for=self)

    def append_logprobs(self, logprobs: np.ndarray) -> None:
        """Take the log-probabilities of its next branches."""
        end = self._num_scored + len(logprobs)
        self.logprobs[self.rows[self._num_scored : end]] = logprobs
        self._num_scored = end


Job = Writing | Scoring


def _with_a_tail(branch: Branch, trunk: list[int]) -> Branch:
    """Give a branch that ends in the trunk its last token as a tail: the cache has no logits."""
    if branch.tail:
        return branch
    return Branch(branch.fork - 1, trunk[branch.fork - 1 : branch.fork])
