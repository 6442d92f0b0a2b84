"""Score answers of several tokens, as further branches of a trace's tree.

Each probe gets a branch for every start of every answer. An answer's probability is the product of
its tokens' probabilities along those branches, and of the probability that it ends there. Without
that last factor, 7 would be credited with 72.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cotdyn.engines.protocol import LIKELIEST, Branch, Tree
from cotdyn.engines.trees import build_tree, tokenise_cuts
from cotdyn.plumbing.answer_kinds import CHOICE, NUMBER
from cotdyn.text.language import touches_label
from cotdyn.text.probes import Cut, Probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# Besides the end of the reply, these end an answer, where they are one token.
LINE_ENDS = ("\n", "\n\n", " \n", " \n\n", "  \n", "  \n\n", ".\n", ".\n\n", "。", "。\n", "。\n\n")
# A full stop alone may be a decimal point. So it counts only if an ending follows it.
FULL_STOP = "."

# The column that `greedy` gives where the likeliest tokens spell none of the answers.
ANOTHER = -1

Tokens = tuple[int, ...]


class AnswerScores(NamedTuple):
    logprobs: np.ndarray  # (probes, answers)
    # For each probe, the column of the answer that greedy decoding would write, or ANOTHER.
    # Labels have none, as the likeliest of them is on top.
    greedy: np.ndarray | None


class _Factor(NamedTuple):
    """One factor of an answer's probability, at each probe."""

    logprob: np.ndarray
    is_likeliest: np.ndarray


class AnswerTree:
    """The tree that scores some answers after each probe, and the way to read its result."""

    def __init__(
        self, tokenizer: Tokenizer, key: str, probes: Probes, answers: Sequence[str], kind: str
    ) -> None:
        """Labels need no ending, unless one of them starts with another. Open answers always do."""
        # A space belongs to the token of the word after it, so it moves from suffix to answer.
        before, space = _split_suffix(probes.cuts[-1].suffix)
        cuts = [Cut(cut.end, cut.suffix.rstrip(" ")) for cut in probes.cuts]

        self._answers = [_tokens_after(tokenizer, before, space + answer) for answer in answers]
        self._is_open = kind != CHOICE
        self._given_space = given_space(tokenizer, probes.cuts[-1].suffix, kind)
        self._must_end = self._is_open or _one_starts_another(self._answers)
        self._endings = _ending_tokens(tokenizer)
        self._full_stop = _tokens_after(tokenizer, "1", FULL_STOP)[-1]

        # In sorted order, each start shares as much as it can with the one before it.
        starts = sorted({start for answer in self._answers for start in self._starts_of(answer)})
        self._row_of = {start: row for row, start in enumerate(starts)}
        answers_tokens = {token for answer in self._answers for token in answer}
        targets = [LIKELIEST, *sorted({*answers_tokens, *self._endings, self._full_stop})]
        self._column_of = {token: column for column, token in enumerate(targets)}

        trunk, at_probes = tokenise_cuts(tokenizer, probes.text, cuts)
        branches = [
            Branch(probe.fork, [*probe.tail, *start]) for probe in at_probes for start in starts
        ]
        self.tree = Tree(key, trunk, branches, targets)

    def scores(self, logprobs: np.ndarray) -> AnswerScores:
        """Turn the tree's log-probabilities into those of the answers."""
        by_probe = logprobs.astype(float).reshape(-1, len(self._row_of), len(self._column_of))
        totals = np.empty((len(by_probe), len(self._answers)), np.float32)
        greedy = np.full(len(by_probe), ANOTHER)
        for column, answer in enumerate(self._answers):
            factors = [
                self._next_is(by_probe, answer[:length], [token])
                for length, token in enumerate(answer)
            ]
            if self._must_end:
                factors.append(self._ends(by_probe, answer))
            totals[:, column] = np.sum([factor.logprob for factor in factors], axis=0)
            if answer[: len(self._given_space)] == self._given_space:
                chosen = factors[len(self._given_space) :]
                greedy[np.all([factor.is_likeliest for factor in chosen], axis=0)] = column
        return AnswerScores(totals, greedy if self._is_open else None)

    def _starts_of(self, answer: Tokens) -> list[Tokens]:
        """Return the token sequences after which this answer needs the next token's probability."""
        starts = [answer[:length] for length in range(len(answer))]
        if self._must_end:
            starts.extend([answer, (*answer, self._full_stop)])
        return starts

    def _next_is(self, by_probe: np.ndarray, start: Tokens, tokens: Sequence[int]) -> _Factor:
        """Return the probability that any of these tokens follows the start."""
        after_start = by_probe[:, self._row_of[start]]
        logprobs = after_start[:, [self._column_of[token] for token in tokens]]
        likeliest = after_start[:, [self._column_of[LIKELIEST]]]
        return _Factor(_log_of_sum(logprobs), (logprobs >= likeliest).sum(axis=1) > 0)

    def _ends(self, by_probe: np.ndarray, answer: Tokens) -> _Factor:
        at_once = self._next_is(by_probe, answer, self._endings)
        full_stop = self._next_is(by_probe, answer, [self._full_stop])
        after_it = self._next_is(by_probe, (*answer, self._full_stop), self._endings)
        both_ways = np.column_stack([at_once.logprob, full_stop.logprob + after_it.logprob])
        is_likeliest = at_once.is_likeliest | (full_stop.is_likeliest & after_it.is_likeliest)
        return _Factor(_log_of_sum(both_ways), is_likeliest)


