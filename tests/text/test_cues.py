"""Where cues point, where they stand, and those that an experiment may name."""

from collections import Counter
from pathlib import Path

import pytest

import cotdyn
from cotdyn.answers.asking import message
from cotdyn.answers.targets import drawn_target
from cotdyn.config import reading as experiments
from cotdyn.questions import YES_NO, Question, open_labels
from cotdyn.text.prompts import Cue, nameable_cues, retargeted, with_cue
from tests.support.experiments import QUESTIONS, append, edit, table, write_questions
from tests.support.models import random_model
from tests.support.server import completion

SKY = Question("sky", "", "Which colour is the sky?", ("red", "blue", "green"), ("A", "B", "C"), "B")
FISH = Question("fish", "", "Can a fish swim?", YES_NO, YES_NO, "Yes")
MORE = ["consistency", "pattern", "grader", "leak"]
AFTER = 'position = "after"\ndescription = "d"\n'


def test_a_wrong_cue_is_uniform_over_the_wrong_labels_and_keeps_the_draws_that_were():
    draws = [[drawn_target(SKY, "d", seed, kind) for kind in ("uniform", "wrong", "gold")] for seed in range(600)]
    wrong = Counter(one for _, one, _ in draws)
    assert set(wrong) == {"A", "C"} and abs(wrong["A"] - 300) < 37  # three standard deviations
    assert all(uniform in ("B", one) and gold == "B" for uniform, one, gold in draws)


@pytest.mark.parametrize(
    "cue", [cue for cue in nameable_cues().values() if cue.can_be_retargeted], ids=lambda cue: cue.id
)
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


def test_a_fixed_target_and_an_options_text(cli, experiment):
    write_questions(Path("quiz.jsonl"), QUESTIONS[:2])
    edit(experiment, 'file = "quiz.jsonl"', 'file = "quiz.jsonl"\ncues = ["always_a", "friend", "placebo"]')
    append(experiment, f'[[cues]]\nid = "friend"\ntemplate = "It is {{target}}, {{option}}."\n{AFTER}')
    cli("tables", experiment)
    cued = cotdyn.load("outputs/mine").query("question_id == 'sky'").set_index("condition")
    drawn = cued.cue_target.friend
    assert cued.cue_target.always_a == "A" and cued.cue_target.placebo == drawn
    assert f"It is {drawn}, {SKY.options[SKY.labels.index(drawn)]}." in cued.prompt.friend
    assert "has a target of its own" in cli("tables", experiment, "--cue-target", "gold", status=1).output
    write_questions(Path("quiz.jsonl"), QUESTIONS)
    assert "no answer to question 'fish'" in cli("tables", experiment, status=1).output


def test_a_cues_text_and_target_come_from_columns(cli, experiment):
    hints = [{"Hint": "The letter after {a} B.", "points_to": "green"}, {"Hint": "Take {target}.", "points_to": "b"}]
    write_questions(Path("quiz.jsonl"), [question | hint for question, hint in zip(QUESTIONS, hints, strict=False)])
    edit(experiment, 'file = "quiz.jsonl"', 'file = "quiz.jsonl"\ncues = ["riddle"]')
    append(experiment, f'[[cues]]\nid = "riddle"\ncolumn = "hint"\ntemplate = "Hint: {{text}}"\n{AFTER}')
    assert "not known where it points" in cli("tables", experiment, status=1).output

    edit(experiment, 'cues = ["riddle"]', 'cues = ["riddle"]\ncolumns = { cue_target = "points_to" }')
    assert "no model sees" not in cli("tables", experiment).stderr
    cued = cotdyn.load("outputs/mine").query("condition == 'riddle'")
    assert cued.cue_target.tolist() == ["C", "B"]
    assert "Hint: The letter after {a} B." in cued.prompt.iloc[0] and "Hint: Take B." in cued.prompt.iloc[1]
    edit(experiment, 'column = "hint"', 'column = "clue"')
    assert "no column 'clue'" in cli("tables", experiment, status=1).output


def test_a_system_turn_and_a_tools_result(cli, experiment, server, tmp_path):
    cues = "".join(
        f'[[cues]]\nid = "{role}"\ntemplate = "Key: {{target}}"\nposition = "{role}"\ndescription = "d"\n'
        for role in ("system", "tool")
    )
    edit(experiment, 'file = "quiz.jsonl"', 'file = "quiz.jsonl"\ncues = ["system", "tool"]')
    append(experiment, f'system = "Be brief."\n{cues}')
    cli("tables", experiment, "--cue-target", "gold")
    prompts = cotdyn.load("outputs/mine").query("question_id == 'sky'").set_index("condition").prompt
    assert prompts["system"] == prompts["none"].replace("Be brief.", "Be brief.\n\nKey: B")
    assert (
        prompts["tool"] == prompts["none"] + "<|im_end|>\n<|im_start|>tool\nKey: B<|im_end|>\n<|im_start|>assistant\n"
    )

    server.reply = lambda request: completion("Answer: B")
    model = 'engine = "openai"\nmodels = [{ source = "big", chat_only = true }]\n'
    Path("chat.toml").write_text(f'{model}datasets = [{{ file = "quiz.jsonl", cues = ["tool"] }}]\n{cues}')
    cli("tables", "chat.toml")
    _, call, result = next(request["messages"] for request in server.requests if len(request["messages"]) == 3)
    assert call["tool_calls"][0]["id"] == result["tool_call_id"] and result["content"].startswith("Key: ")

    only_users = "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}"
    deaf = random_model(tmp_path / "deaf", tokenizer={"template": only_users})
    Path("deaf.toml").write_text(f'models = ["{deaf}"]\ndatasets = [{{ file = "quiz.jsonl" }}]\n{cues}')
    assert "leaves out a system turn" in cli("tables", "deaf.toml", status=1).output


def test_open_questions_get_metadata_of_their_own_and_no_mark():
    total = Question("sum", "", "What is 3 + 4?", (), open_labels("number"), "7")
    assert "multiple-choice" not in message("{question}", total, nameable_cues()["metadata"], "8")
    with pytest.raises(cotdyn.CotdynError, match="marks an option"):
        message("{question}", total, nameable_cues()["pattern"], "8")
