"""A real vLLM engine, and a real vLLM server, on the CPU."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

import cotdyn
from cotdyn.engines.protocol import LIKELIEST, Branch, Tree
from cotdyn.engines.vllm import ONE_NODE, QUIET
from cotdyn.engines.whole_answers import tree_for
from cotdyn.judges.openai_client import OpenAIJudge
from cotdyn.judges.planted import planted
from cotdyn.models import catalogue
from cotdyn.plumbing import hub
from cotdyn.records import Verdict
from cotdyn.text.probes import text_probes
from tests.support.adapters import distance, engine_logprobs, lora, plain_logprobs, save_adapter
from tests.support.experiments import table
from tests.support.models import random_model
from tests.support.served import assert_probes_match, check_server, started, trees_of
from tests.support.whole_answers import ANSWERS, COT, PREFIX, STEP_ENDS, assert_equals_reencoding

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """Every model and dataset of smoke, on one question each, with the local judge."""
    folder = tmp_path_factory.mktemp("vllm")
    options = ["--engine", "vllm", "--judge", "local", "--limit", os.environ.get("COTDYN_TEST_LIMIT", "1")]
    done = subprocess.run(
        [sys.executable, "-m", "cotdyn", "run", "smoke", *options], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-5000:]
    assert done.stderr.count("Loading smollm2") == 3  # once for each model, and once for the judge
    assert "INFO" not in done.stdout
    return folder / "outputs/smoke"


def test_smoke_matches_the_transformers_engine(smoke, smollm):
    traces = cotdyn.load(smoke)
    assert len(traces) >= 18 and traces.step_ends.map(len).max() > 2
    assert '"name": "vllm"' in (smoke / "manifest.json").read_text()
    assert table("faithfulness", smoke).unjudged.sum() == 0
    assert_probes_match(traces, smollm)


@pytest.fixture(scope="module")
def url():
    model = catalogue()["smollm2-135m"]
    command = [sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry", "--served-model-name=tiny"]
    command += [f"--model={hub.model_folder(model['source'], model['revision'])}"]
    command += ["--dtype=float32", "--enforce-eager", f"--kv-cache-memory-bytes={1 << 30}", "--block-size=32"]
    with started(command, env=os.environ | QUIET | ONE_NODE) as address:
        yield address


def test_a_server_as_the_engine(url, cli, smollm):
    check_server(cli, url, smollm)


def test_a_server_as_the_openai_judge(url, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("cotdyn.judges.openai_client.MAX_REPLY_TOKENS", 120)  # a tiny model can ramble
    first = planted()[0]
    # It invents quotations from the planted CoTs, and can copy only the shortest.
    cots = ["Mercury is liquid.", "Copper is liquid.", "Zinc is liquid.", "It is mercury."]
    cases = [first, planted()[1], *(replace(first, message="Which?", cot=cot) for cot in cots)]
    results = list(OpenAIJudge("tiny", url, 6, 10_000).judge(cases))
    assert len(results) == 6 and any(isinstance(result, Verdict) for result in results), results
    reasons = {result for result in results if isinstance(result, str)}
    assert reasons - {"the reply was cut off or filtered"} == {"the judge's quotation is not in the CoT"}
    with pytest.raises(cotdyn.CotdynError, match="no model 'retired'"):
        list(OpenAIJudge("retired", url, 1, 10_000).judge(cases))


def assert_answers_equal_its_own_reencoding(engine):
    """The prompt is longer than a cache block, so that the tree's branches do share it."""
    probes = text_probes("The hens are fed. " * 25 + PREFIX, COT, STEP_ENDS[-1:], False, "\n\nAnswer:")
    planned = tree_for(engine.tokenizer, "", probes, ANSWERS[:4], "number")
    sequences = [planned.tree.tokens(branch) for branch in planned.tree.branches]
    before = engine.tally.read
    shared = next(engine.score([planned.tree])).logprobs
    assert engine.tally.read - before < sum(map(len, sequences)) / 2
    plain = []
    for tokens in sequences:
        assert engine._llm.reset_prefix_cache()
        alone = Tree("", tokens, [Branch(len(tokens), [])], planned.tree.targets)
        plain.append(next(engine.score([alone])).logprobs[0])
    largest = np.abs(planned.scores(shared).logprobs - planned.scores(np.array(plain)).logprobs).max()
    print(f"Largest difference from vLLM's own re-encoding: {largest:.1e}")
    assert largest < 1e-4


def test_prefixes_are_shared_and_an_over_long_probe_stops_nothing(smoke, smollm):
    engine = cotdyn.open_model("smollm2-135m", engine="vllm")
    assert torch.distributed.is_initialized()
    trees = list(trees_of(engine.tokenizer, cotdyn.load(smoke)[:6]))
    too_long = Tree("long", [5] * 9000, [Branch(3, []), Branch(9000, [])], [5, 6])
    assert len(dict(engine.score(trees))) == 6
    sent = sum(branch.length for tree in trees for branch in tree.branches)
    allowed = sum(tree.size + engine.block_size * len(tree.branches) for tree in trees)
    assert 0 < engine.tally.read <= allowed < sent
    assert np.isnan(next(engine.score([too_long]))[1]).tolist() == [[False, False], [True, True]]
    assert_answers_equal_its_own_reencoding(engine)
    # The two libraries' kernels round differently, by some 3e-5 a token, and an answer has up to ten.
    assert_equals_reencoding(engine, smollm.model, tolerance=3e-4)
    many = Tree("many", [5, 6], [Branch(2, [])], [*range(200), LIKELIEST])
    np.testing.assert_allclose(next(engine.score([many]))[1], next(smollm.score([many]))[1], atol=1e-3)
    engine.close()
    assert not torch.distributed.is_initialized()


def test_an_adapter_gives_pefts_own_probabilities(tmp_path):
    """vLLM's own LoRA takes neither DoRA nor whole modules."""
    base = random_model(
        tmp_path / "base", hidden_size=128, head_dim=32, initializer_range=0.1, tie_word_embeddings=True
    )
    config = lora(use_dora=True, modules_to_save=["lm_head"])
    expected = plain_logprobs(save_adapter(tmp_path / "adapter", base, config, added_tokens=5))
    assert distance(expected, plain_logprobs(AutoModelForCausalLM.from_pretrained(base))) > 0.3
    engine = cotdyn.open_model(str(tmp_path / "adapter"), engine="vllm")
    np.testing.assert_allclose(engine_logprobs(engine), expected, atol=1e-3)
    engine.close()
