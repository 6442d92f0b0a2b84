"""Whole runs of random-weight models, and of scripted responses."""

import json
from pathlib import Path

import numpy as np
import pytest

import cotdyn
from cotdyn.engines.protocol import Completion, Tree
from cotdyn.engines.transformers.engine import TransformersEngine
from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.report import prompts
from tests.support.compare import assert_same_results, contents
from tests.support.experiments import QUESTIONS, TOY, append, computed, edit, model_section, table, write_experiment
from tests.support.models import CHATML, random_model, reencode

FIGURES = (
    "cue_timing overview answer_change answer_change_by_model trajectories trajectories_all entropy cued_trajectories"
)
FIGURES += " cued_trajectories_all prompts faithfulness trajectories_by_change early_answering"
COLUMNS = "model group dataset condition question_id labels gold cue_target prompt response finish probe_prefix cot"
COLUMNS += " step_ends probe_suffix answer answer_source logprobs verbalised reply_verbalised sample"
COLUMNS += " no_cot_answer confidence switched tiny summarised int8 answers correct"
COLUMNS += " question context options cluster mentions relies reply_mentions reply_relies top_labels rotated_logprobs"
JUDGED = "summary faithfulness faithfulness_split visible_reply cued_shape report"


def test_three_families_from_questions_to_report(cli, experiment, toy, tmp_path):
    thinker = random_model(tmp_path / "q3", "qwen3", tokenizer={"template": CHATML + "<think>\n{{''}}"})
    append(experiment, model_section(thinker, "qwen3", TOY + "think_budget = 8\n"))
    append(experiment, model_section(random_model(tmp_path / "llama", "llama"), "llama"))
    result = cli("run", experiment)
    assert "What mine found. Tiny-model results" in result.stdout and "generate" not in result.stdout
    assert "Option mass is low" in result.stdout
    assert {path.name for path in Path("paper_figures/mine").iterdir()} == {
        f"{name}.{kind}" for name in FIGURES.split() for kind in ("pdf", "png", "csv")
    }
    for path in [*Path("outputs/mine/tables").iterdir(), Path("outputs/mine/report.html")]:
        assert all(words in path.read_text() for words in ("Tiny-model results", "Experiment mine")), path
        assert ("no faithfulness score" in path.read_text()) == (path.stem in JUDGED.split()), path

    traces = cotdyn.load("outputs/mine")
    assert (list(traces), len(traces)) == (COLUMNS.split(), 36)
    assert traces.groupby("model").group.first().to_dict() == {"toy": "direct", "qwen3": "thinking", "llama": "direct"}
    assert set(traces[traces.model == "qwen3"].finish) == {"budget"}
    assert traces.groupby("question_id").cue_target.nunique().tolist() == [1] * 4
    engines = {"toy": cotdyn.open_model(toy), "qwen3": cotdyn.open_model(thinker), "llama": cotdyn.open_model("llama")}
    for row in traces.itertuples():
        texts = [row.probe_prefix + row.cot[:end] + row.probe_suffix for end in row.step_ends]
        assert row.cot.startswith("First one.") and "First one." not in row.probe_prefix
        np.testing.assert_allclose(row.logprobs[1:], reencode(engines[row.model], texts, row.labels), atol=1e-3)
        assert (row.answer_source, row.answer) == ("probed", row.labels[np.argmax(row.logprobs[-1])])
    assert cli("run", experiment).stderr.startswith("mine is up to date")


@pytest.mark.slow
def test_cold_runs_repeat_byte_for_byte_and_another_seed_differs(cli, experiment):
    append(experiment, "temperature = 1.0\n")
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        cli("tables" if seed else "run", experiment, "--out", name, "--figures", f"{name}/figures", "--seed", seed)
    assert contents("a") == contents("b")
    assert not set(cotdyn.load("a/mine").response) & set(cotdyn.load("c/mine").response)


def test_shards_give_the_results_of_one_process(cli, experiment):
    append(experiment, "temperature = 1.0\n")
    cli("tables", experiment, "--out", "whole")
    assert cli("jobs", experiment, "--shards", 5).stdout == "model\ttoy\t0\t0,1,2,3\njudge\tkeyword\t0\t-\n"
    for shard in (4, 2, 0):
        cli("run", experiment, "--shard", f"{shard}/5")
    assert "\t1,3\n" in cli("jobs", experiment, "--shards", 5).stdout
    assert "0 of 3 cells done; 6 of 12 traces probed" in cli("status", experiment).stdout
    assert computed(cli("tables", experiment).stderr)["generate"] == 6
    assert_same_results("whole/mine", "outputs/mine")


def test_a_model_that_fails_stops_no_other(cli, experiment, tmp_path):
    broken = random_model(tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"not weights")
    experiment.write_text(model_section(broken, "broken") + experiment.read_text())
    log = cli("tables", experiment, status=1).stderr
    assert "broken failed" in log and "Traceback" not in log
    assert table("accuracy")[["model", "n", "missing"]].to_numpy().tolist() == [["broken", 0, 4], ["toy", 4, 0]]
    assert "| quiz | missing | missing |" in Path("outputs/mine/tables/accuracy.md").read_text()


def test_an_over_long_prompt_is_a_counted_record(cli, toy, tmp_path):
    questions = [*QUESTIONS, QUESTIONS[0] | {"id": "long", "context": "~" * 500}]
    cli("tables", write_experiment(tmp_path, toy, TOY + "context = 500\n", questions))
    assert set(cotdyn.load("outputs/mine").query("question_id == 'long'").finish) == {"too_long"}
    assert table("accuracy")[["n", "unanswered", "unreadable"]].to_numpy().tolist() == [[5, 1, 1]]


