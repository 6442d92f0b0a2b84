"""Asking where a run stands writes nothing, and a command joins its records once."""

from pathlib import Path

import pytest

import cotdyn
from cotdyn.config.options import Options
from cotdyn.config.reading import read
from cotdyn.pipeline import plan, status
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.opening import make_run
from cotdyn.pipeline.survey import prepare
from tests.support.experiments import record_files
from tests.support.scripted import script


def everything():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}


def test_a_new_run_and_its_plan_write_nothing(cli, experiment):
    before, run = everything(), make_run(*read(str(experiment)), Options())
    assert [dataset.id for dataset in plan.make(run).unfetched] == ["quiz"]
    assert everything() == before


def test_questions_about_a_damaged_store_write_nothing(cli, experiment):
    cli("tables", experiment)
    survey = prepare(run := make_run(*read(str(experiment)), Options()))
    record_files("probes")[0].write_bytes(b"damaged")
    before = everything()
    assert cotdyn.load(run.folder).logprobs.isna().all()
    assert survey.needs().traces == {} and list(status.jobs(survey, 2)) == []
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    [
        "tables",
        "tables --judge local",
        "tables --readout released",
        "status",
        "doctor",
        "jobs",
        "bundle --bundle b.zip",
        "sheet --sheet s.csv",
    ],
)
def test_a_command_with_no_trace_or_probe_to_compute_joins_once(cli, experiment, monkeypatch, line):
    cli("generate", experiment)
    cli("probe", experiment, "--readout", "released")
    joins, join = [], Joined.__init__
    monkeypatch.setattr(Joined, "__init__", lambda *arguments: joins.append(1) or join(*arguments))
    cli(*line.split(), experiment)
    assert len(joins) == 1


@pytest.mark.parametrize(("readout", "message"), [("text", "no probed traces"), ("released", "no released-readout")])
def test_with_no_probes_nothing_is_analysed(cli, experiment, monkeypatch, readout, message):
    script(monkeypatch, lambda prompt: "One.\n\nAnswer: A")
    cli("generate", experiment)
    monkeypatch.delattr("cotdyn.pipeline.products.analyse")
    assert message in cli("run", experiment, "--no-compute", "--readout", readout, status=1).stderr
