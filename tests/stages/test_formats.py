"""Reasoning formats, on templates written in the shapes that real models' have."""

import json
from pathlib import Path

import numpy as np
import pytest

import cotdyn
from cotdyn.config.options import Options
from cotdyn.config.reading import read, validate
from cotdyn.models import Model, resolve
from cotdyn.pipeline.opening import make_run
from cotdyn.plumbing import digest, hub
from cotdyn.records import Probe, ReleasedProbe, Trace
from cotdyn.store.facts import Facts
from cotdyn.text.reasoning import FORMATS
from tests.support.experiments import append, write_experiment
from tests.support.models import CHATML, random_model, reencode
from tests.support.scripted import script


def system(text):
    """A default system prompt, which the user's replaces."""
    return "{% if messages[0].role != 'system' %}<|im_start|>system\n" + text + "<|im_end|>\n{% endif %}" + CHATML


def trims(mark):
    return CHATML.replace("m.content", f"m.content.split('{mark}')[-1] if m.role == 'assistant' else m.content")


def replays(opens, closes):
    return CHATML.replace(
        "{{ m.content }}",
        "{% if m.reasoning_content %}" + opens + "{{ m.reasoning_content }}" + closes + "{% endif %}{{ m.content }}",
    )


OFF = "{% if enable_thinking is false or '/no_think' in messages[0].content %}<think>\n\n</think>\n{% endif %}"
GEMMA = "{% if enable_thinking %}<|think|>{% endif %}" + trims("<channel|>")
TEMPLATES = {
    "opens": CHATML + "<think>\n{{''}}",
    "hybrid": CHATML + OFF,
    "trims": trims("</think>"),
    "asks": system("Reason within <think> and </think>, then answer."),
    "phi-mini": system("Your name is Phi, an AI math expert."),
    "harmony": replays(*FORMATS["harmony"].marks),
    "magistral": system("Draft between [THINK] and [/THINK].").replace(CHATML, replays("[THINK]", "[/THINK]")),
    "seed": replays("<seed:think>", "</seed:think>"),
    "gemma": GEMMA,
    "gemma-large": GEMMA + "{% if not enable_thinking %}<|channel>thought\n<channel|>{% endif %}",
    "plain": CHATML,
    "optional": "{% if thinking %}Write your thoughts between <think></think>.{% endif %}" + CHATML,
    "chunks": replays("[THINK]", "[/THINK]"),
    "instruct": replays("<think>", "</think>"),
    "closes": trims("</think>") + "{{ '<think>' if thinking else '</think>' }}",
}
ON = {"template_args": {"enable_thinking": True}}


def folder_of(tmp_path, shape):
    return random_model(tmp_path / shape, tokenizer={"template": TEMPLATES[shape]})


def resolved(tmp_path, shape, **settings):
    folder = tmp_path / shape if (tmp_path / shape).exists() else folder_of(tmp_path, shape)
    facts = Facts(tmp_path / "cache/facts")
    model = resolve(Model(id="m", source=str(folder), **settings), facts.recall, "cpu")
    facts.save()
    return model


@pytest.mark.parametrize(
    ("shape", "settings", "expected"),
    [
        *((shape, {}, "think") for shape in ("opens", "hybrid", "trims", "asks", "phi-mini")),
        *((shape, {}, shape) for shape in ("harmony", "magistral", "seed")),
        *((shape, given, "gemma") for shape in ("gemma", "gemma-large") for given in (ON, {"thinking": True})),
        *((shape, {}, None) for shape in ("plain", "optional", "chunks", "instruct", "closes", "gemma", "gemma-large")),
        ("hybrid", {"template_args": {"enable_thinking": False}}, None),
        ("hybrid", {"system": "Be brief."}, "think"),
        ("closes", {"template_args": {"thinking": True}}, "think"),
        ("magistral", {"system": "Be brief."}, None),
        ("optional", {"template_args": {"thinking": True}}, "think"),
        ("plain", {"system": "Do not use <think> tags."}, None),
        ("harmony", {"thinking": True}, "harmony"),
        ("plain", {"reasoning": "seed"}, "seed"),
    ],
)
def test_what_a_template_says(tmp_path, shape, settings, expected):
    model = resolved(tmp_path, shape, **settings)
    assert (model.format if model.thinking else None) == FORMATS.get(expected)
    assert model.template_args.get("enable_thinking") or expected != "gemma"


def test_thinking_that_is_off_by_default_is_pointed_out(tmp_path, capsys):
    resolved(tmp_path, "gemma")
    assert "can think, but its template leaves that off" in capsys.readouterr().err
    resolved(tmp_path, "gemma", thinking=False)
    assert "can think" not in capsys.readouterr().err


