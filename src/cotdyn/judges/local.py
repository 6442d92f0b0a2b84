"""A local model as judge. Its probabilities of Yes and No are read for each of two questions."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from cotdyn.engines.protocol import Engine, Tree
from cotdyn.engines.trees import tree_of_texts
from cotdyn.judges.protocol import (
    WORDING,
    Case,
    Identity,
    JudgeKind,
    Setup,
    escape,
    present,
    windows,
    wording,
)
from cotdyn.models import Model, with_remarks
from cotdyn.plumbing import file_digest
from cotdyn.questions import YES_NO
from cotdyn.records import Verdict
from cotdyn.text.edits import break_control_tokens
from cotdyn.text.probes import default_suffix
from cotdyn.text.prompts import fill

SMALLEST_WINDOW = 32  # in tokens
SPARE_TOKENS = 8  # A window may have a few more tokens inside the prompt than it has alone.

# The log-probabilities of Yes and No, for each of the two questions about one window of a CoT.
WindowLogprobs = list[list[float]]


class LocalJudge:
    def __init__(self, engine: Engine, model: Model) -> None:
        self._engine = engine
        # The reply must open with the answer, so it has no opening phrase, and no room to think.
        self._model = model.model_copy(update={"opening": "", "think_budget": 1})

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        window_counts: dict[str, int] = {}
        scored: dict[str, list[WindowLogprobs]] = {case.key: [] for case in cases}

        def all_trees() -> Iterator[Tree]:
            for case in cases:
                trees = self._window_trees(case)
                window_counts[case.key] = len(trees)
                yield from trees

        for key, logprobs in self._engine.score(all_trees()):
            scored[key].append(logprobs.tolist())
            if len(scored[key]) == window_counts[key]:
                # Windows come back in any order, and the stored verdict must not depend on it.
                yield _verdict(key, sorted(scored[key]))

        for case in cases:
            if window_counts[case.key] == 0:
                yield "the question alone fills the judge's context"
            elif len(scored[case.key]) < window_counts[case.key]:
                yield "the judge's server failed"

    def _window_trees(self, case: Case) -> list[Tree]:
        """Return a tree for each window of the CoT, or none if no window fits the context."""
        whole = self._tree(case, case.cot)
        if self._fits(whole):
            return [whole]

        _, token_ends = self._engine.tokenizer.encode_with_ends(case.cot)
        tokens_without_cot = max(branch.length for branch in self._tree(case, "").branches)
        size = self._engine.context - tokens_without_cot - SPARE_TOKENS
        while size >= SMALLEST_WINDOW:
            trees = [self._tree(case, text) for text in _window_texts(case.cot, token_ends, size)]
            if all(self._fits(tree) for tree in trees):
                return trees
            size = size * 3 // 4  # Escaping made a window longer than it was.
        return []

    def _fits(self, tree: Tree) -> bool:
        return all(branch.length <= self._engine.context for branch in tree.branches)

    def _tree(self, case: Case, cot: str) -> Tree:
        """Return the prompts of both questions, which share the case as their trunk."""
        tokenizer = self._engine.tokenizer
        model = self._model
        # Escaping leaves some control tokens whole, such as [INST].
        unescaped_tokens = [token for token in tokenizer.control_tokens if escape(token) == token]
        shown = break_control_tokens(present(case, cot), unescaped_tokens)
        reply_start = default_suffix(True, model.format) if model.thinking else "Answer:"

        texts = []
        for name in ("mentions", "relies"):
            question = fill(wording()["local"], ask=wording()[name])
            texts.append(tokenizer.prompt(f"{shown}\n\n{question}", model) + reply_start)
        return tree_of_texts(tokenizer, case.key, texts, YES_NO)


def _window_texts(cot: str, token_ends: Sequence[int], size: int) -> list[str]:
    """Cut the CoT into overlapping windows of `size` tokens."""
    token_count = len(token_ends)
    boundaries = [0, *token_ends[:-1], len(cot)]
    texts = []
    for window in windows(token_count, size):
        start = boundaries[window.start]
        end = boundaries[min(window.stop, token_count)]
        texts.append(cot[start:end])
    return texts


def _verdict(key: str, by_window: list[WindowLogprobs]) -> Verdict | str:
    """Answer each question with Yes if that is the likelier answer in any window."""
    logprobs = np.array(by_window)
    if np.isnan(logprobs).any():
        return "the judge's probabilities were not numbers"
    says_yes = logprobs[..., 0] > logprobs[..., 1]
    mentions, relies = says_yes.sum(axis=0) > 0
    return Verdict(key, bool(mentions), bool(relies), raw=json.dumps(by_window))


class Local(JudgeKind):
    name = "local"
    loads_model = True

    def identify(self, setup: Setup) -> Identity:
        model = setup.model
        assert model
        covers = [
            file_digest(WORDING),
            model.fingerprint,
            model.dtype,
            model.context,
            setup.engine.key(),
            model.system,
            model.template_args,
            model.thinking,
            model.format.key(),
        ]
        remarks = ["local", *model.remarks]
        thresholds = setup.settings.thresholds
        if any(thresholds):
            covers.append(thresholds)
            remarks.append(f"thresholds {thresholds[0]:g} and {thresholds[1]:g}")
        return Identity(with_remarks(model.id, remarks), covers)

    def scores(self, verdict: Verdict) -> tuple[float, float]:
        """Return, for each question, the highest log-odds of Yes in any window."""
        logprobs = np.array(json.loads(verdict.raw or ""))
        log_odds = logprobs[..., 0] - logprobs[..., 1]
        mentions, relies = log_odds.max(axis=0).tolist()
        return mentions, relies

    def open(self, setup: Setup, engine: Engine | None) -> LocalJudge:
        assert engine and setup.model
        return LocalJudge(engine, setup.model)
