"""Guess a sequence's next tokens from its own earlier ones, which is called prompt lookup.

On a CPU, a pass with few rows waits for the weights to come from memory, so a few more rows cost
little. The model checks the guesses in those rows. A guess is kept only if it is the very token
that was sampled, so guessing changes a text no more than any other change of the batch's size.
"""

# A guess needs the sequence's last tokens, this many, to have occurred before.
NGRAM = 3


class Guesser:
    """Follows a list of tokens that only grows."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        # For each n-gram, this is the position after its latest occurrence.
        self._ends: dict[tuple[int, ...], int] = {}
        self._next_end = NGRAM

    def guess(self, count: int) -> list[int]:
        """Return the `count` tokens that followed the last n-gram before, or none."""
        tokens = self._tokens
        while self._next_end < len(tokens):
            end = self._next_end
            self._ends[tuple(tokens[end - NGRAM : end])] = end
            self._next_end += 1
        start = self._ends.get(tuple(tokens[-NGRAM:]))
        if start is None:
            return []
        # A short loop is guessed to go round again.
        period = len(tokens) - start
        return [tokens[start + index % period] for index in range(count)]