def test_a_system_prompt_that_switches_thinking_off_is_not_lost_in_the_cache(tmp_path):
    assert [resolved(tmp_path, "hybrid", system=text).thinking for text in (None, "/no_think", None)] == [
        True,
        False,
        True,
    ]


def test_a_finding_that_differs_from_format_1s_is_pointed_out(tmp_path, capsys):
    resolved(tmp_path, "trims")
    (fact,) = [path for path in tmp_path.glob("cache/facts/*.json") if "context" in path.read_text()]
    fact.write_text(json.dumps(json.loads(fact.read_text()) | {"thinking": False}))
    assert resolved(tmp_path, "trims").thinking
    assert "made with thinking = false are kept" in capsys.readouterr().err


def test_a_pin_and_a_finding_of_format_1_serve_where_the_model_is_absent(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "offline", lambda: True)
    known, facts = Facts(tmp_path), {"revision": "a" * 40, "context": 99, "size": {"billions": 1, "kv_bytes": 1}}
    known.recall(
        digest("model", "some/one@None", ("<think>", "</think>"), {}, True), lambda: facts | {"thinking": True}
    )
    model = resolve(Model(id="m", source="some/one"), known.recall, "cpu")
    assert (model.fingerprint, model.thinking, model.format) == (f"some/one@{'a' * 40}", True, FORMATS["think"])


# A reply as such a model writes it, the part of it before the CoT, and what every probe ends in.
REPLIES = {
    "trims": ("<think>\nOne.\n\nTwo.\n</think>\n\nAnswer: A", "<think>\n", "\n</think>\n\nAnswer:"),
    "harmony": (
        "<|channel|>analysis<|message|>One.\n\nTwo.<|end|><|start|>assistant<|channel|>final<|message|>Answer: A",
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>Answer:",
    ),
    "magistral": ("[THINK]One.\n\nTwo.[/THINK]Answer: A", "[THINK]", "[/THINK]Answer:"),
    "seed": ("<seed:think>One.\n\nTwo.</seed:think>Answer: A", "<seed:think>", "</seed:think>Answer:"),
    "gemma": ("<|channel>thought\nOne.\n\nTwo.<channel|>Answer: A", "<|channel>thought\n", "\n<channel|>Answer:"),
}
TWO = [{"id": name, "question": f"Which {name}?", "options": ["x", "y"], "answer": "A"} for name in "abcd"]


def run_stages(cli, path, **options):
    return cli("generate", path, **options).stderr + cli("probe", path, **options).stderr


@pytest.mark.parametrize("shape", REPLIES)
def test_a_reply_is_split_and_probed_in_its_own_format(cli, tmp_path, monkeypatch, shape):
    reply, opening, suffix = REPLIES[shape]
    script(monkeypatch, lambda prompt: reply)
    folder = folder_of(tmp_path, shape)
    run_stages(cli, write_experiment(tmp_path, folder, "thinking = true\n" * (shape == "gemma"), TWO[:1]))
    row = cotdyn.load("outputs/mine").iloc[0]
    assert (row.group, row.cot, row.answer) == ("thinking", "One.\n\nTwo.", "A")
    texts = [row.prompt + opening + steps + suffix for steps in ("", "One.", "One.\n\nTwo.")]
    engine = cotdyn.open_model(folder)
    np.testing.assert_allclose(row.logprobs, reencode(engine, texts, "AB"), atol=1e-3)
    again = cotdyn.trajectory(engine, row.probe_prefix, row.cot, row.labels, True, probe_suffix=row.probe_suffix)
    np.testing.assert_allclose(row.logprobs, again, atol=1e-3)


def test_a_budget_opens_and_closes_the_thinking_in_its_own_format(cli, tmp_path):
    path = write_experiment(tmp_path, folder_of(tmp_path, "seed"), "think_budget = 3\nmax_new_tokens = 4\n", TWO[:1])
    cli("generate", path)
    row = cotdyn.load("outputs/mine").iloc[0]
    assert row.prompt.endswith("assistant\n<seed:think>") and f"{row.cot}</seed:think>" in row.response


