"""Samples, controls and comparisons as stages: cached, resumed, in shards, served, imported and bundled."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import cotdyn
from cotdyn.config import reading as experiments
from cotdyn.config.options import Options
from cotdyn.controls import NAMES as CONTROLS
from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.judging import judge_missing
from cotdyn.pipeline.opening import make_run
from cotdyn.pipeline.survey import prepare
from tests.engines.test_served import chat, completions
from tests.support import doubles
from tests.support.compare import assert_same_results, contents
from tests.support.experiments import (
    QUESTIONS,
    TOY,
    append,
    computed,
    edit,
    model_section,
    record_files,
    table,
    write_experiment,
    write_questions,
)

FIXTURE = Path(__file__).parents[1] / "fixtures/controls"
SMALL = 'controls = [{ id = "resample", limit = 2, steps = 1, continuations = 2 }]\n'
EVERYTHING = ("--samples", 2, "--controls", "all")
KINDS = {"obeys": ("obeys", "temperature = 1"), "rewriter": ("rewriter", "")}


@pytest.fixture
def sampler(toy, tmp_path):
    path = write_experiment(tmp_path, toy, TOY + "temperature = 1\n", QUESTIONS[:3])
    path.write_text(SMALL + path.read_text())
    return path


@pytest.fixture
def scripted(toy, tmp_path, monkeypatch):
    """With every control, and rewrites that can be used."""
    doubles.install(monkeypatch)
    path = doubles.experiment(tmp_path / "mine.toml", toy, KINDS, 4, SMALL)
    return path, "--models", "obeys", "--controls", "all,mistake:rewriter,paraphrase:rewriter"


def test_more_samples_and_controls_add_to_a_run_and_change_nothing(cli, sampler):
    cli("tables", sampler, "--controls", "none")
    first = cotdyn.load("outputs/mine")
    result = cli("run", sampler, *EVERYTHING)
    assert computed(result.stderr)["generate"] == len(first) == 9
    both = cotdyn.load("outputs/mine")
    assert first.pop("rotated_logprobs").isna().all() and both.pop("rotated_logprobs").count() == 3
    pd.testing.assert_frame_equal(both[both["sample"] == 0].reset_index(drop=True), first)
    assert both.response.nunique() == 18 and both.groupby("question_id").cue_target.nunique().tolist() == [1] * 3
    page = Path("outputs/mine/report.html").read_text()
    for name in (*CONTROLS, "noise", "early_answering"):
        assert table(name).missing.sum() == 0
        assert f'<table class="{name}">' in page or name in re.search("which their files give: (.*)", page)[1]
        assert Path(f"paper_figures/mine/{name}.pdf").exists()
    assert "is up to date" in cli("run", sampler, *EVERYTHING).stderr
    assert computed(cli("tables", sampler, "--controls", "drop,rotate").stderr) == {}
    assert not Path("outputs/mine/tables/filler.csv").exists()


def test_cued_samples_and_a_controls_datasets_narrow_what_is_computed(cli, sampler, tmp_path):
    write_questions(tmp_path / "other.jsonl", QUESTIONS[3:])
    append(sampler, '[[datasets]]\nfile = "other.jsonl"\n')
    edit(sampler, SMALL, 'controls = [{ id = "filler", datasets = ["other"] }]\n')
    result = cli("run", sampler, "--samples", 3, "--cued-samples", 1)
    assert computed(result.stderr).items() >= {"generate": 4 * (3 + 1 + 1), "probe edits": 3}.items()
    assert table("coverage").n.tolist() == [9, 3, 3, 3, 1, 1] and not table("coverage").missing.any()
    assert table("noise").pairs.tolist() == [9, 9, 3, 3] and table("filler").dataset.tolist() == ["other"]
    assert not Path("outputs/mine/tables/faithful_at_k.csv").exists()
    assert computed(cli("run", sampler, "--samples", 3, "--datasets", "quiz").stderr)["generate"] == 3 * 4
    assert table("filler").empty
    edit(sampler, '["other"]', '["others"]')
    assert "Did you mean 'other'" in cli("run", sampler, status=1).stderr


def test_shards_and_stages_give_the_whole_runs_results(cli, scripted):
    cli("tables", *scripted, "--out", "whole")
    assert "8 traces are not there to edit yet" in cli("controls", *scripted[:3], "--controls", "rotate,drop").stderr
    cli("generate", *scripted, "--shard", "0/2")
    cli("probe", *scripted, "--shard", "0/2")
    cli("controls", *scripted, "--shard", "0/2")
    assert cli("jobs", *scripted, "--shards", 2).stdout.startswith("model\tobeys\t0\t1\n")
    cli("tables", *scripted[:3], "--controls", "none")
    assert "records are missing" in cli("run", *scripted, "--no-compute", status=1).stderr
    assert table("mistake").missing.item() == table("filler").missing.item() == 2
    assert re.search(r"paraphrase +obeys +partial", cli("status", *scripted).stdout)
    cli("run", *scripted, "--shard", "1/2")
    assert "model" not in cli("jobs", *scripted, "--shards", 2).stdout
    assert set(computed(cli("tables", *scripted).stderr)) <= {"judge"}
    assert_same_results("outputs/mine", "whole/mine")


def test_lost_records_are_made_again_and_no_others(cli, sampler):
    cli("tables", sampler, "--controls", "resample,drop")
    before = {name: table(name) for name in ("resample", "drop")}
    for kind in ("probes", "edits"):
        shutil.rmtree(f"outputs/cache/{kind}")
    assert set(computed(cli("tables", sampler, "--controls", "resample,drop").stderr)) == {"probe", "probe edits"}
    for name, frame in before.items():
        pd.testing.assert_frame_equal(table(name), frame, atol=1e-4)


def test_doctor_states_each_cost_beforehand(cli, scripted):
    def stated():
        rows = re.findall(r"^(\w+) +(\d+) +(\d+) +(\d+) +[\d.]+ *$", cli("doctor", *scripted).stdout, re.M)
        return {name: list(map(int, counts)) for name, *counts in rows}

    guessed = stated()
    cli("tables", *scripted[:3], "--controls", "none")
    known = stated()
    for name, counts in {
        "screen": [32, 0, 0],
        "filler": [4, 0, 0],
        "resample": [0, 8, 0],
        "mistake": [0, 8, 4],
    }.items():
        assert guessed[name] == known[name] == counts
    done = computed(cli("controls", *scripted).stderr)
    assert done["probe edits"] + done["probe padded"] == known["total"][0] - known["rotate"][0]
    assert done["rewrite"] == known["total"][2] and done["continue"] <= known["total"][1]
    assert stated()["total"] == [0, 0, 0]


def test_a_bundle_rebuilds_the_controls_without_a_private_text(cli, scripted):
    edit(scripted[0], 'file = "quiz.jsonl"', 'file = "quiz.jsonl"\nprivate = true')
    cli("tables", *scripted)
    cli("bundle", *scripted, "--bundle", "run.zip")
    cli("tables", "--bundle", "run.zip", "--out", "elsewhere")
    assert contents("elsewhere/mine") == contents("outputs/mine")
    with zipfile.ZipFile("run.zip") as archive:
        stored = [
            pd.read_parquet(archive.open(name)).to_csv() for name in archive.namelist() if name.endswith("parquet")
        ]
        assert any(name.startswith("rewrites/") for name in archive.namelist())
    assert not any("lean to" in text or "Which, " in text for text in stored)
    cli("purge", scripted[0], "--yes")
    assert record_files("rewrites") == record_files("edits") == record_files("padded") == []


def test_what_was_stored_still_opens_under_its_keys(cli):
    """The fixture is never regenerated."""
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    run = make_run(*experiments.read("controls.toml"), Options(), computing=False)
    joined = prepare(run).joined
    judge_missing(joined, run.judge, run.folder)  # by keywords, whose rules have a version
    assert all(row.complete for row in joined.traces) and joined.missing_edits == 0
    frames = products.analyse(Frames(joined)).frames
    frames["screen"] = frames["screen"].query("read != 'padded, sees all'").reset_index(drop=True)
    expected = json.loads((FIXTURE / "tables.json").read_text())
    # Its judge is keywords, which give mentions and no score.
    del expected["noise"]["measured_score"]
    del expected["faithful_at_k"]
    for name, columns in expected.items():
        found = frames[name][list(columns)]
        pd.testing.assert_frame_equal(found, pd.DataFrame(columns), check_dtype=False, atol=1e-6, obj=name)


def test_a_server_serves_all_but_the_padded_rows(cli, experiment, toy, server):
    server.reply, options = completions(toy), ("--limit", 2, "--controls", "screen,filler,drop,transplant,mistake")
    cli("tables", experiment, *options, "--out", "local")
    cli("tables", experiment, *options, "--engine", "openai")
    assert set(table("screen").read) == {"at its end"}
    for name in ("filler", "drop", "transplant", "mistake"):
        ours, theirs = (table(name, f"{out}/mine").drop(columns="provenance") for out in ("outputs", "local"))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-3)


def test_a_chat_service_is_left_out_by_name_and_still_samples(cli, experiment, server):
    server.reply = chat()
    model = '[[models]]\nsource = "big"\nchat_only = true\nthinking = true\n'
    experiment.write_text(f'engine = "openai"\n{model}[[datasets]]\nfile = "quiz.jsonl"')
    result = cli("run", experiment, *EVERYTHING)
    assert "filler leaves out big: its server only chats" in result.stderr and table("filler").empty
    assert (
        table("noise").flip.tolist() == [0, 0] and "big is left out" in Path("outputs/mine/tables/drop.md").read_text()
    )
    assert "gives probabilities" in cli("screen", experiment, status=1).stderr


def test_imported_traces_take_the_controls_that_only_probe(cli, toy):
    shutil.copytree(FIXTURE.with_name("imported"), "outputs")
    result = cli("tables", "mine", "--model", toy, "--controls", "all")
    assert "resample leaves out" in result.stderr and table("resample").empty
    assert table("filler").n.sum() > 0 and table("transplant").n.sum() > 0
    assert "Leave out --samples" in cli("tables", "mine", "--samples", 2, status=1).stderr


def test_traces_that_are_no_replicates_get_a_message(cli, experiment, toy):
    assert "toy takes one sample, not 3" in cli("status", experiment, "--samples", 3).stderr
    assert "Warning" not in cli("status", experiment).stderr
    append(experiment, model_section(toy, "again") + model_section(toy, "warm", TOY + "temperature = 1\n"))
    said = cli("status", experiment).stderr
    assert "toy and again give the same traces" in said and "warm" not in said


@pytest.mark.parametrize(
    ("top", "options", "message"),
    [
        ("", ("--controls", "filer"), "Did you mean 'filler'?"),
        ("", ("--controls", "drop:big"), "Only mistake and paraphrase name a model"),
        ("", ("--controls", "mistake:nobody"), "'nobody' is not a folder"),
        ("", (), "names no controls"),
        ('controls = ["filer"]', (), "Did you mean 'filler'?"),
        ('controls = ["drop", "drop"]', (), "2 controls have the id 'drop'"),
        ('controls = [{ id = "filler", steps = 2 }]', (), "filler has no `steps`"),
        ("padding = 4", (), "It belongs under `controls`"),
        ('controls = [{ name = "drop" }]', (), "its `id` is missing"),
        ('controls = [{ id = "drop", step = 2 }]', (), "drop has no `step`; it takes datasets, limit, steps"),
        ("samples = 0", (), "samples: Input should be greater than 0"),
        ("samples = 100000", (), "less than or equal to 1000"),
        ('cue_target = "right"', (), "Choose from: gold, uniform, wrong"),
    ],
)
def test_mistakes(cli, experiment, top, options, message):
    experiment.write_text(f"{top}\n{experiment.read_text()}")
    assert message in cli("controls", experiment, *options, status=1).stderr


def test_comparing_models_cues_and_runs(cli, toy, tmp_path, monkeypatch):
    doubles.install(monkeypatch)
    path = doubles.experiment(tmp_path / "mine.toml", toy, {kind: (kind, "") for kind in ("ignores", "silent")}, 12)
    cli("tables", path, "--cue-target", "wrong")

    def differences(*sides, run="mine"):
        assert "A − B" in cli("compare", *sides).stdout
        return table("compare", f"outputs/{run}").set_index(["model", "cue", "measure"])

    by_model = differences("silent", "mine:ignores").difference["silent"]
    assert (by_model["none"] == 0).all() and by_model["professor"][["post_cot", "switched"]].tolist() == [-1, 1]
    by_cue = differences("outputs/mine:professor", "mine").xs("on_target", level="measure")
    assert by_cue.difference.tolist() == [0, 1] and (by_cue.difference_low > 0).tolist() == [False, True]
    assert Path("paper_figures/mine/compare.pdf").exists()

    shutil.copy(path, "other.toml")
    cli("tables", "other.toml", "--cue-target", "gold", "--limit", 5, "--models", "silent")
    row = differences("other.toml", "mine", run="other").loc["silent", "professor", "post_cot"]
    assert row[["a", "b", "difference", "n", "left_out"]].tolist() == [1, 0, 1, 5, 7]
    for arguments, message in {
        ("mine", "mine"): "the same traces",
        ("silent", "ignores"): "Several runs have silent",
        ("mine:silnet", "mine"): "Did you mean 'silent'?",
        ("min", "mine"): "Did you mean 'mine'?",
        ("mine:silent:ignores", "mine"): "two models",
        ("mine", "other", "--name", "accuracy"): "Choose another --name",
        ("mine", "other", "--name", "../up"): "Choose another --name",
    }.items():
        assert message in cli("compare", *arguments, status=1).stderr
