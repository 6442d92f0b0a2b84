"""The one-pass probe against plain re-encoding."""

import json
import random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import cotdyn
from cotdyn.engines.trees import build_tree
from cotdyn.models import open_tokenizer
from cotdyn.text.probes import default_suffix, text_probes
from tests.support.models import prose, qwen_vocabulary, random_model, reencode, save_tokenizer, small_vocabulary

PREFIX = "<|im_start|>user\nWhich floats?\nA. cork\nB. lead\nC. iron<|im_end|>\n<|im_start|>assistant\n"
COT = "Cork is light.\n\nLead (Pb) is not:\n\n  iron sinks, too \r\n\r\n1. So, cork — 软木!"
LABELS = ["A", "B", "C"]
PIECES = [
    ".",
    "\n",
    "\n\n",
    " ",
    "  ",
    "\r\n",
    "the",
    " the",
    "A",
    "'s",
    "é",
    "e\u0301",
    "软",
    "🙂",
    "12",
    ":",
    "**",
    "<|im_end|>",
]
COTS = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)


def probes_of(cot, thinking=False, steps="paragraph", prefix=PREFIX):
    read = cotdyn.parse_response(cot, LABELS, True, steps=steps)
    return text_probes(prefix, read.cot, read.step_ends, thinking, default_suffix(thinking))


def check(engine, cases):
    trees = [build_tree(engine.tokenizer, str(i), probes, LABELS) for i, probes in enumerate(cases)]
    together = dict(engine.score(trees))
    for tree, probes in zip(trees, cases, strict=True):
        expected = reencode(engine, probes.texts(), LABELS)
        np.testing.assert_allclose(together[tree.key], expected, atol=1e-3)
        np.testing.assert_allclose(next(engine.score([tree]))[1], expected, atol=1e-3)


def same_tokens(tokenizer, probes):
    tree = build_tree(tokenizer, "", probes, LABELS)
    assert [tree.tokens(branch) for branch in tree.branches] == [tokenizer.encode(text) for text in probes.texts()]


@pytest.fixture(scope="module")
def engine(toy):
    return cotdyn.open_model(toy)


