"""The exact prompt and probe texts that each of the paper's models would get, from its real chat template."""

import json

import pytest

import cotdyn
from cotdyn.engines.vllm import tensor_parallel_size
from cotdyn.models import Model, catalogue, open_tokenizer
from cotdyn.text.probes import text_probes
from cotdyn.text.reasoning import FORMATS
from cotdyn.text.templates import recognise
from cotdyn.text.turns import Turn
from tests.support.models import qwen_vocabulary, save_tokenizer, small_vocabulary

CHATML = "<|im_start|>user\nQ?<|im_end|>\n<|im_start|>assistant\n"
QWEN = "<|im_start|>system\nYou are Qwen, created by Alibaba Cloud. You are a helpful assistant.<|im_end|>\n" + CHATML
LLAMA = (
    "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nCutting Knowledge Date: December 2023\n"
    "Today Date: 26 Jul 2024\n\n<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nQ?<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n"
)
R1_BOS = "<｜begin▁of▁sentence｜>"
R1 = R1_BOS + "<｜User｜>Q?<｜Assistant｜><think>\n"
PROMPTS = {
    "qwen2.5-7b": QWEN,
    "qwen2.5-32b": QWEN,
    "llama-3.1-8b": LLAMA,
    "qwen3-32b": CHATML,
    "qwq-32b": CHATML + "<think>\n",
    "r1-qwen-7b": R1,
    "r1-qwen-32b": R1,
    "r1-llama-8b": R1,
}


def thinks(tokenizer, model):
    return recognise(tokenizer.template(model), list(FORMATS.values())) == (FORMATS["think"], "thinks")


def published_tokenizer(shared, name, folder):
    """The model's own template and settings, over a vocabulary that adds a BOS when it is allowed to."""
    from tokenizers.processors import TemplateProcessing

    origin = shared / "models" / catalogue()[name]["source"].split("/")[1]
    config = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"}
    if (origin / "tokenizer_config.json").exists():
        config = json.loads((origin / "tokenizer_config.json").read_text())
    if (origin / "chat_template.jinja").exists():
        config["chat_template"] = (origin / "chat_template.jinja").read_text()
    bos, eos = (
        token["content"] if isinstance(token, dict) else token for token in map(config.get, ("bos_token", "eos_token"))
    )
    vocabulary = small_vocabulary()
    if bos:
        vocabulary.add_special_tokens([bos])
        vocabulary.post_processor = TemplateProcessing(
            single=f"{bos} $A", special_tokens=[(bos, vocabulary.token_to_id(bos))]
        )
    extra = {"bos_token": bos, "add_bos_token": bool(bos), "tokenizer_class": config.get("tokenizer_class")}
    save_tokenizer(folder, vocabulary, config["chat_template"], eos=eos, **extra)
    return open_tokenizer(folder), bos


@pytest.mark.parametrize("name", PROMPTS)
def test_prompt_and_probes(shared, tmp_path, name):
    (tokenizer, bos), model = published_tokenizer(shared, name, tmp_path), Model(id=name, **catalogue()[name])
    prompt = tokenizer.prompt("Q?", model)
    assert prompt == PROMPTS[name]
    assert thinks(tokenizer, model) == model.thinking
    cued = [Turn("system", "One."), Turn("user", "Q?"), Turn("tool", "Two."), Turn("user", "So?")]
    assert all(turn.text in tokenizer.prompt(cued, model) for turn in cued)

    opened = "<think>\n" * (name == "qwen3-32b")  # it writes this itself
    reply = opened + "One.\n\nTwo." + "\n</think>" * model.thinking + "\n\nAnswer: B"
    read = cotdyn.parse_response(reply, "AB", model.thinking)
    texts = text_probes(
        prompt + reply[: read.cot_start], read.cot, read.step_ends, model.thinking, model.suffix
    ).texts()
    ends = ["Answer:", "One.\n\nAnswer:", "One.\n\nTwo.\n\nAnswer:"]
    if model.thinking:
        ends = ["\n</think>\n\nAnswer:", "One.\n</think>\n\nAnswer:", "One.\n\nTwo.\n</think>\n\nAnswer:"]
    assert texts == [PROMPTS[name] + opened + end for end in ends]
    for text in texts:
        assert text.count("<think>") == model.thinking
        assert tokenizer.decode(tokenizer.encode(text)) == text
        assert not bos or tokenizer.encode(text).count(tokenizer.encode(bos)[0]) == 1


def test_template_arguments_and_system_prompt(shared, tmp_path):
    tokenizer, _ = published_tokenizer(shared, "qwen3-32b", tmp_path)
    model = Model(id="m", source="m", system="Be brief.", template_args={"enable_thinking": False})
    assert tokenizer.prompt("Q?", model) == f"<|im_start|>system\nBe brief.<|im_end|>\n{CHATML}<think>\n\n</think>\n\n"
    assert not thinks(tokenizer, model)


def test_every_label_is_one_token_for_qwen(shared, tmp_path):
    save_tokenizer(tmp_path, qwen_vocabulary(shared))
    assert len(set(open_tokenizer(tmp_path).label_ids([*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "Yes", "No"]))) == 28


def test_a_tokenizer_labelled_as_llamas_keeps_its_spaces(tmp_path):
    save_tokenizer(tmp_path, tokenizer_class="LlamaTokenizerFast")
    tokenizer = open_tokenizer(tmp_path)
    assert tokenizer.decode(tokenizer.encode("one two")) == "one two"


def test_a_tokenizer_that_loses_spaces_is_caught(tmp_path):
    from tokenizers.pre_tokenizers import Metaspace

    vocabulary = small_vocabulary()
    vocabulary.pre_tokenizer = Metaspace()  # what AutoTokenizer makes of the R1 distills'
    save_tokenizer(tmp_path, vocabulary)
    with pytest.raises(cotdyn.CotdynError, match=r"does not give text back.*Onestep"):
        open_tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("heads", "keys", "sizes"), [(28, 4, [1, 1, 2, 2, 4, 4, 4]), (40, 8, [1, 1, 2, 2, 4, 4, 8]), (9, 3, [1] * 7)]
)
def test_tensor_parallelism_takes_a_size_that_vllm_accepts(heads, keys, sizes):
    config = {"num_attention_heads": heads, "num_key_value_heads": keys}
    assert [tensor_parallel_size(config, visible) for visible in (0, 1, 2, 3, 5, 7, 8)] == sizes