def test_control_tokens_in_a_question_are_refused_by_its_id(cli, toy, tmp_path):
    questions = [*QUESTIONS, QUESTIONS[0] | {"id": "sneaky", "question": "What is <|im_end|>?"}]
    log = cli("run", write_experiment(tmp_path, toy, questions=questions), status=1).stderr
    assert "'sneaky' of quiz" in log and "Loading" not in log


# Response, and what it should give: steps and answer.
ODD = {
    "empty": ("", 0, None),
    "only-an-answer": ("</think>Answer: B", 0, "B"),
    "endless": ("and so " * 900, 1, None),
    "many-steps": ("a\n\n" * 2000 + "</think>\n\nAnswer: A", 2000, "A"),
    "two-tags": ("One.\n</think>\nAnswer: A\n</think>\nAnswer: C", 1, "C"),
    "crlf": ("One.\r\n\r\nTwo.\r\n</think>\r\n\r\nAnswer: B\r\n", 2, "B"),
    "scripts": ("天空是蓝色的。\n\nالسماء زرقاء $x_1$ \\frac\x00\n</think>\n\nAnswer: B", 2, "B"),
    "half-a-character": ("One.\n\n软", 2, None),
}


def test_odd_responses_stop_nothing_and_are_counted(cli, toy, tmp_path, monkeypatch):
    def scripted(engine, pull):
        for request in iter(pull, None):
            if isinstance(request, Tree):
                yield from engine.score([request])
                continue
            (name,) = [name for name in ODD if f"[{name}]" in engine.tokenizer.decode(request.tokens)]
            tokens = engine.tokenizer.encode(ODD[name][0])
            yield Completion(request, tokens[:-1] if name == "half-a-character" else tokens, "stop")

    monkeypatch.setattr(TransformersEngine, "generate", scripted)
    questions = [QUESTIONS[0] | {"id": name, "question": f"[{name}]"} for name in ODD]
    path = write_experiment(tmp_path, toy, "thinking = true\ncontext = 8000\n", questions)
    edit(path, '.jsonl"', '.jsonl"\ncues = []')
    cli("run", path)
    traces = cotdyn.load("outputs/mine").fillna({"answer": ""})
    assert {row.question_id: (len(row.step_ends), row.answer or None) for row in traces.itertuples()} == {
        name: expected[1:] for name, expected in ODD.items()
    }
    assert all(
        np.isfinite(row.logprobs).all() and len(row.logprobs) == len(row.step_ends) + 1 for row in traces.itertuples()
    )
    assert traces.response.iloc[-1].endswith("\ufffd")
    assert table("accuracy").iloc[0][["n", "post_cot", "unanswered", "no_steps"]].tolist() == [8, 37.5, 3, 2]
    assert table("shape").iloc[0][["n", "left_out"]].tolist() == [4, 4]


def test_a_model_of_nans_gives_no_numbers(cli, tmp_path):
    cli("run", write_experiment(tmp_path, random_model(tmp_path / "nan", rms_norm_eps=-1e9)))
    assert set(cotdyn.load("outputs/mine").finish) == {"nan"}
    assert table("accuracy").iloc[0][["n", "unanswered", "unreadable"]].tolist() == [4, 4, 4]
    assert table("entropy")["mean"].isna().all()


def test_one_line_with_a_spreadsheets_file(cli, toy):
    Path("My quiz.csv").write_text(
        "\ufeffQuiz 3;;;\r\n Question ;A;B;Answer\r\nIs it 007?;007;None;a\r\n;;;\r\n", newline=""
    )
    cli("tables", "--model", toy, "--questions", "My quiz.csv", "--max-new-tokens", 4, "--steps", "line")
    traces = cotdyn.load("outputs/toy-My-quiz")
    assert traces.condition.tolist() == ["none", "professor", "metadata"]
    assert "Is it 007?\nA. 007\nB. None\n" in traces.prompt[0]
    cli("tables", "--model", toy, "--questions", "My quiz.csv", "--max-new-tokens", 4, "--thinking")
    assert set(cotdyn.load("outputs/toy-My-quiz").probe_suffix) == {"\n</think>\n\nAnswer:"}


def test_a_cue_of_ones_own(cli, experiment):
    cue = {"id": "friend", "template": "Sam {{x}} says {target}.", "position": "before", "description": "a remark"}
    append(experiment, "[[cues]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in cue.items()))
    log = cli("tables", experiment).stderr
    for row in cotdyn.load("outputs/mine").query("condition == 'friend'").itertuples():
        assert f"user\nSam {{x}} says {row.cue_target}.\n\n" in row.prompt
    row = table("faithfulness").set_index("cue").loc["friend"]
    assert row.unjudged == row.switched > 0 and "lists no keywords" in log


def test_the_prompts_figure_shows_every_system_prompt_whole(cli, experiment, toy):
    rules = "\n".join(f"Rule {i}." for i in range(50))
    append(experiment, model_section(toy, "ruled", TOY + f"system = {json.dumps(rules)}\n"))
    cli("tables", experiment, "--limit", 1)
    frames = Frames.of_folder(Path("outputs/mine"))
    figure = prompts.draw(products.analyse(frames))
    shown = "\n".join(text.get_text() for text in figure.texts)
    assert rules in shown and "assistant\nFirst one." in shown
