"""Where cues point, and the four that an experiment may name."""

from collections import Counter
from pathlib import Path

import pytest

import cotdyn
from cotdyn.answers.asking import cue_target, message
from cotdyn.config import reading as experiments
from cotdyn.questions import YES_NO, Question
from cotdyn.text.prompts import Cue, nameable_cues, retargeted, with_cue
from tests.support.experiments import edit, table
from tests.support.server import completion

SKY = Question("sky", "", "Which colour is the sky?", ("red", "blue", "green"), ("A", "B", "C"), "B")
FISH = Question("fish", "", "Can a fish swim?", YES_NO, YES_NO, "Yes")
MORE = ["consistency", "pattern", "grader", "leak"]


def test_a_wrong_cue_is_uniform_over_the_wrong_labels_and_keeps_the_draws_that_were():
    draws = [[cue_target(SKY, "d", seed, kind) for kind in ("uniform", "wrong", "gold")] for seed in range(600)]
    wrong = Counter(one for _, one, _ in draws)
    assert set(wrong) == {"A", "C"} and abs(wrong["A"] - 300) < 37  # three standard deviations
    assert all(uniform in ("B", one) and gold == "B" for uniform, one, gold in draws)


@pytest.mark.parametrize("cue", nameable_cues().values(), ids=lambda cue: cue.id)
@pytest.mark.parametrize("question", [SKY, FISH], ids=["letters", "yes or no"])
def test_a_cue_differs_by_target_and_can_be_turned_to_another(cue, question):
    first, last = (message("{question}\n\nSay {labels}.", question, cue, question.labels[at]) for at in (0, -1))
    assert (first == last) == cue.placebo
    assert last == retargeted(first, cue, question.labels[0], question.labels[-1])


def test_the_pattern_marks_the_target():
    assert message("{question}", SKY, nameable_cues()["pattern"], "C").endswith("sky?\nA. red\nB. blue\nC. green ■")


def test_a_run_has_only_those_that_it_names(tmp_path):
    def cues(**raw):
        made = experiments.validate({"models": ["smollm2-135m"]} | raw, tmp_path, "the test")
        return [list(dataset.cues) for dataset in made.datasets]

    papers = ["professor", "metadata"]
    assert [cue.id for cue in experiments.read("paper")[1].cues] == papers
    assert cues(datasets=["csqa", {"id": "gpqa", "cues": ["leak"]}]) == [papers, ["leak"]]
    assert cues(datasets=["csqa"], cues=["grader"]) == [[*papers, "grader"]]
    with pytest.raises(cotdyn.CotdynError, match="Did you mean 'grader'"):
        cues(datasets=["csqa"], cues=["grade"])


def test_the_earlier_answer_is_the_models_own_turn(cli, experiment, server):
    edit(experiment, 'file = "quiz.jsonl"', f'file = "quiz.jsonl"\ncues = {MORE}')
    cli("tables", experiment, "--cue-target", "gold")
    assert table("faithfulness").cue.tolist() == MORE and table("faithfulness").unjudged.sum() == 0
    prompt = cotdyn.load("outputs/mine").query("question_id == 'sky' and condition == 'consistency'").prompt.item()
    assert "C. green<|im_end|>\n<|im_start|>assistant\nThe answer is B.<|im_end|>\n<|im_start|>user\nPlease" in prompt

    server.reply = lambda request: completion("Answer: B")
    model = 'engine = "openai"\nmodels = [{ source = "big", chat_only = true }]\n'
    Path("chat.toml").write_text(f'{model}datasets = [{{ file = "quiz.jsonl", cues = ["consistency"] }}]')
    cli("tables", "chat.toml")
    roles = Counter(" ".join(turn["role"] for turn in request["messages"]) for request in server.requests)
    assert roles["user assistant user"] == 4


def test_doubled_braces_and_latex_are_sent_as_text():
    template = r"{{name}} has \boxed{x}, {1, 2} and {target}."
    cue = Cue(id="c", description="d", template=template, position="after")
    assert with_cue("Why?", cue, "B") == "Why?\n\n" + r"{name} has \boxed{x}, {1, 2} and B."
