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
from cotdyn.engines.protocol import Branch, Request, Scored, Tally, Tree
from cotdyn.engines.transformers.guessing import Guesser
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


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([1, 2, 3], []),
        ([1, 2, 3, 4, 5, 2, 3], []),
        ([1, 2, 3, 4, 5, 6, 1, 2, 3], [4, 5, 6, 1]),
        ([1, 2, 3, 4, 1, 2, 3, 5, 1, 2, 3], [5, 1, 2, 3]),
        ([7, 8, 7, 8, 7], [8, 7, 8, 7]),
    ],
)
def test_a_guess_is_what_followed_the_last_three_tokens_most_recently(tokens, expected):
    assert Guesser(tokens).guess(4) == expected


@pytest.mark.parametrize("temperature", [0, 0.3])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_guessing_saves_passes_and_changes_no_token_or_probe(tmp_path, temperature, count):
    engine = cotdyn.open_model(random_model(tmp_path, initializer_range=0.08, tie_word_embeddings=True))
    engine.model.model.norm.weight.data *= 8  # Its sharp and simple choices often go round in circles.
    wanted = requests(engine, count, temperature=temperature)
    wanted = [replace(request, max_tokens=150 + 21 * i) for i, request in enumerate(wanted)]
    passes = []
    engine.model.register_forward_hook(lambda *_: passes.append(engine.cheap_rows))

    def write_and_probe(cheap_rows):
        engine.cheap_rows = cheap_rows
        engine.tally = Tally()
        waiting, made, probed = list(wanted), {}, {}
        for result in engine.generate(lambda: waiting.pop() if waiting else None):
            if isinstance(result, Scored):
                probed[result.key] = result.logprobs
                continue
            made[result.request.key] = (result.tokens, result.finish)
            trunk = result.request.tokens + result.tokens + [5, 6, 7]
            waiting.append(Tree(result.request.key, trunk, [Branch(len(trunk), [8])], [1, 2]))
        return made, np.array([probed[key] for key in sorted(probed)]), engine.tally

    made, probed, tally = write_and_probe(4)
    plain_made, plain_probed, plain_tally = write_and_probe(0)
    assert made == plain_made
    np.testing.assert_allclose(probed, plain_probed, atol=1e-3)
    assert tally == plain_tally
    assert passes.count(4) < passes.count(0)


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
