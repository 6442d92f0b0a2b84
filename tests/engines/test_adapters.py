"""Adapters, and a Trainer's checkpoints, as models. The oracle is peft's own unmerged forward pass."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from peft import IA3Config, PromptTuningConfig
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

import cotdyn
from cotdyn.engines.merging import rounded_at_random, save_merged
from cotdyn.errors import CotdynError
from cotdyn.models import Model, model_entry, open_tokenizer, resolve
from cotdyn.models.inspection import folder_digest
from tests.support.adapters import distance, engine_logprobs, lora, plain_logprobs, rename_base, save_adapter
from tests.support.experiments import write_questions
from tests.support.models import random_model, save_tokenizer
from tests.support.server import completion, error


def entry(source, **settings):
    return Model(**model_entry({"source": str(source), **settings}, Path()))


def unremembered(key, work_out):
    return work_out()


def resolved(source, **settings):
    return resolve(entry(source, **settings), unremembered, "cpu")


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("models") / "tied", tie_word_embeddings=True)


@pytest.fixture
def adapter(tmp_path, toy):
    save_adapter(tmp_path / "adapter", toy)
    return tmp_path / "adapter"


@pytest.fixture
def checkpoint(tmp_path, toy):
    """As a Trainer leaves it: no tokenizer, and an optimizer's state that is larger than the weights."""
    folder = shutil.copytree(toy, tmp_path / "checkpoint-500", ignore=shutil.ignore_patterns("tokenizer*"))
    for name in ("optimizer.bin", "pytorch_model_fsdp.bin", "optimizer.pt"):
        (folder / name).write_bytes(bytes(1_000_000))
    return folder


@pytest.mark.parametrize(
    ("config", "added_tokens"),
    [
        (lora(), 0),
        (lora(use_dora=True, use_rslora=True, bias="all", rank_pattern={"q_proj": 2}), 0),
        (IA3Config(task_type="CAUSAL_LM"), 0),
        (lora(modules_to_save=["lm_head", "norm"]), 0),
        (lora(target_modules=["embed_tokens"]), 0),  # Merged in place, this would change the head too.
        (lora(modules_to_save=["embed_tokens", "lm_head"]), 5),
        (lora(trainable_token_indices=[42, 45]), 5),
    ],
)
def test_an_adapter_gives_pefts_own_probabilities(tmp_path, tied, config, added_tokens):
    expected = plain_logprobs(save_adapter(tmp_path, tied, config, added_tokens=added_tokens))
    assert distance(expected, plain_logprobs(AutoModelForCausalLM.from_pretrained(tied))) > 0.3
    np.testing.assert_allclose(engine_logprobs(cotdyn.open_model(str(tmp_path))), expected, atol=1e-4)


@pytest.mark.parametrize("dtype", ["bfloat16", "int8"])
def test_a_lower_precision_keeps_the_adapter_repeats_and_leaves_no_copy(tmp_path, toy, dtype, monkeypatch):
    expected = plain_logprobs(save_adapter(tmp_path / "adapter", toy))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    first, second = (engine_logprobs(cotdyn.open_model(str(tmp_path / "adapter"), dtype=dtype)) for _ in range(2))
    assert distance(first, expected) < distance(plain_logprobs(AutoModelForCausalLM.from_pretrained(toy)), expected) / 8
    assert (first == second).all() and not list(tmp_path.glob("cotdyn-*"))


def test_a_change_too_small_for_16_bits_survives_the_merge(tmp_path):
    base = random_model(tmp_path / "base", hidden_size=256, intermediate_size=512)
    AutoModelForCausalLM.from_pretrained(base, dtype="bfloat16").save_pretrained(base)
    name = "model.layers.0.mlp.up_proj"
    change = save_adapter(tmp_path / "adapter", base, size=0.001).get_submodule(f"base_model.model.{name}")
    change = change.get_delta_weight("default").detach()
    save_merged(entry(tmp_path / "adapter", dtype="bfloat16"), tmp_path / "merged")
    before, after = (load_file(tmp_path / each / "model.safetensors")[f"{name}.weight"] for each in ("base", "merged"))

    def share_kept(weights):
        return ((weights.float() - before) * change).sum() / change.square().sum()

    assert after.dtype == torch.bfloat16 and share_kept(after) == pytest.approx(1, abs=0.05)
    assert share_kept((before + change).bfloat16()) < 0.6


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_rounding_at_random_leaves_exact_numbers_alone(dtype):
    exact = torch.cat([torch.randn(1000).to(dtype).float(), torch.zeros(3)])
    assert (rounded_at_random(exact, dtype) == exact).all()


def test_the_key_covers_the_adapter_and_its_base_but_not_their_places(tmp_path, toy, adapter):
    first = resolved(adapter)
    assert first.size == resolved(toy).size and first.context == 4096
    moved = resolved(shutil.copytree(adapter, tmp_path / "moved"), base_model=str(shutil.copytree(toy, tmp_path / "b")))
    assert moved.fingerprint == first.fingerprint
    other_base = resolved(adapter, base_model=str(random_model(tmp_path / "other", seed=1)))
    save_adapter(adapter, toy, size=0.2)
    assert len({model.fingerprint for model in (first, other_base, resolved(adapter), resolved(toy))}) == 4
    # A base that a folder does not need leaves its key as it always was.
    assert resolved(toy, base_model=str(tmp_path / "other")).fingerprint == folder_digest(toy, unremembered)


