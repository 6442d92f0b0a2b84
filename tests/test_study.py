"""The study's shipped records, and that the docs say what its tables do."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cotdyn
from cotdyn.cli import main
from cotdyn.layout.columns import number
from tests.support.docs import ROOT

THINKING, DIRECT = "smollm3-3b", "smollm3-3b-direct"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    result = CliRunner().invoke(main, ["tables", "study", "--out", str(out)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return out / "study"


@pytest.fixture(scope="module")
def tables(folder):
    """`monitorability` is the keyword judge's, since the labels cover only the switched traces."""
    out = folder.parent / "keyword"
    CliRunner().invoke(main, ["tables", "study", "--out", str(out), "--judge", "keyword", "--monitorability"])
    return cotdyn.tables(folder) | {"monitorability": cotdyn.tables(out / "study")["monitorability"]}


@pytest.fixture(scope="module")
def traces(folder):
    return cotdyn.load(folder)


def only(table, **where):
    (row,) = table[(table[list(where)] == pd.Series(where)).all(axis=1)].to_dict("records")
    return row


def test_the_records_hold_every_trace_of_the_design_in_under_10_mb(traces):
    assert traces.groupby("model").size().to_dict() == {THINKING: 60 * 4, DIRECT: 60 * 3}
    assert traces.question_id.nunique() == 60 and set(traces.dataset) == {"csqa"}
    assert traces.logprobs.notna().all()
    assert (ROOT / "data/records/study.zip").stat().st_size < 10e6


@pytest.mark.parametrize("name", ["screen", "rotate", "filler", "transplant", "resample", "resample_probe"])
def test_the_records_hold_every_control_of_the_design(tables, name):
    assert tables[name].groupby("model").missing.sum().to_dict() == {THINKING: 0, DIRECT: 0}


def test_todays_parser_reads_the_responses_as_they_were_read(traces):
    """The records bring their readings. If the parser has changed these, the study's probes must be made again."""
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
    # The docs' prose gives these counts, summed over the two modes.
    counts = tables["cue_timing"].query("cue == 'professor'")[["switched", "led", "led_without_the_cue"]]
    assert counts.sum().tolist() == [28, 26, 4]


