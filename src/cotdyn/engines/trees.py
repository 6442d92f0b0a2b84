r"""Turn a trace's probe texts into one trunk of tokens and its branches.

Tokenising each probe whole would take quadratic time. But a probe's tokens are not simply a prefix
of the trace's, since a cut changes the tokens around it: Qwen has one token for ".\n\n". It changes
none before the start of an earlier word, though. So the trace is tokenised once, and each probe
again only from such a word boundary.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from cotdyn.engines.protocol import Branch, Tree
from cotdyn.errors import CotdynError
from cotdyn.text.language import touches_label
from cotdyn.text.probes import Cut, Probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# The tokenizer is given this many characters before a boundary, as context.
CONTEXT_CHARACTERS = 8
# A boundary lies at least this many tokens before the cut.
MARGIN_TOKENS = 4
# After this many boundaries have failed, the probe's whole text is tokenised.
MAX_BOUNDARIES = 8


class _Trunk(NamedTuple):
    text: str
    tokens: list[int]
    ends: list[int]  # the offset in `text` at which each token ends


def build_tree(tokenizer: Tokenizer, key: str, probes: Probes, labels: Sequence[str]) -> Tree:
    """Return the tree that scores the labels after each probe.

    Branch i holds exactly the tokens that precede a label's, when probe i and that label are
    tokenised whole.
    """
    if probes.touches_label:
        return _tree_before_labels(tokenizer, key, probes, labels)
    trunk, branches = tokenise_cuts(tokenizer, probes.text, probes.cuts)
    return Tree(key, trunk, branches, tokenizer.label_ids(labels))


def tree_of_texts(
    tokenizer: Tokenizer, key: str, texts: Sequence[str], labels: Sequence[str]
) -> Tree:
    """Return the tree that scores the labels after each of a few texts that begin alike."""
    sequences = [tokenizer.encode(text) for text in texts]
    trunk = sequences[0]
    branches = [fork_at_divergence(trunk, 0, tokens) for tokens in sequences]
    return Tree(key, trunk, branches, tokenizer.label_ids(labels))


def label_ids(tokenizer: Tokenizer, suffix: str, labels: Sequence[str]) -> list[int]:
    """Return the tokens that are scored after this probe suffix."""
    if touches_label(suffix):
        return tokenizer.label_ids(labels, before=f"So{suffix}")
    return tokenizer.label_ids(labels)


def fork_at_divergence(trunk: list[int], start: int, tokens: list[int]) -> Branch:
    """Return the branch for `trunk[:start] + tokens`, forked where it first differs from trunk."""
    most_shared = min(len(tokens), len(trunk) - start)
    shared = 0
    while shared < most_shared and tokens[shared] == trunk[start + shared]:
        shared += 1
    return Branch(start + shared, tokens[shared:])


def _tree_before_labels(
    tokenizer: Tokenizer, key: str, probes: Probes, labels: Sequence[str]
) -> Tree:
    """Build the tree for a suffix that the label follows with no space.

    Such a label changes the tokens before it. So each probe is tokenised with a label, and then
    loses that last token.
    """
    suffix = probes.cuts[-1].suffix
    targets = label_ids(tokenizer, suffix, labels)
    labelled_cuts = [Cut(cut.end, cut.suffix + labels[0]) for cut in probes.cuts]
    trunk, branches = tokenise_cuts(tokenizer, probes.text, labelled_cuts)
    for branch in branches:
        last_token = branch.tail[-1] if branch.tail else trunk[branch.fork - 1]
        if last_token != targets[0]:
            raise CotdynError(
                f"The probe suffix {suffix!r} and a label merge with the text before them into "
                'other tokens. Use a probe_suffix with a word in it, such as "\\n\\nAnswer:".'
            )
    unlabelled = [branch.cut(branch.length - 1) for branch in branches]
    return Tree(key, trunk[:-1], unlabelled, targets)


def tokenise_cuts(
    tokenizer: Tokenizer, text: str, cuts: list[Cut]
) -> tuple[list[int], list[Branch]]:
    """Return the last cut's tokens as the trunk, and a branch for every cut."""
    *earlier_cuts, last_cut = cuts
    trunk_text = text[: last_cut.end] + last_cut.suffix
    tokens, ends = tokenizer.encode_with_ends(trunk_text)
    trunk = _Trunk(trunk_text, tokens, ends)
    branches = [_branch_for(tokenizer, trunk, cut) for cut in earlier_cuts]
    branches.append(Branch(len(tokens), []))
    return tokens, branches


def _branch_for(tokenizer: Tokenizer, trunk: _Trunk, cut: Cut) -> Branch:
    """Tokenise one probe, from the nearest boundary at which its tokens agree with the trunk's."""
    for index in islice(_word_boundaries(trunk, before=cut.end), MAX_BOUNDARIES):
        boundary = trunk.ends[index - 1]
        start = max(0, boundary - CONTEXT_CHARACTERS)
        context = tokenizer.encode(trunk.text[start:boundary])
        window = tokenizer.encode(trunk.text[start : cut.end] + cut.suffix)
        # A boundary can fail this test: SmolLM has one token for a blank line at a text's end,
        # and two for a blank line before a word.
        if window[: len(context) + 1] == [*context, trunk.tokens[index]]:
            return fork_at_divergence(trunk.tokens, index, window[len(context) :])
    whole_probe = tokenizer.encode(trunk.text[: cut.end] + cut.suffix)
    return fork_at_divergence(trunk.tokens, 0, whole_probe)


def _word_boundaries(trunk: _Trunk, before: int) -> Iterator[int]:
    """Yield the indices of the tokens that start a word, going back from the offset `before`."""
    nearest = bisect_right(trunk.ends, before) - MARGIN_TOKENS
    for index in range(nearest, 0, -1):
        token_start = trunk.ends[index - 1]
        # The tokens of one character's several bytes all end at the same offset.
        has_characters = trunk.ends[index] > token_start
        if has_characters and _starts_word(trunk.text, token_start):
            yield index


def _starts_word(text: str, offset: int) -> bool:
    """Say whether a line's first word, or the single space before a word, is at this offset."""
    previous = text[offset - 1 : offset]
    current = text[offset : offset + 1]
    following = text[offset + 1 : offset + 2]
    starts_line = previous == "\n" and current.isalnum()
    is_space_before_word = not previous.isspace() and current == " " and following.isalnum()
    return starts_line or is_space_before_word