def test_a_checkpoint_borrows_a_tokenizer_and_its_optimizer_is_no_weight(tmp_path, toy, checkpoint):
    with pytest.raises(CotdynError, match=r"no tokenizer in .*checkpoint-500.*`base_model`"):
        resolved(checkpoint)
    save_tokenizer(tmp_path / "tokenizer")
    model = resolved(checkpoint, base_model=str(tmp_path / "tokenizer"))
    assert model.size == resolved(toy).size
    (tmp_path / "tokenizer/model.safetensors").write_text("The run's last weights, saved later.")
    assert resolved(checkpoint, base_model=str(tmp_path / "tokenizer")).fingerprint == model.fingerprint
    save_tokenizer(tmp_path / "tokenizer", template="{{ messages[0].content }}")
    assert resolved(checkpoint, base_model=str(tmp_path / "tokenizer")).fingerprint != model.fingerprint


def test_an_adapters_own_template_and_vocabulary_come_before_its_bases(toy, adapter):
    def prompt_and_stops():
        model = entry(adapter)
        tokenizer = open_tokenizer(*model.folders())
        return tokenizer.chat("Hi", model), {tokenizer.decode([token]) for token in tokenizer.stop_ids}

    of_base = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert prompt_and_stops() == (of_base, {"<|im_end|>"})
    (adapter / "chat_template.jinja").write_text("Q: {{ messages[0].content }}")
    assert prompt_and_stops() == ("Q: Hi", {"<|im_end|>"})
    (adapter / "chat_template.jinja").unlink()
    save_tokenizer(adapter, template=None, special=("<|im_start|>", "<|im_end|>"), eos="<|done|>")
    assert prompt_and_stops() == (of_base, {"<|im_end|>", "<|done|>"})


def test_an_adapter_with_no_tokenizer_is_not_told_to_change_its_base(adapter, checkpoint):
    with pytest.raises(CotdynError, match=r"no tokenizer in .*adapter or .*checkpoint-500.*save_pretrained\.$"):
        resolved(adapter, base_model=str(checkpoint))


def test_a_base_that_is_not_here_is_asked_for(cli, toy, adapter):
    rename_base(adapter, "/scratch/elsewhere/model")
    question = ["trace", "--model", adapter, "--max-new-tokens", "2", "Is it?"]
    message = " ".join(cli(*question, status=1).stderr.split())
    assert "'/scratch/elsewhere/model', which is not on this machine" in message and "--base-model" in message
    assert f"into its base, {toy}" in cli(*question, "--base-model", toy).stderr


def test_what_cannot_be_applied_is_refused(tmp_path, toy, adapter):
    def refused(folder, why):
        with pytest.raises(CotdynError, match=why):
            cotdyn.open_model(str(folder))

    save_adapter(tmp_path / "prompt", toy, PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    refused(tmp_path / "prompt", "virtual tokens")
    save_adapter(adapter, toy, lora(target_modules=["q_proj"]))  # This names that module in every layer.
    for name, settings, why in [
        ("wider", {"hidden_size": 64}, "size mismatch"),
        ("deeper", {"num_hidden_layers": 3}, "the adapter lacks"),
        ("shallower", {"num_hidden_layers": 1}, "the base has no place for"),
    ]:
        rename_base(adapter, random_model(tmp_path / name, **settings))
        refused(adapter, why)
    config = tmp_path / "shallower/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": {"load_in_4bit": True}}))
    refused(adapter, "is quantised")
    rename_base(adapter, tmp_path / "prompt")
    refused(adapter, "must be a whole model")

    rename_base(adapter, toy)
    refused(shutil.copytree(toy, shutil.copytree(adapter, tmp_path / "both"), dirs_exist_ok=True), "holds both")
    weights = adapter / "adapter_model.safetensors"
    save_file({name: weight * torch.nan for name, weight in load_file(weights).items()}, weights)
    refused(adapter, "NaNs")
    weights.write_bytes(weights.read_bytes()[:100])
    refused(adapter, "Check that it is whole")
    weights.unlink()
    refused(adapter, "lacks adapter_model.safetensors")


@pytest.mark.parametrize("setting", ["", "chat_only = true"])
def test_a_server_of_the_base_alone_does_not_stand_in_for_its_adapter(server, cli, adapter, setting):
    server.reply = lambda request: completion("Answer: B") if "messages" in request else error(404)
    write_questions(Path("quiz.jsonl"))
    experiment = (
        f'engine = "openai"\ndatasets = [{{ file = "quiz.jsonl" }}]\n[[models]]\nsource = "{adapter}"\n{setting}'
    )
    Path("mine.toml").write_text(experiment)
    assert "say so with `served_as`" in " ".join(cli("generate", "mine.toml", status=1).stderr.split())
    Path("mine.toml").write_text(f'{experiment}\nserved_as = "m"')
    cli("generate", "mine.toml")


@pytest.mark.parametrize("shard", ["model-00001-of-00001.safetensors", "weights.00.safetensors"])
def test_an_index_says_which_files_are_the_weights(toy, checkpoint, shard):
    index = {"weight_map": dict.fromkeys(load_file(checkpoint / "model.safetensors"), shard)}
    (checkpoint / "model.safetensors").rename(checkpoint / shard)
    (checkpoint / "model.safetensors.index.json").write_text(json.dumps(index))
    assert resolved(checkpoint, base_model=str(toy)).size == resolved(toy).size