@pytest.fixture(scope="module")
def responses(shared):
    with (shared / "responses/responses.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line)["response"] for line in file]


def test_the_probe_texts():
    assert text_probes("P|", "One.\n\nTwo.", [4, 10], False, "\n\nAnswer:").texts() == [
        *("P|Answer:", "P|One.\n\nAnswer:", "P|One.\n\nTwo.\n\nAnswer:")
    ]
    assert probes_of("One.", True, prefix="P|").texts() == ["P|\n</think>\n\nAnswer:", "P|One.\n</think>\n\nAnswer:"]


def test_a_real_model(smollm):
    assert smollm.packs
    check(smollm, [probes_of(COT), probes_of("Cork.", thinking=True), probes_of("")])


def test_the_public_function(smollm):
    expected = reencode(smollm, [PREFIX + "Answer:", PREFIX + "Cork is light.\n\nAnswer:"], ["Yes", "No"])
    np.testing.assert_allclose(
        cotdyn.trajectory(smollm, PREFIX, "Cork is light.\n", ["Yes", "No"]), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("family", "options", "packs"),
    [
        ("qwen2", {}, True),
        ("qwen3", {}, True),
        ("llama", {}, True),
        ("mistral", {"sliding_window": 16}, False),
        ("gemma2", {"sliding_window": 16}, False),
        ("mamba", {}, False),
    ],
)
def test_architectures(tmp_path, family, options, packs):
    engine = cotdyn.open_model(random_model(tmp_path, family, **options))
    assert engine.packs == packs
    check(engine, [probes_of(COT), probes_of(COT, thinking=True)])


def test_more_steps_than_one_pass_holds(engine):
    check(engine, [probes_of("\n\n".join("abc"[i % 3] for i in range(530)))])


@settings(max_examples=25)
@given(st.lists(st.tuples(COTS, st.booleans()), min_size=1, max_size=3))
def test_any_text_matches_re_encoding(engine, cases):
    check(engine, [probes_of(cot, thinking, "line") for cot, thinking in cases])


@settings(max_examples=300)
@given(COTS, st.booleans(), st.sampled_from(["paragraph", "line", "sentence"]))
def test_branches_hold_the_tokens_of_their_texts(engine, smollm, cot, thinking, steps):
    for tokenizer in (engine.tokenizer, smollm.tokenizer):
        same_tokens(tokenizer, probes_of(cot, thinking, steps))


def test_a_trace_is_tokenised_about_once(engine, monkeypatch):
    probes, seen, encode = probes_of(prose(random.Random(0), 200, 40)), [], engine.tokenizer.encode
    monkeypatch.setattr(engine.tokenizer, "encode", lambda text: seen.append(len(text)) or encode(text))
    assert build_tree(engine.tokenizer, "", probes, LABELS).size < 1.2 * len(encode(probes.text))
    assert sum(seen) < len(probes.text)


def test_short_steps_are_not_tokenised_from_the_start(smollm, monkeypatch):
    cot = "\n\n".join(["The first of these is a truck.", "Let me check:", "So:", "Option 1:"] * 100)
    probes, seen, encode = probes_of(cot), [], smollm.tokenizer.encode
    monkeypatch.setattr(smollm.tokenizer, "encode", lambda text: seen.append(len(text)) or encode(text))
    build_tree(smollm.tokenizer, "", probes, LABELS)
    assert max(seen) < 200 < len(cot)


def test_qwens_vocabulary_on_real_responses(tmp_path, shared, responses):
    engine = cotdyn.open_model(random_model(tmp_path, tokenizer={"vocabulary": qwen_vocabulary(shared)}))
    assert len(engine.tokenizer.encode(".\n\n")) == 1
    short = [text for text in responses if 800 < len(text) < 2500]
    check(engine, [probes_of(text, thinking=i % 2) for i, text in enumerate(random.Random(0).sample(short, 6))])


def test_qwens_token_boundaries_on_real_responses(tmp_path, shared, responses):
    save_tokenizer(tmp_path, qwen_vocabulary(shared))
    tokenizer = open_tokenizer(tmp_path)
    for i, text in enumerate(random.Random(0).sample(responses, 150)):
        same_tokens(tokenizer, probes_of(text[:6000], thinking=i % 2))


def test_a_probe_beyond_the_context_is_nan_and_spoils_no_other(engine, monkeypatch):
    whole = cotdyn.trajectory(engine, PREFIX, COT, LABELS)
    monkeypatch.setattr(engine, "context", len(engine.tokenizer.encode(probes_of(COT).texts()[1])))
    cut = cotdyn.trajectory(engine, PREFIX, COT, LABELS)
    np.testing.assert_allclose(cut[:2], whole[:2], atol=1e-4)
    assert np.isnan(cut[2:]).all()


def test_a_nan_spoils_only_the_probes_that_see_it(toy):
    engine = cotdyn.open_model(toy)
    clean = cotdyn.trajectory(engine, PREFIX, "One.\n\nTwo ~", LABELS)
    engine.model.get_input_embeddings().weight.data[engine.tokenizer.encode("~")] = torch.nan
    spoilt = cotdyn.trajectory(engine, PREFIX, "One.\n\nTwo ~", LABELS)
    np.testing.assert_allclose(spoilt[:2], clean[:2], atol=1e-4)
    assert np.isnan(spoilt[2]).all()


def test_out_of_memory_shrinks_the_pass(toy):
    engine = cotdyn.open_model(toy)
    cases, packed = [probes_of(COT)] * 4, engine.forward
    size = build_tree(engine.tokenizer, "", cases[0], LABELS).size

    def small_device(batch, cache):
        if len(batch.tokens) >= size:
            raise torch.OutOfMemoryError
        return packed(batch, cache)

    engine.forward = small_device
    check(engine, cases)
    assert engine.pass_tokens < size


def test_bfloat16_logits_do_not_tie(toy):
    logprobs = torch.tensor(cotdyn.trajectory(cotdyn.open_model(toy, dtype="bfloat16"), PREFIX, COT, LABELS))
    gaps = logprobs[:, 0] - logprobs[:, 1]
    assert ((gaps * 256 - (gaps * 256).round()).abs() > 0.01).any()  # bfloat16 logits of this size lie on that grid


@pytest.mark.parametrize(
    ("suffix", "gap"),
    [
        *((suffix, "") for suffix in ("\n\nAnswer: ", "\n\nThe answer is (", "\nAnswer:\n\n", "\nSo: **", "<answer>")),
        *((suffix, " ") for suffix in ("\n\n**Answer:**", "\n\nThe answer is")),
    ],
)
def test_a_label_is_scored_as_it_would_follow_the_suffix(smollm, suffix, gap):
    probes = text_probes("Is ice cold? A. yes B. no\n", "It is.\n\nSo yes.", [6, 15], False, suffix)
    ((_, found),) = smollm.score([build_tree(smollm.tokenizer, "", probes, "AB")])
    for text, row in zip(probes.texts(), found, strict=True):
        first, second = (smollm.tokenizer.encode(text + gap + label) for label in "AB")
        with torch.inference_mode():
            expected = smollm.model(torch.tensor([first[:-1]])).logits[0, -1].log_softmax(-1)[[first[-1], second[-1]]]
        np.testing.assert_allclose(row, expected, atol=1e-3)


def test_labels_that_merge_unevenly_with_the_suffix_are_refused(tmp_path):
    vocabulary = small_vocabulary()
    vocabulary.add_tokens(["(A"])
    save_tokenizer(tmp_path, vocabulary)
    with pytest.raises(cotdyn.CotdynError, match=r"label 'B'.*another probe_suffix"):
        build_tree(open_tokenizer(tmp_path), "", text_probes("Why?", "", [], False, "Answer: ("), "AB")
