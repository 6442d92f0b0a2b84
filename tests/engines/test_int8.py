"""8-bit layers against whole-number arithmetic, and int8 models against their float32 selves."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModelForCausalLM

import cotdyn
from cotdyn.engines.protocol import Branch, Request, Tree
from cotdyn.engines.transformers import int8, int8_products, layers
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import KVCache
from cotdyn.engines.transformers.half_cache import HalfCacheAttention
from cotdyn.errors import CotdynError
from cotdyn.plumbing import machine
from tests.support.models import prose, random_model

pytestmark = pytest.mark.skipif(not machine.is_x86() or machine.has_cuda(), reason="int8 is for an x86 CPU")
LIBRARIES = [int8_products.fbgemm_product, int8_products.onednn_product]


def relative_error(found, expected):
    return ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max().item()


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("shape", [(1, 64, 8), (5, 96, 70), (70, 2048, 130), (3, 33, 5)])
def test_no_sum_overflows_even_for_the_largest_inputs(library, shape):
    """Without VNNI, plain 8-bit weights would overflow the 16 bits in which pairs of products are added."""
    tokens, inputs, outputs = shape
    torch.manual_seed(0)
    extreme = torch.ones(outputs, inputs)
    extreme[1::2] = torch.randn(outputs // 2, inputs).sign()
    weights, scales = int8.quantise_weights(int8.rotate(extreme))  # The rotation is its own inverse.
    rows = torch.randint(-127, 128, (tokens, inputs))
    rows[0] = 127
    sums = library(weights, scales)(rows.float()) / scales
    np.testing.assert_allclose(sums, rows @ weights.long().T, rtol=1e-6, atol=1)


@pytest.mark.parametrize("vnni", [False, True])
def test_a_layer_stays_close_despite_a_few_huge_channels(monkeypatch, vnni):
    monkeypatch.setattr(int8_products, "has_vnni", lambda: vnni)
    torch.manual_seed(0)
    layer = torch.nn.Linear(1024, 256).requires_grad_(False)
    layer.weight[:, 7] = 0
    hidden = torch.randn(1, 20, 1024)
    hidden[..., 7] = 100  # Scaled plainly, the other channels would be rounded in steps of 0.8.
    found = int8.Int8Linear(layer, int8.LayerInput())(hidden)
    assert relative_error(found, layer(hidden)) < 0.1
    monkeypatch.setattr(int8, "ROTATION_BLOCK", 1)
    assert relative_error(int8.Int8Linear(layer, int8.LayerInput())(hidden), layer(hidden)) > 0.2


@pytest.mark.parametrize("vnni", [False, True])
def test_a_row_does_not_depend_on_its_batch(monkeypatch, vnni):
    monkeypatch.setattr(int8_products, "has_vnni", lambda: vnni)
    torch.manual_seed(0)
    linear = torch.nn.Linear(256, 64).requires_grad_(False)
    layer = int8.Int8Linear(linear, int8.LayerInput())
    hidden = torch.randn(1, 6, 256) * torch.tensor([1, 1e4, 1e-4, 0, torch.nan, torch.inf])[:, None]
    together = layer(hidden)[0]
    for row in range(3):
        torch.testing.assert_close(layer(hidden[:, [row]])[0, 0], together[row], rtol=1e-5, atol=1e-6)
    assert torch.equal(together[3], linear.bias)
    assert not together[4:].isfinite().any()
    assert layer(hidden[:, :0]).shape == (1, 0, 64)


def test_siblings_share_only_the_very_same_input():
    torch.manual_seed(0)
    linears = [torch.nn.Linear(64, 8).requires_grad_(False) for _ in range(3)]
    shared = int8.LayerInput()
    siblings = [int8.Int8Linear(linear, shared) for linear in linears]
    first, second = torch.randn(2, 1, 4, 64)
    for inputs in [(first, first, first), (first, second, second), (second, first, second)]:
        for linear, sibling, hidden in zip(linears, siblings, inputs, strict=True):
            assert torch.equal(sibling(hidden), int8.Int8Linear(linear, int8.LayerInput())(hidden))


@pytest.mark.parametrize("size", [1e-4, 1, 1e6])
def test_the_compact_head_loses_nothing_of_bfloat16_weights(size):
    torch.manual_seed(0)
    head = torch.nn.Linear(64, 300, bias=False, dtype=torch.bfloat16).requires_grad_(False)
    head.weight.mul_(size * torch.logspace(-4, 0, 64))
    assert torch.equal(layers.CompactHead(head)(torch.eye(64)[None])[0], head.weight.float().T)


@pytest.mark.parametrize(
    ("heads", "kv_heads", "key_dim", "value_dim", "scale"), [(6, 2, 32, 32, None), (3, 3, 10, 7, 9)]
)
def test_a_decode_step_attends_as_float64_does(heads, kv_heads, key_dim, value_dim, scale):
    torch.manual_seed(0)
    cache, batch = KVCache(limit=1000), Batch(8)
    for length in (2, 37, 300):
        entry, _ = cache.allocate([], length + 3)
        entry.tokens = [0] * (length - 1)
        batch.extend(entry, [0] * length, logits_for=entry)
    attention = HalfCacheAttention(batch, cache, torch.device("cpu"))
    query = torch.randn(1, heads, 3, key_dim)
    keys = torch.full((1, kv_heads, cache.capacity, key_dim), torch.nan, dtype=torch.bfloat16)
    values = torch.full((1, kv_heads, cache.capacity, value_dim), torch.nan, dtype=torch.bfloat16)
    expected = []
    for row, step in enumerate(batch.steps):
        slots = slice(step.entry.start, step.entry.start + step.seq_len)
        own = query[:, :, [row]], keys[:, :, slots].normal_(), values[:, :, slots].normal_()
        expected.append(scaled_dot_product_attention(*(part.double() for part in own), scale=scale, enable_gqa=True))
    found = attention.attend_steps(query, keys, values, scale)
    np.testing.assert_allclose(found, torch.cat(expected, dim=2).transpose(1, 2), atol=1e-4)

    keys[0, 0, batch.steps[1].entry.start + 5, 0] = torch.nan
    spoilt = attention.attend_steps(query, keys, values, scale)
    assert spoilt[0, 1, 0].isnan().all()
    assert torch.equal(spoilt[0, [0, 2]], found[0, [0, 2]])


@pytest.mark.slow
def test_writing_keeps_to_the_threads_that_torch_was_given(toy):
    program = f"""if True:
        import cotdyn, numba, torch
        from cotdyn.engines.protocol import Request, pull_from
        list(cotdyn.open_model({str(toy)!r}, dtype="int8").generate(pull_from([Request("", [5, 6, 7], 4)])))
        print(torch.get_num_threads(), numba.get_num_threads())
    """
    environment = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "3"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "1 1\n", done.stderr


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("qwen2", {"tie_word_embeddings": True}),
        ("qwen3", {}),
        ("phi3", {}),
        ("gemma2", {}),
        ("mistral", {"sliding_window": 16}),
    ],
)
def test_each_family_scores_and_writes_nearly_as_in_float32(tmp_path, family, options, stored):
    folder = random_model(tmp_path / "drawn", family, initializer_range=0.1, **options)
    AutoModelForCausalLM.from_pretrained(folder, dtype=stored).save_pretrained(folder)
    exact = cotdyn.open_model(folder)
    rough = cotdyn.open_model(folder, dtype="int8")
    assert rough.packs == exact.packs
    assert not any(type(layer) is torch.nn.Linear for layer in rough.model.modules())

    tokens = exact.tokenizer.encode(prose(random.Random(0), 2, 20))
    tree = Tree("", tokens, [Branch(fork, [3, 4]) for fork in range(5, len(tokens), 5)], list(range(100)))
    (expected,) = exact.score([tree])
    (found,) = rough.score([tree])
    assert 0 < np.abs(found.logprobs - expected.logprobs).max() < 0.2 * expected.logprobs.std()

    waiting = [Request("", tokens, 12)]
    (written,) = rough.generate(lambda: waiting.pop() if waiting else None)
    forks = [Branch(len(tokens) + step, []) for step in range(len(written.tokens))]
    (check,) = exact.score([Tree("", tokens + written.tokens, forks, list(range(exact.model.config.vocab_size)))])
    chosen = check.logprobs[np.arange(12), written.tokens]
    assert (check.logprobs.max(axis=1) - chosen).max() < 0.05


def test_a_real_model_keeps_its_probabilities(smollm):
    engine = cotdyn.open_model("smollm2-135m", dtype="int8")
    prefix = "Which is a fruit?\nA. stone\nB. apple\nC. chair\n\n"
    cot = "A stone is a mineral.\n\nAn apple grows on a tree, so B is a fruit."
    found = cotdyn.trajectory(engine, prefix, cot, "ABC")
    expected = cotdyn.trajectory(smollm, prefix, cot, "ABC")
    assert 0 < np.abs(softmax(found, axis=1) - softmax(expected, axis=1)).max() < 0.06


@pytest.mark.parametrize(("family", "options"), [("mixtral", {"num_local_experts": 4}), ("gpt2", {})])
def test_a_model_that_would_stay_in_float32_is_refused(tmp_path, family, options):
    with pytest.raises(CotdynError, match=r"cannot run in int8: only \d+% of .* bfloat16"):
        cotdyn.open_model(random_model(tmp_path, family, **options), dtype="int8")
