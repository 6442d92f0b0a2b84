"""What the transformers engine computes only once, and the memory that it keeps it in."""

import random
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import cotdyn
from cotdyn.engines.protocol import Branch, Request, Tree
from cotdyn.plumbing import machine
from tests.support.engine_runs import TARGETS, assert_exact, assert_greedy, run


@pytest.fixture
def engine(toy):
    return cotdyn.open_model(toy)


def passed_tokens(engine):
    """A list that is given the size of each pass."""
    sizes = []
    engine.model.get_input_embeddings().register_forward_hook(lambda layer, ids, out: sizes.append(ids[0].numel()))
    return sizes


def test_a_prefix_is_computed_once_for_all_conditions_and_samples(engine):
    rng, sizes = random.Random(0), passed_tokens(engine)
    engine.tokenizer.stop_ids.clear()
    questions = [[1, 2, 3, 10 + i, *rng.choices(range(300), k=100)] for i in range(12)]
    prompts = [question + ending for question in questions for ending in ([4, 5], [6, 7, 8]) for _ in range(4)]
    written, _ = run(engine, [Request(str(i), prompt, 3) for i, prompt in enumerate(prompts)])
    assert len(written) == 96 > engine.max_rows
    # The opening; each question and its endings; then a repeated prompt's last token, and two new tokens of each.
    assert sum(sizes) == 3 + 12 * (101 + 5) + 72 + 2 * 96
    assert (engine.tally.read, engine.tally.written) == (sum(sizes) - 2 * 96, 3 * 96)
    assert_greedy(engine, written)


@pytest.mark.parametrize(("changed", "again"), [(None, 1), (25, 15), (0, 40)])
def test_a_warm_probe_computes_only_from_where_the_text_leaves_the_ids(engine, changed, again):
    def follow(done):
        text = [token ^ (i == changed) for i, token in enumerate(done.tokens)]
        sizes.clear()
        return Tree("", done.request.tokens + text, [Branch(fork, [8, 9]) for fork in (50, 70, 90)], TARGETS)

    engine.tokenizer.stop_ids.clear()
    sizes = passed_tokens(engine)
    _, scored = run(engine, [Request("", list(range(50)), 40)], follow)
    assert sum(sizes) == again + 3 * 2  # the last token that is written has never been read
    assert_exact(engine, scored)


@settings(max_examples=12)
@example(103, 700, 100)  # a probe inherits more room than it needs
@given(st.integers(0, 10**6), st.sampled_from([1, 700, 1500, 10**6]), st.sampled_from([16, 100, 1024]))
def test_any_mix_of_work_in_any_room_gives_plain_results(toy, seed, room, pass_tokens):
    rng, engine = random.Random(seed), cotdyn.open_model(toy)
    engine.cache_tokens, engine.pass_tokens, engine.max_rows = lambda: room, pass_tokens, rng.choice([3, 64])
    shared, forward = rng.choices(range(300), k=120), engine.forward
    prompts = [shared[: rng.randint(1, 120)] + rng.choices(range(300), k=rng.choice([0, 1, 30])) for _ in range(7)]

    def follow(done):
        trunk = done.request.tokens + done.tokens
        trunk[rng.randrange(len(trunk)) :] = rng.choices(range(300), k=rng.choice([1, 5, 200]))
        forks = sorted(rng.choices(range(1, len(trunk) + 1), k=4))
        return Tree(done.request.key, trunk, [Branch(fork, shared[: rng.randint(0, 3)]) for fork in forks], TARGETS)

    def checked(batch, cache):
        entries = {chunk.entry for chunk in batch.chunks}
        spans = sorted((entry.start, entry.start + len(entry.tokens)) for entry in entries)
        assert all(end <= start for (_, end), (start, _) in pairwise(spans)) and spans[-1][1] <= cache.capacity
        assert cache.capacity <= max(room, 500)  # one sequence may be longer than the room
        return forward(batch, cache)

    engine.forward = checked
    requests = [Request(str(i), prompt, rng.choice([1, 2, 20, 150])) for i, prompt in enumerate(prompts)]
    written, scored = run(engine, requests, follow)
    assert len(written) == len(scored) == 7
    assert_greedy(engine, written)
    assert_exact(engine, scored)


def test_the_room_is_a_share_of_the_spare_memory(engine, monkeypatch):
    monkeypatch.setattr(machine, "spare_bytes", lambda: 1.4 * 2**20)
    assert engine.cache_tokens() == 2**20 // (2 * 2 * 2 * 8 * 4)  # keys and values, layers, heads, dimensions, bytes
