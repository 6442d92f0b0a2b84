"""Run requests and trees through the transformers engine, and check them against plain passes."""

import numpy as np
import torch

from cotdyn.engines.protocol import Completion

TARGETS = [5, 6, 7]


def run(engine, requests, follow=lambda done: None):
    """Each completion, and each tree with its result."""
    waiting, written, trees, scored = list(requests), {}, {}, {}
    for result in engine.generate(lambda: waiting.pop(0) if waiting else None):
        if not isinstance(result, Completion):
            scored[result.key] = trees[result.key], result.logprobs
            continue
        written[result.request.key] = result
        if tree := follow(result):
            waiting.insert(0, trees.setdefault(tree.key, tree))
    return written, scored


def assert_exact(engine, scored):
    for tree, logprobs in scored.values():
        np.testing.assert_allclose(logprobs, engine.reencode(tree, list(range(len(tree.branches)))), atol=1e-4)


def assert_greedy(engine, written):
    for request, tokens, *_ in written.values():
        with torch.inference_mode():
            logits = engine.model(torch.tensor([request.tokens + tokens])).logits[0, len(request.tokens) - 1 : -1]
        assert (logits.amax(dim=1) - logits[range(len(tokens)), tokens] < 1e-4).all()
