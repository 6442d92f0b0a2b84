"""Turn a trace's probe texts into one trunk and its branches, tokenising the trace once and then only the seams."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from cotdyn.engines.protocol import Branch, Tree
from cotdyn.errors import CotdynError
from cotdyn.text.probes import Cut, Probes, touches_label

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# Characters of context before a seam, and tokens between the seam and the cut.
LEAD, MARGIN = 8, 4
SEAMS = 8  # to try, before a probe's whole text is tokenised


def build_tree(tokenizer: Tokenizer, key: str, probes: Probes, labels: Sequence[str]) -> Tree:
    """Branch i holds exactly the tokens that precede a label's, when probe i and that label are tokenised whole."""
    if not probes.touches_label:
        return Tree(
            key, *_branches(tokenizer, probes.text, probes.cuts), tokenizer.label_ids(labels)
        )
    # A label changes the tokens before it, so each probe is tokenised with one, and then loses that last token.
    targets = label_ids(tokenizer, probes.cuts[-1].suffix, labels)
    cuts = [Cut(end, suffix + labels[0]) for end, suffix in probes.cuts]
    trunk, branches = _branches(tokenizer, probes.text, cuts)
    if any((tail or trunk[fork - 1 : fork])[-1] != targets[0] for fork, tail in branches):
        raise CotdynError(
            f"The probe suffix {probes.cuts[-1].suffix!r} and a label merge with the text before them into other "
            'tokens. Use a probe_suffix with a word in it, such as "\\n\\nAnswer:".'
        )
    return Tree(key, trunk[:-1], [branch.cut(branch.length - 1) for branch in branches], targets)


def label_ids(tokenizer: Tokenizer, suffix: str, labels: Sequence[str]) -> list[int]:
    """The tokens that are scored after this probe suffix."""
    return (
        tokenizer.label_ids(labels, f"So{suffix}")
        if touches_label(suffix)
        else tokenizer.label_ids(labels)
    )


def _branches(tokenizer: Tokenizer, whole: str, cuts: list[Cut]) -> tuple[list[int], list[Branch]]:
    text = whole[: cuts[-1].end] + cuts[-1].suffix
    trunk, ends = tokenizer.encode_with_ends(text)
    branches = [_branch(tokenizer, text, trunk, ends, end, suffix) for end, suffix in cuts[:-1]]
    return trunk, [*branches, Branch(len(trunk), [])]


def _branch(
    tokenizer: Tokenizer, text: str, trunk: list[int], ends: list[int], end: int, suffix: str
) -> Branch:
    # A cut changes the tokens around it (Qwen has one token for ".\n\n"), but none before the start of an earlier word.
    earlier = range(bisect_right(ends, end) - MARGIN, 0, -1)
    starts = (
        count
        for count in earlier
        if ends[count] > ends[count - 1] and _word_starts(text, ends[count - 1])
    )
    # A seam can fail: SmolLM has one token for a blank line at a text's end, and two for one before a word.
    for count in islice(starts, SEAMS):
        seam = ends[count - 1]
        start = max(0, seam - LEAD)
        lead, window = (
            tokenizer.encode(text[start:seam]),
            tokenizer.encode(text[start:end] + suffix),
        )
        if window[: len(lead) + 1] == [*lead, trunk[count]]:
            return leave(trunk, count, window[len(lead) :])
    return leave(trunk, 0, tokenizer.encode(text[:end] + suffix))


def _word_starts(text: str, at: int) -> bool:
    before, here, after = text[at - 1 : at], text[at : at + 1], text[at + 1 : at + 2]
    return (before == "\n" and here.isalnum()) or (
        not before.isspace() and here == " " and after.isalnum()
    )


def leave(trunk: list[int], at: int, tokens: list[int]) -> Branch:
    """The branch `trunk[:at] + tokens`, forking where the two first differ."""
    shared = 0
    while (
        shared < len(tokens) and at + shared < len(trunk) and tokens[shared] == trunk[at + shared]
    ):
        shared += 1
    return Branch(at + shared, tokens[shared:])


def tree_of_texts(
    tokenizer: Tokenizer, key: str, texts: Sequence[str], labels: Sequence[str]
) -> Tree:
    """For a few texts that begin alike."""
    rows = [tokenizer.encode(text) for text in texts]
    return Tree(key, rows[0], [leave(rows[0], 0, row) for row in rows], tokenizer.label_ids(labels))
