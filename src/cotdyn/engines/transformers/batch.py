"""What one forward pass computes: pieces of many sequences, packed into one row."""

from itertools import accumulate
from typing import NamedTuple

from cotdyn.engines.protocol import Branch
from cotdyn.engines.transformers.cache import Entry

# The logits of more would outweigh everything else.
MAX_READS = 512


class Piece(NamedTuple):
    """Tokens that see the first `past` of an entry, and those before them in the piece."""

    entry: Entry
    past: int
    tokens: list[int]
    reader: object = None  # who is given the logits at its end

    @property
    def end(self) -> int:
        return self.past + len(self.tokens)


class Batch:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.steps: list[Piece] = []  # one token, which is added to its entry
        self.stems: list[Piece] = []  # several
        self.tails: list[Piece] = []  # not added
        self.copies: list[tuple[Entry, Entry, int]] = []  # a prefix's source, target and length

    @property
    def is_full(self) -> bool:
        return self._budget <= 0 or len(self.steps) + len(self.stems) + len(self.tails) >= MAX_READS

    def extend(self, entry: Entry, tokens: list[int], reader: object = None) -> bool:
        """Brings the entry toward `tokens`, and says whether it gets there. A single token always fits."""
        past = len(entry.tokens)
        if new := tokens[past : past + max(self._budget, len(tokens) - past == 1)]:
            entry.tokens += new
            piece = Piece(entry, past, new, reader if len(entry.tokens) == len(tokens) else None)
            (self.steps if len(new) == 1 else self.stems).append(piece)
            self._budget -= len(new)
        return len(entry.tokens) == len(tokens)

    def branch(self, entry: Entry, branch: Branch, reader: object) -> None:
        self.tails.append(Piece(entry, branch.fork, branch.tail, reader))
        self._budget -= len(branch.tail)

    @property
    def pieces(self) -> list[Piece]:
        return self.steps + self.stems + self.tails

    @property
    def tokens(self) -> list[int]:
        return [token for piece in self.pieces for token in piece.tokens]

    @property
    def positions(self) -> list[int]:
        return [position for piece in self.pieces for position in range(piece.past, piece.end)]

    @property
    def reads(self) -> list[int]:
        """Where the output head is applied."""
        ends = accumulate(len(piece.tokens) for piece in self.pieces)
        return [end - 1 for piece, end in zip(self.pieces, ends, strict=True) if piece.reader]
