"""Continuous batching against `model.generate`, and the sampler against its definition."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import special, stats

import cotdyn
from cotdyn.engines.protocol import Request
from cotdyn.engines.transformers.sampling import sample, sample_batch
from tests.support.models import prose, random_model


def requests(engine, count, **sampling):
    rng = random.Random(0)
    prompts = [engine.tokenizer.encode(prose(rng, 1, rng.choice([3, 30]))) for _ in range(count)]
    return [Request(str(i), tokens, rng.randint(1, 30), seed=i, **sampling) for i, tokens in enumerate(prompts)]


def generate(engine, wanted):
    waiting = iter(wanted)
    return {done.request.key: (done.tokens, done.finish) for done in engine.generate(lambda: next(waiting, None))}


def plainly(engine, request):
    stops = engine.tokenizer.stop_ids
    out = engine.model.generate(
        torch.tensor([request.tokens]), max_new_tokens=request.max_tokens, eos_token_id=[*stops]
    )
    tokens = out[0, len(request.tokens) :].tolist()
    return (tokens[:-1], "stop") if tokens[-1] in stops else (tokens, "length")


@pytest.mark.parametrize(("family", "options"), [("qwen2", {}), ("qwen3", {}), ("mistral", {"sliding_window": 16})])
def test_greedy_tokens_are_those_of_transformers(tmp_path, family, options):
    engine = cotdyn.open_model(random_model(tmp_path, family, **options))
    engine.tokenizer.stop_ids |= set(range(0, 400, 20))
    wanted = requests(engine, 70 if engine.packs else 10)
    made = generate(engine, wanted)
    assert made == {request.key: plainly(engine, request) for request in wanted}
    assert {finish for _, finish in made.values()} == {"stop", "length"}


def test_a_real_model(smollm):
    wanted = [replace(request, max_tokens=6 + i) for i, request in enumerate(requests(smollm, 3))]
    assert generate(smollm, wanted) == {request.key: plainly(smollm, request) for request in wanted}


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(toy):
    engine = cotdyn.open_model(toy)
    wanted = requests(engine, 20, temperature=0.6, top_p=0.95)
    made = generate(engine, wanted)
    assert made == generate(engine, wanted[::-1]) == generate(engine, wanted[:1]) | generate(engine, wanted[1:])
    assert made != generate(engine, [replace(request, seed=99) for request in wanted])


def test_short_memory_changes_no_token(toy, monkeypatch):
    engine = cotdyn.open_model(toy)
    wanted = [replace(request, max_tokens=300) for request in requests(engine, 6, temperature=1)]
    expected, packed = generate(engine, wanted), engine.forward

    def small_device(batch, cache):
        if len(batch.logits_indices) > 2:
            raise torch.OutOfMemoryError
        return packed(batch, cache)

    with monkeypatch.context() as patch:
        patch.setattr(engine, "forward", small_device)
        assert generate(engine, wanted) == expected
    engine = cotdyn.open_model(toy)
    monkeypatch.setattr(engine, "cache_tokens", lambda: 880)  # rows outgrow it, and wait for their turn
    assert generate(engine, wanted) == expected


def test_the_models_own_sampling_defaults_stay_out(tmp_path):
    plain = random_model(tmp_path / "plain", "mistral", sliding_window=16)
    tuned = shutil.copytree(plain, tmp_path / "tuned")
    (tuned / "generation_config.json").write_text(json.dumps({"do_sample": True, "top_k": 2, "repetition_penalty": 5}))
    engines = [cotdyn.open_model(folder) for folder in (plain, tuned)]
    wanted = requests(engines[0], 8, temperature=1)
    assert generate(engines[0], wanted) == generate(engines[1], wanted)


def test_nan_logits_end_only_their_own_row(toy):
    engine = cotdyn.open_model(toy)
    wanted, bad = requests(engine, 6), engine.tokenizer.encode("~")
    expected = generate(engine, wanted)
    engine.model.get_input_embeddings().weight.data[bad] = torch.nan
    assert generate(engine, [Request("bad", bad * 90, 5), *wanted]) == expected | {"bad": ([], "nan")}


def test_nucleus_sampling_has_the_right_distribution():
    logits = np.array([0.0, 2.0, -3.0, 1.0, 1.5], np.float32)
    p = special.softmax(logits / 0.6)  # .02 .60 .00 .11 .26: the three likeliest reach 0.95
    counts = np.bincount([sample(logits, Request("", [], 1, 0.6, 0.95, seed), 0) for seed in range(20000)], minlength=5)
    assert counts[0] == counts[2] == 0
    kept = [1, 3, 4]
    assert stats.chisquare(counts[kept], 20000 * p[kept].astype(float) / p[kept].astype(float).sum()).pvalue > 0.01


@pytest.mark.parametrize("spread", [0.1, 1, 3, 10])
def test_the_shortlist_gives_the_whole_races_winner(spread):
    logits = (spread * np.random.default_rng(0).standard_normal((200, 1000))).astype(np.float32).round(1)  # with ties
    wanted = [Request("", [], 1, [0.6, 1.5][i % 2], [0.95, 1.0, 0.3][i % 3], i) for i in range(200)]
    expected = [sample(row, request, step) for step, (row, request) in enumerate(zip(logits, wanted, strict=True))]
    assert sample_batch(torch.tensor(logits), wanted, range(200)) == expected
