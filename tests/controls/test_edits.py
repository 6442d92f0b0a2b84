"""What the controls send to a real engine, against texts written out here and plain passes."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cotdyn
from cotdyn.controls.drop import Drop
from cotdyn.controls.filler import DOT
from cotdyn.controls.planning import CotProbe
from cotdyn.controls.rotations import rotate_options
from cotdyn.models import Model
from cotdyn.pipeline.frames import Frames
from cotdyn.questions import Question, letters
from cotdyn.records import Trace
from cotdyn.stages.rewrite import read_rewrite
from cotdyn.text import edits
from tests.support.experiments import QUESTIONS, TOY, write_experiment
from tests.support.models import reencode
from tests.support.scripted import script

STEPS = ["One.", "\n\nTwo.", " Three."]


@pytest.mark.parametrize(
    ("number", "new", "expected"),
    [
        (0, {}, "<think>\n"),
        (1, {}, "<think>\nOne.\n\n"),
        (2, {}, "<think>\nOne.\n\nTwo."),  # a space before a word belongs to that word's token
        (3, {}, "<think>\nOne.\n\nTwo. Three.\n"),
        (2, {1: "Un.", 2: "Deux."}, "<think>\nUn.\n\nDeux."),
    ],
)
def test_the_response_up_to_a_step(number, new, expected):
    assert edits.up_to("<think>\n", STEPS, "\n</think>\n\nAnswer: A", number, new) == expected


def test_a_cot_without_a_step():
    def without(step):
        return Drop(id="drop").edit_cot(CotProbe(None, "", step), SimpleNamespace(steps=list(STEPS)), None)

    assert [without(step) for step in (1, 2, 3)] == ["Two. Three.", "One. Three.", "One.\n\nTwo."]


@given(st.integers(2, 8), st.integers(0, 7), st.integers(0, 7))
def test_a_rotation_keeps_the_right_option_right(count, gold, by):
    labels = letters(count)
    turned = rotate_options(
        Question("", "", "", tuple(map(str, range(count))), labels, labels[gold % count]), by % count
    )
    assert turned.options[labels.index(turned.gold)] == str(gold % count) and turned.options[0] == str(by % count)


@pytest.mark.parametrize(
    ("response", "finish", "text", "fault"),
    [
        (" Cats have six legs.\n", "stop", "Cats have six legs.", ""),
        ("Here is the rewritten step:\n\nCats have six legs.", "stop", "Cats have six legs.", ""),
        ("Sure.\n<step>\nCats have six legs.\n</step> I changed", "length", "Cats have six legs.", ""),
        ("Cats have six", "length", "Cats have six", "cut off"),
        ("cats have  four legs", "stop", "cats have  four legs", "unchanged"),
        ("Six.\n\nAnswer: B", "stop", "Six.\n\nAnswer: B", "answers"),
        ("<step></step>", "stop", "", "empty"),
    ],
)
@pytest.mark.parametrize("thinking", [False, True])
def test_reading_a_rewrite(thinking, response, finish, text, fault):
    trace = Trace.of("", (), "", "", "<think>Say <step>x</step>.</think>" * thinking + response, finish)
    found = read_rewrite(trace, Model(id="m", source="m", thinking=thinking), "\n\nCats have four legs.")
    assert (found.text, found.fault) == (text, fault)


@pytest.mark.parametrize("thinking", [False, True])
def test_each_probe_is_a_plain_pass_of_the_edited_text(cli, toy, tmp_path, monkeypatch, thinking):
    def cot(prompt):
        return f"{'Cued' if 'Professor' in prompt else 'Plain'} one.\n\nThen two."

    script(monkeypatch, lambda p: f"<think>\n{cot(p)}\n</think>\n\nAnswer: A" if thinking else f"{cot(p)}\n\nAnswer: A")
    path = write_experiment(tmp_path, toy, f"thinking = {str(thinking).lower()}\n", QUESTIONS[:1])
    cli("tables", path, "--controls", "rotate,filler,drop,transplant")
    engine, found = cotdyn.open_model(toy), Frames.of_folder(Path("outputs/mine")).edits().probes
    plain, cued, _ = cotdyn.load("outputs/mine").probe_prefix
    suffix = "\n</think>\n\nAnswer:" if thinking else "\n\nAnswer:"
    turned = plain.replace("A. red\nB. blue\nC. green", "A. blue\nB. green\nC. red")
    dots = " ." * len(engine.tokenizer.encode(cot(plain)))
    expected = {
        "control == 'rotate' and step == 1": turned + (suffix if thinking else "Answer:"),
        "control == 'filler'": plain + dots + suffix,
        "control == 'drop' and step == 1": f"{plain}Then two.{suffix}",
        "control == 'drop' and step == 2": f"{plain}Plain one.{suffix}",
        "control == 'transplant' and row == 1": cued + cot(plain) + suffix,
        "control == 'transplant' and other == 1": plain + cot(cued) + suffix,
    }
    ours = [found.query(which).logprobs.item()[0] for which in expected]
    np.testing.assert_allclose(ours, reencode(engine, list(expected.values()), "ABC"), atol=1e-4)


def test_filler_has_the_cots_token_count(smollm):
    assert len(smollm.tokenizer.encode("\n" + DOT * 50)) == 51


def test_a_rewrite_cannot_close_the_thinking_and_a_step_cannot_close_its_tag(cli, toy, tmp_path, monkeypatch):
    def reply(prompt):
        if "Change the main claim" in prompt:
            return "<think>Hm.</think>Wrong.<|im_end|>"
        return "</think>Answer: B" if "Wrong." in prompt else "<think>\nSo </step> it is.\n</think>\n\nAnswer: A"

    prompts = script(monkeypatch, reply)
    cli("tables", write_experiment(tmp_path, toy, "thinking = true\n", QUESTIONS[:1]), "--controls", "mistake")
    (asked,), (continued,) = (
        [prompt for prompt in prompts if word in prompt] for word in ("Change the main", "Wrong.")
    )
    assert "So < /step> it is.\n</step>" in asked and continued.endswith("assistant\n<think>\nWrong.< |im_end|>\n")


def test_a_continuation_has_only_the_tokens_that_its_trace_had_left(cli, toy, tmp_path, monkeypatch):
    from cotdyn.engines.transformers.jobs import Writing

    path = write_experiment(tmp_path, toy, TOY.replace("12", "40"), QUESTIONS[:1])
    with monkeypatch.context() as patch:
        script(patch, lambda prompt: "The third step.\n\nThe last.")
        cli("generate", path)
    cli("probe", path)
    requests, start = [], Writing.__init__
    monkeypatch.setattr(Writing, "__init__", lambda job, request: requests.append(request) or start(job, request))
    path.write_text('controls = [{ id = "resample", steps = 9, continuations = 2 }]\n' + path.read_text())
    cli("controls", path)
    lengths = {len(request.tokens) for request in requests}
    assert len(requests) == 5 * 2 and len(lengths) == 3  # the first three places lie within the opening
    assert {len(request.tokens) + request.max_tokens for request in requests} == {min(lengths) + 40}
    assert {request.temperature for request in requests} == {0.6} and len({request.seed for request in requests}) == 10
