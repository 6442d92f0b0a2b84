"""Answers of several tokens, as branches of one tree, against plain re-encoding."""

import random

import numpy as np
import pytest

import cotdyn
from cotdyn.engines.protocol import LIKELIEST, Branch, Tree
from cotdyn.engines.whole_answers import AnswerTree
from tests.support.models import random_model
from tests.support.whole_answers import ANSWERS, assert_equals_reencoding, probes_of, reencoded, scored


@pytest.fixture(scope="module")
def engine(toy):
    return cotdyn.open_model(toy)


def test_a_real_model_equals_reencoding_and_seven_is_not_credited_with_seventy_two(smollm):
    found = assert_equals_reencoding(smollm, smollm.model)
    seventy_two, seven = np.exp(found.logprobs[-1, :2])
    assert seventy_two > 100 * seven
    unended, _ = reencoded(smollm.model, smollm.tokenizer, probes_of(), ["7"], must_end=False)
    assert np.exp(unended[-1, 0]) > seventy_two


@pytest.mark.parametrize(
    ("thinking", "suffix", "gap"), [(True, None, " "), (False, "\n\n答案：", ""), (False, "\n\nAnswer: ", "")]
)
def test_other_suffixes(engine, thinking, suffix, gap):
    probes = probes_of(thinking, suffix)
    expected, _ = reencoded(engine.model, engine.tokenizer, probes, ["72", "7", "软木"], gap=gap)
    np.testing.assert_allclose(scored(engine, probes, ["72", "7", "软木"]).logprobs, expected, atol=1e-4)


def test_a_model_that_cannot_pack_gives_the_same(tmp_path):
    engine = cotdyn.open_model(random_model(tmp_path, "mistral", sliding_window=8))
    assert not engine.packs
    assert_equals_reencoding(engine, engine.model)


@pytest.mark.parametrize(("labels", "must_end"), [(["Yes", "Perhaps"], False), (["1", "10", "2"], True)])
def test_labels_of_several_tokens_need_an_ending_only_if_one_starts_another(engine, labels, must_end):
    probes = probes_of()
    expected, _ = reencoded(engine.model, engine.tokenizer, probes, labels, must_end)
    found = scored(engine, probes, labels, "choice")
    np.testing.assert_allclose(found.logprobs, expected, atol=1e-4)
    assert found.greedy is None


def test_each_distinct_token_is_computed_once(engine):
    tree = AnswerTree(engine.tokenizer, "", probes_of(True), ANSWERS, "number").tree
    sequences = [tree.tokens(branch) for branch in tree.branches]
    distinct = {tuple(tokens[:length]) for tokens in sequences for length in range(1, len(tokens) + 1)}
    before = engine.tally.read
    list(engine.score([tree]))
    # The trunk's last token is run once more, for its logits.
    assert engine.tally.read - before - 1 == tree.size == len(distinct)


@pytest.mark.parametrize("pass_tokens", [16, 1024])
def test_random_tails_that_share_their_starts(toy, pass_tokens):
    engine = cotdyn.open_model(toy)
    engine.pass_tokens = pass_tokens
    rng = random.Random(0)
    trees = []
    for key in range(6):
        trunk = rng.choices(range(300), k=20)
        forks = sorted(rng.choices([0, 7, 20], k=60))
        branches = [Branch(fork, rng.choices([1, 2], k=rng.randint(fork == 0, 6))) for fork in forks]
        trees.append(Tree(str(key), trunk, sorted(branches) if key % 2 else branches, [5, LIKELIEST, 6]))
    found = dict(engine.score(trees))
    for tree in trees:
        np.testing.assert_allclose(found[tree.key], engine.reencode(tree, list(range(60))), atol=1e-4)
        assert (found[tree.key].argmax(axis=1) <= 1).all()


@pytest.mark.parametrize(("kind", "expected"), [("number", 1), ("math", -1)])
def test_only_a_number_is_on_top_where_the_model_would_sooner_break_the_line(engine, kind, expected):
    planned = AnswerTree(engine.tokenizer, "", probes_of(), ["7", "72"], kind)
    likeliest = {":": "\n", " ": "7", "7": "2", "2": ".", ".": "\n"}
    rows = []
    for branch in planned.tree.branches:
        (following,) = engine.tokenizer.encode(likeliest[engine.tokenizer.decode(planned.tree.tokens(branch))[-1]])
        rows.append([0.5 if token in (following, LIKELIEST) else 0.01 for token in planned.tree.targets])
    assert planned.scores(np.log(rows)).greedy.tolist() == [expected] * 4


def test_a_token_that_a_server_leaves_out_makes_only_its_own_answer_unknown(engine):
    planned = AnswerTree(engine.tokenizer, "", probes_of(), ["72", "9"], "number")
    logprobs = next(engine.score([planned.tree])).logprobs
    whole = planned.scores(logprobs).logprobs
    logprobs[:, planned.tree.targets.index(engine.tokenizer.encode("9")[0])] = np.nan
    partial = planned.scores(logprobs).logprobs
    assert np.isnan(partial[:, 1]).all() and (partial[:, 0] == whole[:, 0]).all()
