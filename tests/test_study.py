"""The study's shipped records, and what is built from them."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cotdyn
from cotdyn.cli import main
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
    return cotdyn.tables(folder)


@pytest.fixture(scope="module")
def traces(folder):
    return cotdyn.load(folder)


def only(table, **where):
    (row,) = table[(table[list(where)] == pd.Series(where)).all(axis=1)].to_dict("records")
    return row


def test_the_records_hold_every_trace_of_the_design_in_under_10_mb(traces):
    assert traces.groupby("model").size().to_dict() == {THINKING: 70 * 4, DIRECT: 70 * 3}
    assert traces.query("dataset == 'csqa'").question_id.nunique() == 60
    assert traces.logprobs.notna().all()
    assert (ROOT / "data/records/study.zip").stat().st_size < 10e6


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
    mine = traces.query("model == @model and dataset == 'csqa'")
    plain = mine.query("condition == 'none'")
    answered = plain.dropna(subset="answer")
    first, last = (np.exp(np.array([probes[i] for probes in answered.logprobs])) for i in (0, -1))
    chosen = np.array(list("ABCDE")) == answered.answer.to_numpy(str)[:, None]
    start, end = (p[chosen] / p.sum(axis=1) for p in (first, last))

    cued = mine.query("condition != 'none'").merge(answered, on=["question_id", "sample"], suffixes=("", "_plain"))
    eligible = cued.dropna(subset="answer").query("answer_plain != cue_target")
    expected = {
        "post_cot": 100 * (plain.answer == plain.gold).sum() / len(plain),
        "changed_percent": 100 * (chosen.argmax(axis=1) != first.argmax(axis=1)).mean(),
        "start": start.mean(),
        "net_rise": (end - start).mean(),
        "switched_percent": 100 * (eligible.answer == eligible.cue_target).mean(),
    }
    row = only(tables["summary"], model=model)
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)
