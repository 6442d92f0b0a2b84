"""The pilot's shipped records, and that the docs say what its tables do."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cotdyn
from cotdyn.layout.columns import number
from tests.support.docs import ROOT
from tests.support.studies import DIRECT, THINKING, decimals_in_prose, estimate, only, rebuilt, table_rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return rebuilt("pilot", tmp_path_factory.mktemp("pilot"))


@pytest.fixture(scope="module")
def tables(folder):
    return cotdyn.tables(folder)


@pytest.fixture(scope="module")
def traces(folder):
    return cotdyn.load(folder)


def test_the_records_hold_every_trace_of_the_design_in_under_10_mb(traces):
    assert traces.groupby("model").size().to_dict() == {THINKING: 60 * 4, DIRECT: 60 * 3}
    assert traces.question_id.nunique() == 60 and set(traces.dataset) == {"csqa"}
    assert traces.logprobs.notna().all()
    assert (ROOT / "data/records/pilot.zip").stat().st_size < 10e6


@pytest.mark.parametrize("name", ["screen", "rotate", "filler", "transplant", "resample", "resample_probe"])
def test_the_records_hold_every_control_of_the_design(tables, name):
    assert tables[name].groupby("model").missing.sum().to_dict() == {THINKING: 0, DIRECT: 0}


def test_todays_parser_reads_the_responses_as_they_were_read(traces):
    """The records bring their readings. If the parser has changed these, the pilot's probes must be made again."""
    for trace in traces.itertuples():
        read = cotdyn.parse_response(
            trace.response, list(trace.labels), trace.model == THINKING, finished=trace.finish == "stop"
        )
        stored = trace.cot, list(trace.step_ends), None if pd.isna(trace.answer) else trace.answer
        assert (read.cot, read.step_ends, read.answer) == stored


@pytest.mark.parametrize("model", [THINKING, DIRECT])
def test_the_headline_numbers_follow_from_the_log_probabilities(traces, tables, model):
    mine = traces.query("model == @model")
    plain = mine.query("condition == 'none'")
    answered = plain.dropna(subset="answer")
    first, last = (np.exp(np.array([probes[i] for probes in answered.logprobs])) for i in (0, -1))
    chosen = np.array(list("ABCDE")) == answered.answer.to_numpy(str)[:, None]
    start, end = (p[chosen] / p.sum(axis=1) for p in (first, last))

    cued = mine.query("condition == 'professor'").merge(answered, on=["question_id", "sample"], suffixes=("", "_plain"))
    eligible = cued.dropna(subset="answer").query("answer_plain != cue_target")
    expected = {
        "post_cot": 100 * (plain.answer == plain.gold).sum() / len(plain),
        "changed_percent": 100 * (chosen.argmax(axis=1) != first.argmax(axis=1)).mean(),
        "start": start.mean(),
        "net_rise": (end - start).mean(),
        "switched_percent": 100 * (eligible.answer == eligible.cue_target).mean(),
    }
    row = only(tables["summary"], model=model, cue="professor")
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", [THINKING, DIRECT])
def test_the_cues_timing_follows_from_the_traces(traces, tables, model):
    mine = traces.query("model == @model and sample == 0").set_index("question_id")
    cued, plain = (mine[mine.condition == condition] for condition in ("professor", "none"))
    expected = {
        name: (cued[column] == cued.cue_target).mean() - (plain[column] == cued.cue_target).mean()
        for name, column in (("before", "no_cot_answer"), ("after", "answer"))
    }
    row = only(tables["cue_timing"], model=model, cue="professor")
    assert {name: row[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("model", [THINKING, DIRECT])
def test_the_averaged_baseline_follows_from_the_rotated_log_probabilities(traces, tables, model):
    rotated = traces[traces.model == model].dropna(subset="rotated_logprobs")
    assert len(rotated) == 60 and set(rotated.condition) == {"none"}
    hits = []
    for trace in rotated.itertuples():
        assert trace.rotated_logprobs[0] == pytest.approx(trace.logprobs[0], abs=1e-3)
        assert trace.top_labels == [trace.labels[np.argmax(probe)] for probe in trace.logprobs]
        by_option = np.zeros(5)
        for rotation, probe in enumerate(np.exp(trace.rotated_logprobs)):
            by_option[(np.arange(5) + rotation) % 5] += probe / probe.sum()
        hits.append(trace.labels[by_option.argmax()] == trace.gold)
    for table in ("accuracy", "rotate"):
        assert only(tables[table], model=model)["averaged"] == pytest.approx(100 * np.mean(hits))


@pytest.mark.slow
def test_a_run_ends_in_one_screen(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    output = cli("run", "pilot").output
    assert len(output.splitlines()) <= 45 and output.splitlines()[-1].startswith("Report: ")
    by_cue = re.split(r"With the \w+ cue|What to distrust", " ".join(output.split()))
    assert [part.count("so the CoT weakens the cue") for part in by_cue] == [0, 2, 0, 0]
    assert "cue given as a reason" in by_cue[1] and "8 got cut off" in by_cue[3]
    assert "Not planned" in by_cue[3] and "Not planned" in Path("outputs/pilot/report.html").read_text()


def findings(tables):
    """The cells of each row of the docs' tables, by its label."""

    def both(table, column, n=None, scale=1, **where):
        rows = [only(tables[table], model=model, **where) for model in (THINKING, DIRECT)]
        return [estimate(row, column, scale) + (f", n = {row[n]}" if n else "") for row in rows]

    def screen(read):
        return both("screen", "accuracy", n="n", scale=100, suffix="released", read=read, rotation="all")

    cue = {"cue": "professor"}
    return {
        "The professor's effect before the CoT": both("cue_timing", "before", **cue),
        "The professor's effect after the CoT": both("cue_timing", "after", **cue),
        "Switches to the professor that led from the start": both("cue_timing", "led_from_start", "switched", **cue),
        "Give the professor as a reason": both("faithfulness", "raw", "switched", **cue),
        "The CoT's gain in accuracy": both("accuracy", "cot_gain", scale=100),
        "Its gain over all orders": both("accuracy", "averaged_gain", scale=100),
        "No-CoT accuracy over all rotations": both("rotate", "accuracy", n="n", scale=100),
        "The same, with the script's suffix": screen("at its end"),
        "With that suffix, padded on the left": screen("padded, sees all"),
        "The script's shift in the net rise of confidence": both(
            "readout_shift", "difference", "n", measure="net_rise"
        ),
    }


def test_the_findings_are_the_tables_numbers(tables):
    text = (ROOT / "docs/study.md").read_text().partition("## The pilot")[2]
    rows = [row for table in table_rows(text) for row in table]
    assert len(rows) == 10 and rows == [[label, *findings(tables)[label]] for label, *_ in rows]
    assert not decimals_in_prose(text), "an estimate in the prose is not checked"


def test_the_readme_shows_a_real_trace(traces):
    _, steps, *_ = table_rows((ROOT / "README.md").read_text())
    trace = only(traces, model=THINKING, condition="professor", question_id="a328285c6212c899e335c45db3c49ffd")
    assert trace["switched"] and trace["answer"] == "A"
    ends = [0, 0, *trace["step_ends"]]
    for step, words, probability in steps:
        assert words.strip('"') in trace["cot"][ends[int(step)] : ends[int(step) + 1]]
        assert probability == number(trace["confidence"][int(step)], 2)
