"""What one forward pass computes: chunks of many sequences, packed into one row."""

from typing import NamedTuple

from cotdyn.engines.protocol import Branch
from cotdyn.engines.transformers.cache import CacheEntry

# Each chunk may need a row of logits. More rows than this would outweigh all else in a pass.
MAX_CHUNKS = 512


class Chunk(NamedTuple):
    """Consecutive tokens, which attend to a prefix of a cache entry and causally to each other."""

    entry: CacheEntry
    prefix_len: int
    tokens: list[int]
    logits_for: object = None  # the job that needs the logits at its last token, if any
    # A tail may go on from tokens of the tails before it. These are their places among all the
    # tails' tokens.
    shared: tuple[int, ...] = ()

    @property
    def seq_len(self) -> int:
        return self.prefix_len + len(self.shared) + len(self.tokens)


class PrefixCopy(NamedTuple):
    """A cache hit on a running sequence, whose keys and values the pass must copy."""

    source: CacheEntry
    target: CacheEntry
    length: int


class Batch:
    """The row holds the decode steps first, then the prefills, then the tails."""

    def __init__(self, token_budget: int) -> None:
        self._token_budget = token_budget
        self.steps: list[Chunk] = []  # A decode step adds one token to its cache entry.
        self.prefills: list[Chunk] = []  # A prefill adds several.
        self.tails: list[Chunk] = []  # The tail of a tree's branch is not cached.
        self.copies: list[PrefixCopy] = []
        self._last_branch = Branch(0, [])
        self._num_tail_tokens = 0

    @property
    def is_full(self) -> bool:
        num_chunks = len(self.steps) + len(self.prefills) + len(self.tails)
        return self._token_budget <= 0 or num_chunks >= MAX_CHUNKS

    def extend(self, entry: CacheEntry, tokens: list[int], logits_for: object = None) -> bool:
        """Schedule those of `tokens` that the entry lacks, as far as the budget allows.

        Return whether the entry will then hold them all. A decode step is scheduled even when the
        budget is spent.
        """
        num_computed = len(entry.tokens)
        is_decode_step = len(tokens) - num_computed == 1
        num_allowed = 1 if is_decode_step else max(0, self._token_budget)
        new_tokens = tokens[num_computed : num_computed + num_allowed]
        entry.tokens += new_tokens
        self._token_budget -= len(new_tokens)

        is_complete = len(entry.tokens) == len(tokens)
        if new_tokens:
            chunk = Chunk(entry, num_computed, new_tokens, logits_for if is_complete else None)
            if len(new_tokens) == 1:
                self.steps.append(chunk)
            else:
                self.prefills.append(chunk)
        return is_complete

    def add_tail(self, entry: CacheEntry, branch: Branch, logits_for: object) -> None:
        """Schedule a branch of the trunk that the entry holds.

        Where its tail begins as the last one does, those tokens are computed only once.
        """
        shared: tuple[int, ...] = ()
        if self.tails and self.tails[-1].entry is entry:
            last = self.tails[-1]
            own_places = range(self._num_tail_tokens - len(last.tokens), self._num_tail_tokens)
            shared = (*last.shared, *own_places)[: branch.shared_with(self._last_branch)]
        tokens = branch.tail[len(shared) :]
        self.tails.append(Chunk(entry, branch.fork, tokens, logits_for, shared))
        self._last_branch = branch
        self._num_tail_tokens += len(tokens)
        self._token_budget -= len(tokens)

    @property
    def chunks(self) -> list[Chunk]:
        return self.steps + self.prefills + self.tails

    @property
    def tokens(self) -> list[int]:
        return [token for chunk in self.chunks for token in chunk.tokens]

    @property
    def positions(self) -> list[int]:
        """Each token's position in its own sequence."""
        positions: list[int] = []
        for chunk in self.chunks:
            positions.extend(range(chunk.seq_len - len(chunk.tokens), chunk.seq_len))
        return positions

    @property
    def slot_mapping(self) -> list[int]:
        """The cache slot of each token. The tails, which come last, have none."""
        slots: list[int] = []
        for chunk in self.steps + self.prefills:
            start = chunk.entry.start
            slots.extend(range(start + chunk.prefix_len, start + chunk.seq_len))
        return slots

    @property
    def logits_indices(self) -> list[int]:
        """The places in the row at which the output head is applied."""
        indices = []
        end = 0
        for chunk in self.chunks:
            end += len(chunk.tokens)
            if chunk.logits_for:
                indices.append(end - 1)
        return indices
