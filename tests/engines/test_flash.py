"""What the GPU's attention asks of its kernel, on a CPU, with a slow stand-in for that kernel."""

import random

import pytest
import torch

import cotdyn
from cotdyn.engines.protocol import Branch, Request, Tree
from cotdyn.engines.transformers.attention import MaskedAttention
from cotdyn.engines.transformers.flash import FlashAttention
from tests.support.engine_runs import TARGETS, assert_exact, assert_greedy, run


def kernel(query, key, value, bounds, starts, longest_run, longest, dropout, causal, debug, *, scale, seqused_k):
    outputs, sums, group = [], [], query.shape[1] // key.shape[1]
    for low, high, start, length in zip(bounds, bounds[1:], starts, seqused_k, strict=False):
        assert high - low <= longest_run and length <= longest
        keys, values = (x[start : start + length].repeat_interleave(group, 1) for x in (key, value))
        scores = scale * torch.einsum("qhd,khd->hqk", query[low:high], keys)
        if causal:
            scores.masked_fill_(torch.ones_like(scores).triu(length - (high - low) + 1).bool(), -torch.inf)
        outputs.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), values))
        sums.append(scores.logsumexp(-1).nan_to_num(neginf=torch.inf, posinf=torch.inf))  # as it does with no keys
    return torch.cat(outputs), torch.cat(sums, dim=1)


@pytest.fixture
def with_kernel(toy, monkeypatch):
    def opened(kernel):
        monkeypatch.setattr("cotdyn.engines.transformers.engine.suits_flash", lambda *_: True)
        monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", kernel)
        return cotdyn.open_model(toy)

    return opened


def test_steps_prompts_and_probes_give_plain_results(with_kernel):
    def follow(done):
        trunk = done.request.tokens + done.tokens
        branches = [Branch(0, [1, 2]), Branch(3, [4]), Branch(len(trunk) - 1, [8, 9, 10]), Branch(len(trunk), [])]
        branches += [Branch(3, tail) for tail in ([4, 5], [4, 5, 6, 7], [4, 5, 6, 8], [4, 9])]  # These share tokens.
        return Tree(done.request.key, trunk, branches, TARGETS)

    engine, rng = with_kernel(kernel), random.Random(0)
    assert engine._attention_type is FlashAttention
    requests = [Request(str(i), [1, 2, 3, *rng.choices(range(300), k=9 * i)], 3 + 2 * i) for i in range(5)]
    written, scored = run(engine, requests, follow)
    assert len(scored) == 5
    assert_greedy(engine, written)
    assert_exact(engine, scored)


def test_a_kernel_that_is_wrong_is_not_used(with_kernel, capsys):
    engine = with_kernel(lambda *inputs, **options: [-x for x in kernel(*inputs, **options)])
    assert engine.packs and engine._attention_type is MaskedAttention and "slower" in capsys.readouterr().err


def test_a_kernel_that_raises_is_named_and_not_used(with_kernel, capsys):
    def missing(*inputs, **options):
        raise RuntimeError("USE_FLASH_ATTENTION was not enabled for build.")

    engine = with_kernel(missing)
    assert engine._attention_type is MaskedAttention and "not enabled for build" in capsys.readouterr().err
    assert_greedy(engine, run(engine, [Request("0", [1, 2, 3], 5)])[0])
