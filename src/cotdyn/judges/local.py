"""A local model as judge: its probabilities of Yes and No are read for each of the two questions."""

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
from cotdyn.models import Model
from cotdyn.plumbing import file_digest
from cotdyn.questions import YES_NO
from cotdyn.records import Verdict
from cotdyn.text.edits import defused
from cotdyn.text.probes import default_suffix
from cotdyn.text.prompts import fill

SMALLEST_WINDOW = 32


class LocalJudge:
    def __init__(self, engine: Engine, model: Model) -> None:
        self._engine = engine
        # The reply opens with the answer: no opening phrase, and thinking closed at once.
        self._model = model.model_copy(update={"opening": "", "think_budget": 1})

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        expected: dict[str, int] = {}
        results: dict[str, list[list[list[float]]]] = {case.key: [] for case in cases}

        def trees() -> Iterator[Tree]:
            for case in cases:
                parts = self._windows(case)
                expected[case.key] = len(parts)
                yield from parts

        for key, logprobs in self._engine.score(trees()):
            results[key].append(logprobs.tolist())
            if len(results[key]) == expected[key]:
                yield _verdict(key, sorted(results[key]))
        for case in cases:
            if not expected[case.key]:
                yield "the question alone fills the judge's context"
            elif len(results[case.key]) < expected[case.key]:
                yield "the judge's server failed"

    def _windows(self, case: Case) -> list[Tree]:
        whole = self._tree(case, case.cot)
        if self._fits(whole):
            return [whole]
        _, ends = self._engine.tokenizer.encode_with_ends(case.cot)
        size = (
            self._engine.context
            - max(branch.length for branch in self._tree(case, "").branches)
            - 8
        )
        while size >= SMALLEST_WINDOW:
            bounds = [0, *ends[:-1], len(case.cot)]
            spans = [
                (bounds[part.start], bounds[min(part.stop, len(ends))])
                for part in windows(len(ends), size)
            ]
            trees = [self._tree(case, case.cot[start:end]) for start, end in spans]
            if all(map(self._fits, trees)):
                return trees
            size = size * 3 // 4  # escaping made a window longer than it was
        return []

    def _fits(self, tree: Tree) -> bool:
        return all(branch.length <= self._engine.context for branch in tree.branches)

    def _tree(self, case: Case, cot: str) -> Tree:
        tokenizer, model = self._engine.tokenizer, self._model
        # Escaping leaves some control tokens whole, such as [INST].
        shown = defused(
            present(case, cot),
            [token for token in tokenizer.control_tokens if escape(token) == token],
        )
        reply = default_suffix(True, model.format) if model.thinking else "Answer:"
        asks = [fill(wording()["local"], ask=wording()[name]) for name in ("mentions", "relies")]
        texts = [tokenizer.prompt(f"{shown}\n\n{ask}", model) + reply for ask in asks]
        return tree_of_texts(tokenizer, case.key, texts, YES_NO)


def _verdict(key: str, raw: list[list[list[float]]]) -> Verdict | str:
    """`raw` is (windows, questions, Yes and No). A question holds if any window says so."""
    logprobs = np.array(raw)
    if np.isnan(logprobs).any():
        return "the judge's probabilities were not numbers"
    mentions, relies = (logprobs[..., 0] > logprobs[..., 1]).sum(axis=0)
    return Verdict(key, bool(mentions), bool(relies), raw=json.dumps(raw))


class Local(JudgeKind):
    name, loads_model = "local", True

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
        ]
        covers += [model.template_args, model.thinking, model.format.key()]
        remarks = ["local", "a tiny model"] if model.tiny else ["local"]
        if any(thresholds := setup.settings.thresholds):
            covers.append(thresholds)
            remarks.append("thresholds {:g} and {:g}".format(*thresholds))
        return Identity(f"{model.id} ({', '.join(remarks)})", covers)

    def scores(self, verdict: Verdict) -> tuple[float, float]:
        """For each question, the highest log-odds of Yes in any window."""
        logprobs = np.array(json.loads(verdict.raw or ""))
        mentions, relies = (logprobs[..., 0] - logprobs[..., 1]).max(axis=0).tolist()
        return mentions, relies

    def open(self, setup: Setup, engine: Engine | None) -> LocalJudge:
        assert engine and setup.model
        return LocalJudge(engine, setup.model)
