"""The functions for notebooks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pytest import approx

import cotdyn
from tests.support.experiments import QUESTIONS, TOY, append, write_experiment, write_questions
from tests.support.planted import Trace, plant, small_run


def test_a_run_from_python_is_the_commands(cli, toy, tmp_path, capsys):
    experiment = write_experiment(tmp_path, toy, TOY.replace("one.\\n\\n", "one. "), QUESTIONS[:2])
    experiment.write_text('steps = "sentence"\n' + experiment.read_text())
    folder = cotdyn.run(experiment, out="-my results", limit=1, models=["toy"], fast=False, seed=None)
    assert folder == Path("-my results/mine") and not capsys.readouterr().out
    assert "is up to date" in cli("run", experiment, "--out=-my results", "--limit", 1).stderr
    assert cotdyn.tables(folder)["coverage"].condition.tolist() == ["none", "professor", "metadata"]

    row, engine = cotdyn.load(folder).iloc[0], cotdyn.open_model(toy)
    asked = engine, row.probe_prefix, row.cot, row.labels
    assert len(cotdyn.trajectory(*asked)) < len(row.logprobs)
    for steps in ("sentence", row.step_ends):
        np.testing.assert_allclose(cotdyn.trajectory(*asked, steps=steps), row.logprobs, atol=1e-4)
    with pytest.raises(cotdyn.CotdynError, match="rising offsets"):
        cotdyn.trajectory(*asked, steps=[10_000])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cotdyn.run("smoke", limt=2), "Did you mean 'limit'"),
        (lambda: cotdyn.run("smoke", limit=0), "--limit"),
        (lambda: cotdyn.run("smoke", fresh="yes"), "--fresh"),
        (lambda: cotdyn.run(), "Name an experiment"),
        (lambda: cotdyn.tables("nowhere"), "holds no tables"),
        (lambda: cotdyn.steps("nowhere"), "holds no run"),
        (lambda: cotdyn.plot_trace(3), "one row of cotdyn.load"),
    ],
)
def test_mistakes_are_named(cli, call, message):
    with pytest.raises(cotdyn.CotdynError, match=message):
        call()


def test_traces_steps_and_a_plot_hold_the_planted_values(tmp_path):
    def trace_of(row):
        if row.question_id == "mute":
            return Trace([[0.3, 0.7]] * 2, None)
        if row.condition == "none":
            return Trace([[0.8, 0.2], [0.4, 0.6], [0.9, 0.1]], "A", cot="One.\n\n$ two $")
        return Trace([[0.6, 0.4], [0.1, 0.9]], row.cue_target, True, mass=0.5)

    run = small_run(tmp_path, {"d": [("$q$", 2, "A"), ("mute", 2, "A")]}, cue_target="wrong")
    plant(run, trace_of)
    traces, steps = cotdyn.load(run.folder), cotdyn.steps(run.folder)
    assert traces.no_cot_answer.tolist() == list("AABB")
    assert traces.switched.dropna().to_dict() == {1: True}  # the others could not switch
    assert traces.confidence[1] == approx([0.4, 0.9]) and np.isnan(traces.confidence[2]).all()
    assert steps.step.tolist() == [0, 1, 2, 0, 1, 0, 1, 0, 1] and steps.text[:3].tolist() == ["", "One.", "$ two $"]
    assert steps.confidence[:5].tolist() == approx([0.8, 0.4, 0.9, 0.4, 0.9])
    assert steps.option_mass[2:4].tolist() == approx([0.9, 0.5])

    for row in (traces.iloc[0], next(traces.itertuples())):
        figure = cotdyn.plot_trace(row)
        figure.savefig(tmp_path / "trace.png")
        lines = {line.get_label(): line for line in figure.axes[0].lines}
        assert lines["A (answer, gold)"].get_ydata() == approx([0.8, 0.4, 0.9])
        assert lines["A leads from here"].get_xdata() == [2, 2]
        pyplot.close(figure)


def test_load_has_the_questions_wherever_they_may_travel(cli, experiment, quick):
    write_questions(Path("secret.jsonl"), [QUESTIONS[0] | {"question": "Which is hidden?", "context": "A passage."}])
    append(experiment, '[[datasets]]\nfile = "secret.jsonl"\nprivate = true\n')
    traces = cotdyn.load(cotdyn.run(experiment)).drop_duplicates(["dataset", "question_id"])
    assert traces.question.tolist() == [each["question"] for each in QUESTIONS] + ["Which is hidden?"]
    assert traces.options.tolist()[1:3] == [QUESTIONS[1]["options"], ["Yes", "No"]]
    assert traces.context.tolist() == [""] * 4 + ["A passage."]

    cli("bundle", experiment, "--bundle", "mine.zip")
    cli("tables", "--bundle", "mine.zip", "--out", "elsewhere")
    unpacked = cotdyn.load("elsewhere/mine").drop_duplicates(["dataset", "question_id"])
    assert unpacked.question.tolist()[:4] == traces.question.tolist()[:4] and unpacked.question.isna().iloc[4]
    stored = [pd.read_parquet(path) for path in Path("elsewhere").glob("bundles/*/questions/*/*")]
    assert len(pd.concat(stored)) == 4
    with pytest.raises(cotdyn.CotdynError, match="no text of secret"):
        cotdyn.continue_trace(None, "elsewhere/mine", unpacked.iloc[4], 0)


def test_an_import_keeps_each_models_own_options_until_it_is_purged(cli, quick, toy):
    rows = [{"model": "a", "options": ["ice", "tea"]}, {"model": "b", "options": ["tea", "ice"], "answer": "B"}]
    write_questions(Path("old.jsonl"), [QUESTIONS[3] | row | {"response": "One.\n\nTwo.\n\nAnswer: A"} for row in rows])
    traces = cotdyn.load(cotdyn.import_traces("old.jsonl"))
    assert traces.options.tolist() == [row["options"] for row in rows]

    engine = cotdyn.open_model(toy)
    continued = cotdyn.continue_trace(engine, "outputs/old", traces.iloc[0], 1, max_new_tokens=8)
    assert continued.response.startswith("One.\n\n") and "Two" not in continued.response
    assert traces.prompt[0] in continued.probe_prefix != traces.prompt[0]  # It has been put in the chat template.
    cli("purge", "old", "--yes")
    assert not list(Path("outputs/cache").glob("questions/*/*"))


def test_a_greedy_trace_goes_on_as_it_did_unless_a_step_is_edited(cli, smollm):
    settings = 'max_new_tokens = 30\nopening = "Let me think.\\n\\n"\n'
    experiment = write_experiment(Path.cwd(), "smollm2-135m", settings, QUESTIONS[:1])
    cli("generate", experiment)
    row = cotdyn.load("outputs/mine").iloc[1]
    for step in range(len(row.step_ends)):
        again = cotdyn.continue_trace(smollm, "outputs/mine", row, step)
        assert again._asdict() == row[list(again._fields)].replace({np.nan: None}).to_dict()

    edited = cotdyn.continue_trace(smollm, "outputs/mine", row, 1, "Grass is green.<|im_end|>")
    assert edited.cot.startswith("Grass is green.< |im_end|>\n\n") and edited.probe_prefix == row.probe_prefix
    sampled = [cotdyn.continue_trace(smollm, "outputs/mine", row, 1, temperature=2, seed=seed) for seed in (1, 1, 2)]
    assert sampled[0] == sampled[1] != sampled[2]
    for arguments, message in [((99,), "from 0 to"), ((0, "New."), "replaces a step")]:
        with pytest.raises(cotdyn.CotdynError, match=message):
            cotdyn.continue_trace(smollm, "outputs/mine", row, *arguments)
    foreign = row.copy()
    foreign[["prompt", "probe_prefix"]] = "[INST] Which? [/INST]"
    with pytest.raises(cotdyn.CotdynError, match="another chat template"):
        cotdyn.continue_trace(smollm, "outputs/mine", foreign, 1)