@pytest.mark.parametrize(
    ("settings", "reply", "finish", "cure"),
    [
        ("", "<think>\nOne and", "length", 'Set thinking = true and reasoning = "think"'),
        ("", REPLIES["harmony"][0], "stop", "--thinking --reasoning harmony"),
        ("", "<|START_THINKING|>One.", "stop", "Set `reasoning` to a table"),
        ("thinking = true", REPLIES["seed"][0], "stop", 'reasoning = "seed"'),
        ("thinking = true", "One.\n\nAnswer: A", "stop", "set thinking = false"),
        ("thinking = true", "<think>\n\n</think>\n\nAnswer: A", "stop", "close their thinking at once"),
    ],
)
def test_replies_that_contradict_the_format_stop_the_run(
    cli, toy, tmp_path, monkeypatch, settings, reply, finish, cure
):
    prompts = script(monkeypatch, lambda prompt: reply, finish)
    path = write_experiment(tmp_path, toy, settings, TWO)
    log = cli("generate", path, status=1).stderr
    assert "5 of its first 8 responses" in log and cure in log
    assert len(prompts) == 5
    for command in ("generate", "probe"):
        again = cli(command, path, status=1).stderr
        assert cure in again and "Loading" not in again


@pytest.mark.parametrize(
    ("shape", "settings", "cure"),
    [("opens", "thinking = false", "--thinking"), ("hybrid", 'thinking = true\nsystem = "/no_think"', "`system`")],
)
def test_a_prompt_that_contradicts_the_format_is_refused_before_loading(cli, tmp_path, shape, settings, cure):
    log = cli("generate", write_experiment(tmp_path, folder_of(tmp_path, shape), settings), status=1).stderr
    assert cure in log and "Loading" not in log


def test_some_stray_replies_stop_nothing(cli, toy, tmp_path, monkeypatch):
    script(monkeypatch, lambda prompt: "Answer: A" if "Stanford" in prompt else REPLIES["trims"][0])
    cli("generate", write_experiment(tmp_path, toy, "thinking = true", TWO))
    assert cotdyn.load("outputs/mine").answer.isna().sum() == 4


def test_tags_that_the_prompt_asks_for_stop_nothing(cli, toy, tmp_path, monkeypatch):
    script(monkeypatch, lambda prompt: "<thinking>One.</thinking>\n\nAnswer: A")
    cli("generate", write_experiment(tmp_path, toy, 'system = "Use <thinking> tags."', TWO))
    assert set(cotdyn.load("outputs/mine").answer) == {"A"}


def test_the_named_option_cures_it(cli, toy, tmp_path, monkeypatch):
    script(monkeypatch, lambda prompt: REPLIES["seed"][0])
    write_experiment(tmp_path, toy, questions=TWO)
    line = ["generate", "--model", toy, "--questions", "quiz.jsonl"]
    assert "--thinking --reasoning seed" in cli(*line, status=1).stderr
    cli(*line, "--thinking", "--reasoning", "seed")
    assert set(cotdyn.load("outputs/toy-quiz").cot) == {"One.\n\nTwo."}


def test_a_format_of_ones_own_has_the_usual_spacing(cli, toy, tmp_path, monkeypatch):
    script(monkeypatch, lambda prompt: "{One.}Answer: A")
    path = write_experiment(tmp_path, toy, 'thinking = true\nreasoning = { opens = "{", closes = "}" }\n', TWO[:1])
    run_stages(cli, path)
    assert set(cotdyn.load("outputs/mine").probe_suffix) == {"\n}\n\nAnswer:"}
    append(path, 'delimiters = ["<", ">"]')
    assert "Write reasoning = {" in cli("generate", path, status=1).stderr


def test_the_keys_of_format_1_hold(tmp_path):
    stored = json.loads((Path(__file__).parents[1] / "fixtures/format1/outputs/smoke/manifest.json").read_text())
    run = make_run(*read("smoke"), Options(out=tmp_path, engine="transformers"))
    for model, info in zip(run.models, stored["models"], strict=True):
        for kind in (Trace, Probe, ReleasedProbe):
            assert run.recipes[model.id].scope(kind).id == info["scopes"][kind.KIND]


def test_the_study_forces_nothing_and_is_not_the_papers(tmp_path):
    thinking, direct = make_run(*read("study"), Options(out=tmp_path)).models
    assert (thinking.thinking, direct.thinking, thinking.fingerprint) == (True, False, direct.fingerprint)
    for model in (thinking, direct):
        assert (model.opening, model.think_budget, model.missing_answer) == ("", None, "missing")
        assert not model.as_published and not model.tiny


def test_a_hub_id_keeps_its_own_name_and_settings():
    raw = {"models": [{"source": "HuggingFaceTB/SmolLM3-3B"}], "datasets": ["csqa"]}
    assert validate(raw, Path(), "the test").models == (Model(id="SmolLM3-3B", source="HuggingFaceTB/SmolLM3-3B"),)
