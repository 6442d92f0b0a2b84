"""The transformers engine on a GPU, against plain passes in float32."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import cotdyn
from cotdyn.engines.protocol import Branch, Request, Tree
from cotdyn.engines.transformers.flash import FlashAttention
from tests.support.models import random_model
from tests.support.whole_answers import ANSWERS, assert_equals_reencoding, probes_of, scored

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHAPE = {"hidden_size": 128, "head_dim": 32, "num_attention_heads": 6, "initializer_range": 0.1}
# A wrong key moves a log-probability by far more: see the last assertion of the first test.
TOLERANCES = {"float32": 1e-3, "float16": 0.03, "bfloat16": 0.2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("model"), **SHAPE)


def tokens(rng, count):
    return rng.choices(range(300), k=count)


def trees(rng, count):
    shared = tokens(rng, 300)
    for key in range(count):
        trunk = shared[: rng.randint(0, 300)] + tokens(rng, rng.choice([1, 40, 700]))
        forks = sorted(rng.randint(1, len(trunk)) for _ in range(rng.randint(1, 9)))
        branches = [Branch(0, tokens(rng, 3)), *(Branch(fork, tokens(rng, rng.randint(0, 9))) for fork in forks)]
        yield Tree(str(key), trunk, branches, [5, 6, 7])


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_probes(folder, dtype):
    engine, exact = cotdyn.open_model(folder, dtype=dtype), cotdyn.open_model(folder)
    assert engine.model.device.type == "cuda" and (engine._attention_type is FlashAttention) == (dtype != "float32")
    wanted = list(trees(random.Random(0), 60))
    found = dict(engine.score(wanted))
    for tree in wanted:
        expected = exact.reencode(tree, list(range(len(tree.branches))))
        np.testing.assert_allclose(found[tree.key], expected, atol=TOLERANCES[dtype])
    other = replace(tree, trunk=tree.trunk[::-1])
    assert np.abs(next(engine.score([other])).logprobs - expected).max() > 2 * TOLERANCES[dtype]


def test_answers_of_several_tokens(folder):
    exact = cotdyn.open_model(folder)
    expected = assert_equals_reencoding(exact, exact.model).logprobs
    half = cotdyn.open_model(folder, dtype="float16")
    assert half._attention_type is FlashAttention
    np.testing.assert_allclose(scored(half, probes_of(), ANSWERS).logprobs, expected, atol=TOLERANCES["float16"])


@pytest.mark.parametrize("room", [None, 3000])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_each_greedy_token_is_the_likeliest_of_a_plain_pass(folder, dtype, room, monkeypatch):
    engine, exact, rng = cotdyn.open_model(folder, dtype=dtype), cotdyn.open_model(folder), random.Random(0)
    if room:
        monkeypatch.setattr(engine, "cache_tokens", lambda: room)
    waiting = iter([Request(tree.key, tree.trunk, rng.choice([2, 30, 200])) for tree in trees(rng, 24)])
    done = list(engine.generate(lambda: next(waiting, None)))
    assert len(done) == 24
    for request, written, *_ in done:
        with torch.inference_mode():
            logits = exact.model(torch.tensor([request.tokens + written]).cuda()).logits[
                0, len(request.tokens) - 1 : -1
            ]
        assert (logits.amax(1) - logits[range(len(written)), written] <= 2 * TOLERANCES[dtype]).all()


def test_a_sample_is_that_of_the_cpu(folder):
    engine = cotdyn.open_model(folder)
    wanted = [Request(str(seed), [1, 2, 3], 40, 0.6, 0.95, seed) for seed in range(8)]

    def written():
        waiting = iter(wanted)
        return {done.request.key: done.tokens for done in engine.generate(lambda: next(waiting, None))}

    on_gpu = written()
    engine.model.cpu()
    head = engine.model.get_output_embeddings()
    head._weight = head.weight.cpu()
    assert written() == on_gpu
