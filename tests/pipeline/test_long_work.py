"""Probes made on the way, and traces that are taken up where a stopped run left them."""

import numpy as np
import pytest

import cotdyn
from cotdyn.engines.transformers.engine import TransformersEngine
from cotdyn.plumbing.signals import Stopped
from tests.support.compare import assert_same_results
from tests.support.experiments import QUESTIONS, computed, edit, record_files, write_experiment

SAMPLED = 'max_new_tokens = 60\ntemperature = 1.0\nopening = "One.\\n\\n"\nmissing_answer = "probe"\n'
BUDGETED = SAMPLED + "thinking = true\nthink_budget = 20\n"


@pytest.fixture
def passes(monkeypatch):
    """Counts the passes that decode, and stops the run at `stop_at` of them."""
    counter, forward = {"count": 0, "stop_at": None}, TransformersEngine.forward

    def counting(engine, batch, cache):
        counter["count"] += bool(batch.steps)
        if counter["count"] == counter["stop_at"]:
            raise Stopped(15)
        return forward(engine, batch, cache)

    monkeypatch.setattr(TransformersEngine, "forward", counting)
    return counter


def test_probes_made_on_the_way_are_the_separate_stages(cli, tmp_path):
    settings = 'max_new_tokens = 40\ntemperature = 1.0\nopening = "Well,"\n'
    path = write_experiment(tmp_path, "smollm2-135m", settings, QUESTIONS[:1])
    edit(path, "[[datasets]]", 'steps = "sentence"\n[[datasets]]')
    assert list(computed(cli("tables", path).stderr)) == ["generate", "judge"]
    cli("generate", path, "--out", "apart")
    assert record_files("probes", "apart") == []
    assert computed(cli("probe", path, "--out", "apart").stderr) == {"probe": 3}
    warm, apart = cotdyn.load("outputs/mine"), cotdyn.load("apart/mine")
    assert warm.response.tolist() == apart.response.tolist() and warm.step_ends.map(len).max() > 1
    np.testing.assert_allclose(np.concatenate(warm.logprobs), np.concatenate(apart.logprobs), atol=1e-4, rtol=0)
    assert [file.parent.name for file in record_files("probes")] == [record_files("probes", "apart")[0].parent.name]


@pytest.mark.parametrize(("settings", "stop_at"), [(SAMPLED, 45), (BUDGETED, 15), (BUDGETED, 45)])
def test_a_stopped_trace_goes_on_to_the_same_tokens(cli, toy, tmp_path, passes, settings, stop_at):
    path = write_experiment(tmp_path, toy, settings)
    cli("tables", path, "--out", "unbroken")
    whole = passes["count"]
    passes.update(count=0, stop_at=stop_at)
    cli("tables", path, status=143)
    assert len(record_files("drafts")) == 1
    passes.update(count=0, stop_at=None)
    cli("tables", path)
    assert passes["count"] <= whole - stop_at + 10  # the prompts take some passes again
    assert_same_results("unbroken/mine", "outputs/mine")
    assert record_files("drafts") == record_files("drafts", "unbroken") == []


def test_drafts_outlast_a_run_of_other_traces_but_not_a_purge(cli, toy, tmp_path, passes):
    path = write_experiment(tmp_path, toy, SAMPLED)
    passes["stop_at"] = 30
    cli("tables", path, status=143)
    passes["stop_at"] = None
    cli("tables", path, "--limit", 1)
    assert record_files("drafts") != []
    cli("purge", path, input="y\n")
    assert record_files("drafts") == []