class LabelTree(NamedTuple):
    """The tree of labels that are one token each. Its result is already that of the labels."""

    tree: Tree

    def scores(self, logprobs: np.ndarray) -> AnswerScores:
        return AnswerScores(logprobs, None)


def tree_for(
    tokenizer: Tokenizer, key: str, probes: Probes, answers: Sequence[str], kind: str
) -> AnswerTree | LabelTree:
    """Return the tree that scores these open answers, or these labels, after each probe."""
    if kind != CHOICE or has_long_labels(tokenizer, probes.cuts[-1].suffix, answers):
        return AnswerTree(tokenizer, key, probes, answers, kind)
    return LabelTree(build_tree(tokenizer, key, probes, answers))


def given_space(tokenizer: Tokenizer, suffix: str, kind: str) -> Tokens:
    """Return the space before a number's digits, if that is a token of its own.

    Greedy decoding starts after it. Left to choose, a model that was asked to reason often breaks
    the line instead, and so would have no answer on top even where it knows one.
    """
    before, space = _split_suffix(suffix)
    first = _tokens_after(tokenizer, before, f"{space}1")[:1]
    is_space = tokenizer.decode(first, continuing=True).isspace()
    return first if kind == NUMBER and is_space else ()


def has_long_labels(tokenizer: Tokenizer, suffix: str, labels: Sequence[str]) -> bool:
    """Tell whether any label has several tokens, and none merges with the suffix."""
    before, space = _split_suffix(suffix)
    context = tokenizer.encode(f"So{before}")
    sequences = [tokenizer.encode(f"So{before}{space}{label}") for label in labels]
    if any(tokens[: len(context)] != context for tokens in sequences):
        return False
    # Labels that differ only in their last token are told apart by it, after a suffix's own space.
    if touches_label(suffix) and len({tuple(tokens[:-1]) for tokens in sequences}) == 1:
        return not suffix.endswith(
            tokenizer.decode(sequences[0][len(context) : -1], continuing=True)
        )
    return any(len(tokens) > len(context) + 1 for tokens in sequences)


def _split_suffix(suffix: str) -> tuple[str, str]:
    """Return the suffix without its last spaces, and the spaces that stand before an answer."""
    before = suffix.rstrip(" ")
    return before, suffix.removeprefix(before) if touches_label(suffix) else " "


def _log_of_sum(logprobs: np.ndarray) -> np.ndarray:
    """Add up each row's probabilities. A server may leave some out; if it leaves out all, NaN."""
    is_missing = np.isnan(logprobs)
    total = np.logaddexp.reduce(np.where(is_missing, -np.inf, logprobs), axis=1)
    return np.where(is_missing.all(axis=1), np.nan, total)


def _tokens_after(tokenizer: Tokenizer, before: str, text: str) -> Tokens:
    """Return the text's tokens where it follows `before`, or its own if the two would merge."""
    context = tokenizer.encode(f"So{before}")
    together = tokenizer.encode(f"So{before}{text}")
    if together[: len(context)] == context:
        return tuple(together[len(context) :])
    return tuple(tokenizer.encode(text))


def _ending_tokens(tokenizer: Tokenizer) -> list[int]:
    spelled = [_tokens_after(tokenizer, "1", text) for text in LINE_ENDS]
    return sorted(tokenizer.stop_ids | {tokens[0] for tokens in spelled if len(tokens) == 1})


def _one_starts_another(answers: Sequence[Tokens]) -> bool:
    return any(
        len(short) < len(long) and long[: len(short)] == short
        for short in answers
        for long in answers
    )