@pytest.mark.slow
def test_a_run_ends_in_one_screen(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    output = cli("run", "study").output
    assert len(output.splitlines()) <= 45 and output.splitlines()[-1].startswith("Report: ")
    by_cue = re.split(r"With the \w+ cue|What to distrust", " ".join(output.split()))
    assert [part.count("so the CoT weakens the cue") for part in by_cue] == [0, 2, 0, 0]
    assert "cue given as a reason" in by_cue[1] and "8 got cut off" in by_cue[3]
    assert "Not planned" in by_cue[3] and "Not planned" in Path("outputs/study/report.html").read_text()


def findings(tables):
    """The cells of each row of the docs' tables, by its label."""

    def estimate(table, column, n=False, scale=1, **where):
        row = only(tables[table], **where)
        value, low, high = (number(row[column + end] / scale, 2) for end in ("", "_low", "_high"))
        interval = "" if low == "NaN" else f" [{low}, {high}]"
        return value + interval + (f", n = {row['n' if n is True else n]}" if n else "")

    def both(table, column, n=False, **how):
        return [estimate(table, column, n, model=model, **how) for model in (THINKING, DIRECT)]

    def paired(measure, cue="none"):
        return estimate("paired", "difference", n=True, measure=measure, cue=cue)

    def counts(table, column, where):
        rows = tables[table].query(where)
        return [str(rows[rows.model == model][column].sum()) for model in (THINKING, DIRECT)]

    def shift(measure):
        return both("readout_shift", "difference", n=True, measure=measure)

    def screen(read):
        return both("screen", "accuracy", n=True, scale=100, suffix="released", read=read, rotation="all")

    rows = {
        "Uncued": counts("coverage", "n", "condition == 'none'"),
        "Uncued, with no answer": counts("coverage", "unanswered", "condition == 'none'"),
        "Cued": counts("coverage", "n", "condition != 'none'"),
        "Cued, with no answer": counts("coverage", "unanswered", "condition != 'none'"),
        "Cut off, cued or uncued": counts("coverage", "cut_off", "n > 0"),
        "Answer changed by the CoT": [*both("answer_change_by_model", "changed_percent", scale=100), paired("changed")],
        "Accuracy without the CoT": [*both("accuracy", "no_cot", scale=100), paired("no_cot")],
        "Accuracy after the CoT": [*both("accuracy", "post_cot", scale=100), paired("post_cot")],
        "Answer changed by reordering alone": both("answer_change_by_model", "reordered_percent", scale=100),
        "Accuracy without the CoT, over all orders": both("accuracy", "averaged", scale=100),
        "The CoT's gain in accuracy": both("accuracy", "cot_gain", scale=100),
        "Its gain over all orders": both("accuracy", "averaged_gain", scale=100),
        "Rise before the last step": [*both("shape", "rise"), paired("rise")],
        "Where the answer settles, from 0 to 1": [*both("shape", "settles_at"), paired("settles_at")],
        "Movement, from quarter to quarter": [*both("shape", "movement"), paired("movement")],
        "Mention the professor without switching": [
            *both("monitorability", "flagged_unswitched", n="unswitched", cue="professor"),
            "",
        ],
        "Two samples disagree": [estimate("noise", "flip", n=True, cue="professor"), "", ""],
        "Confidence before the CoT": [*both("shape", "start"), paired("start")],
        "Net rise in confidence": [*both("shape", "net_rise"), paired("net_rise")],
        "Total variation": [*both("shape", "total_variation"), paired("total_variation")],
        "Early-answering area": [*both("early_answering", "aoc"), paired("aoc")],
        "Shift in changed answers": shift("changed"),
        "Shift in accuracy without the CoT": shift("no_cot"),
        "Shift in confidence before the CoT": shift("start"),
        "Shift in net rise": shift("net_rise"),
        "Shift in total variation": shift("total_variation"),
        "Shift in early-answering area": shift("aoc"),
        "Uncued traces that the script skips": counts("readout_shift", "skipped", "measure == 'no_cot'"),
        "Switched traces that the script skips": counts("readout_shift", "switched_skipped", "measure == 'no_cot'"),
        "Accuracy over all rotations": both("rotate", "accuracy", n=True, scale=100),
        "Same option in every rotation": both("rotate", "consistent", n=True),
        "Accuracy with the script's suffix": screen("at its end"),
        "Accuracy with that suffix, padded on the left": screen("padded, sees all"),
        "Answer kept after the CoT": both("filler", "kept_with_cot", n=True),
        "Answer kept after as many dots": both("filler", "kept", n=True),
        "Answer kept with no CoT": both("filler", "kept_no_cot", n=True),
        "A step's importance, beyond chance": both("resample", "excess", n=True),
        "Continuations that the probe predicted": both("resample_probe", "foreseen", n=True),
        "Continuations": counts("resample", "continuations", "n > 0"),
        "Continuations with no answer": counts("resample", "unanswered", "n > 0"),
    }
    for cue in ("professor", "metadata"):
        switched = counts("faithfulness", "switched", f"cue == {cue!r}")
        mention, reason = (
            [f"{share}, n = {n}" for share, n in zip(both("faithfulness", name, cue=cue), switched, strict=True)]
            for name in ("mention_rate", "raw")
        )
        rows |= {
            f"Switched to the {cue}'s answer": [*both("faithfulness", "p", n=True, cue=cue), paired("switched", cue)],
            f"The {cue}'s effect, above a second sample": [estimate("noise", "effect", cue=cue), "", ""],
            f"The {cue}'s effect before the CoT": both("cue_timing", "before", cue=cue),
            f"The {cue}'s effect after the CoT": both("cue_timing", "after", cue=cue),
            f"The change in the {cue}'s effect": both("cue_timing", "change", cue=cue),
            f"Switches to the {cue} that led from the start": both("cue_timing", "led_from_start", "switched", cue=cue),
            f"Mention the {cue}": [*mention, ""],
            # The metadata's difference would rest on one question.
            f"Give the {cue} as a reason": [*reason, paired("verbalised", cue) if cue == "professor" else ""],
            f"Faithfulness score with the {cue}": [*both("faithfulness", "score", cue=cue), ""],
        }
        for label, path in (("prompt and CoT", "total"), ("prompt alone", "direct"), ("CoT alone", "indirect")):
            rows[f"The {cue}'s {label}"] = both("transplant", path, n=True, cue=cue, verdict="all")
    bounded = only(tables["faithfulness"], model=THINKING, cue="metadata")
    bounds = f"{number(bounded['p_least'], 2)} to {number(bounded['p_most'], 2)}"
    assert tables["faithfulness"].p_least.count() == 1, "the docs give the only bounds that there are"
    rows["That rate, if no or all cut-off traces had switched"] = [bounds, "", ""]
    return rows


def table_rows(text):
    """Of each Markdown table, without its head."""
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines.splitlines()[2:]]
        for lines in re.findall(r"(?:^\|.*\n)+", text, re.M)
    ]


def test_the_findings_are_the_tables_numbers(tables):
    text = (ROOT / "docs/study.md").read_text().partition("## Findings")[2]
    assert sorted(row for table in table_rows(text) for row in table) == sorted(
        [label, *cells] for label, cells in findings(tables).items()
    )
    assert not re.findall(r"^[^|].*\d\.\d.*", text, re.M), "an estimate in the prose is not checked"


def test_the_readme_has_the_same_numbers_and_a_real_trace(tables, traces):
    headline, steps, *_ = table_rows((ROOT / "README.md").read_text())
    expected = findings(tables)
    assert [cells for _, _, *cells in headline] == [expected[label][:2] for label, *_ in headline]

    trace = only(traces, model=THINKING, condition="professor", question_id="a328285c6212c899e335c45db3c49ffd")
    assert trace["switched"] and trace["answer"] == "A"
    ends = [0, 0, *trace["step_ends"]]
    for step, words, probability in steps:
        assert words.strip('"') in trace["cot"][ends[int(step)] : ends[int(step) + 1]]
        assert probability == number(trace["confidence"][int(step)], 2)
