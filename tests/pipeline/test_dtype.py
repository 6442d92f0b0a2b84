"""--dtype: each precision has its own records, and int8 is named wherever its results are."""

from pathlib import Path

import numpy as np
import pytest

import cotdyn
from cotdyn.config.options import Options
from cotdyn.config.reading import read
from cotdyn.models import costs
from cotdyn.pipeline.opening import make_run
from tests.support.experiments import TOY, append, computed, model_section, write_experiment
from tests.support.models import random_model

LABEL = "Computed in int8"


def test_int8_has_records_of_its_own_and_every_result_says_so(cli, experiment):
    first = computed(cli("generate", experiment).stderr)
    result = cli("run", experiment, "--dtype", "int8", "--judge", "local", "--bare")
    assert computed(result.stderr)["generate"] == first["generate"] and LABEL in result.stdout
    assert "toy (local, a tiny model, int8)" in " ".join(
        cli("tables", experiment, "--dtype", "int8", "--judge", "local").stdout.split()
    )
    tables = [path for path in Path("outputs/mine/tables").iterdir() if path.suffix in (".md", ".csv", ".tex")]
    captions = list(Path("paper_figures/mine").glob("*.txt"))
    assert len(tables) > 20 and len(captions) > 3
    for path in [*tables, *captions, Path("outputs/mine/report.html")]:
        assert LABEL in path.read_text(), path
    rough = cotdyn.load("outputs/mine")
    assert rough.int8.all() and "int8" in cotdyn.plot_trace(rough.iloc[0]).axes[0].get_title()

    back = cli("tables", experiment)
    assert "toy last ran in int8" in back.stderr and "generate" not in computed(back.stderr)
    exact = cotdyn.load("outputs/mine")
    assert LABEL not in back.stdout and not exact.int8.any()
    assert 0 < np.abs(np.subtract(exact.logprobs[0][0], rough.logprobs[0][0])).max() < 1
    assert computed(cli("probe", experiment, "--dtype", "int8").stderr) == {}


def test_purge_deletes_only_the_dtype_that_it_is_told(cli, quick, experiment):
    arguments = ["run", experiment, "--limit", "2", "--controls", "paraphrase"]
    cli(*arguments)
    assert "rewrite" in computed(cli(*arguments, "--dtype", "int8").stderr)
    assert "toy in int8" in cli("status", experiment, "--dtype", "int8").stdout
    assert "Nothing was deleted" in cli("purge", experiment, "--yes", status=1).stderr
    cli("purge", experiment, "--yes", "--dtype", "float32")
    assert Path("outputs/mine/tables/accuracy.csv").exists()
    assert computed(cli(*arguments, "--dtype", "int8").stderr) == {}
    assert "generate" in computed(cli(*arguments).stderr)


def test_a_comparison_names_its_int8_side(cli, quick, toy, experiment):
    append(experiment, model_section(toy, "rough", TOY + 'dtype = "int8"'))
    cli("run", experiment, "--limit", "2")
    assert "mine:rough (int8) minus mine:toy" in " ".join(cli("compare", "mine:rough", "mine:toy").stdout.split())


def test_an_import_keeps_its_probers_dtype(cli, quick, toy):
    Path("theirs.jsonl").write_text(
        '{"prompt": "Which?\\nA. x\\nB. y", "labels": ["A", "B"], "answer": "A", "response": "One.\\n\\nAnswer: A"}\n'
    )
    cli("import", "theirs.jsonl", "--model", toy, "--dtype", "int8")
    shown = cli("tables", "theirs")
    assert LABEL in shown.stdout and computed(shown.stderr) == {}
    cli("import", "theirs.jsonl", "--dtype", "float32")
    assert LABEL not in cli("tables", "theirs").stdout
    assert computed(cli("probe", "theirs", "--dtype", "int8").stderr) == {}
    assert LABEL in cli("tables", "theirs").stdout


@pytest.mark.parametrize(("done", "is_offered"), [(1, True), (3, False)])
def test_int8_is_not_offered_once_going_on_is_faster(cli, experiment, monkeypatch, done, is_offered):
    monkeypatch.setattr(costs, "cpu_hours", lambda model, traces, cores: traces * (0.5 if model.is_int8 else 1))
    cli("generate", experiment, "--limit", done)
    cli("probe", experiment, "--limit", done)
    shown = " ".join(cli("doctor", experiment).stdout.split())
    assert ("hours become about 6.0" in shown) == ("DTYPE=int8" in shown) == is_offered


def test_doctor_refuses_a_mixture_of_experts(cli, tmp_path):
    experiment = write_experiment(tmp_path, random_model(tmp_path / "experts", "mixtral", num_local_experts=2))
    assert "mixture of experts" in cli("doctor", experiment, "--dtype", "int8", status=1).stderr


def test_one_question_names_int8(cli, toy):
    shown = cli("trace", "Why?", "--model", toy, "--max-new-tokens", "4", "--dtype", "int8").stdout
    assert "(a tiny model, int8)" in shown


@pytest.mark.parametrize(("dtype", "counts"), [(None, True), ("bfloat16", True), ("int8", False)])
def test_int8_is_never_one_of_the_papers_models(tmp_path, dtype, counts):
    run = make_run(*read("paper"), Options(dtype=dtype, out=tmp_path))
    assert [model.as_published for model in run.models] == [counts] * 8


def test_a_dtype_that_could_have_no_effect_is_refused(cli, experiment):
    served = cli("run", experiment, "--base-url", "http://127.0.0.1:1/v1", "--dtype", "int8", status=1)
    assert "A server decides its own model's precision" in served.stderr
    bundled = cli("tables", "--bundle", cotdyn.plumbing.SHIPPED / "records/pilot.zip", "--dtype", "int8", status=1)
    assert "Leave out --dtype" in bundled.stderr
