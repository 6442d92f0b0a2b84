"""Guess how many tokens an engine must read of each text, without the cost of tokenising it."""

from collections.abc import Iterable, Sequence

BYTES_PER_TOKEN = 4
# A probe's suffix has about this many tokens.
SUFFIX_TOKENS = 5


def rough_tokens(text: str) -> float:
    """Guess the number of tokens in a text. Each word takes at least one, however short it is."""
    return max(len(text.encode(errors="replace")) / BYTES_PER_TOKEN, text.count(" "))


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Return the length of the start that two sequences have in common."""
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


def unshared_tokens(texts: Iterable[str]) -> list[float]:
    """Guess the tokens of each text, less the start that is cached from the text before it."""
    sizes = []
    previous = ""
    for text in texts:
        shared = shared_length(previous, text)
        sizes.append(rough_tokens(text[shared:]))
        previous = text
    return sizes


def probing_tokens(texts: Iterable[str], probes: Iterable[int]) -> list[float]:
    """Guess the tokens that it takes to read each text in turn, with its number of probes."""
    pairs = zip(unshared_tokens(texts), probes, strict=True)
    return [tokens + count * SUFFIX_TOKENS for tokens, count in pairs]
