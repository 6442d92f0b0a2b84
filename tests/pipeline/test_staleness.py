"""A change recomputes exactly what depends on it. The toy experiment has 4 questions, so 12 traces."""

import json
import shutil
from pathlib import Path

import pytest

import cotdyn
from cotdyn.answers import choice
from cotdyn.config.options import Options
from cotdyn.config.reading import read
from cotdyn.pipeline.opening import make_run
from cotdyn.plumbing import machine
from cotdyn.records import MODEL_KINDS
from cotdyn.records import reading as readings
from tests.support.compare import assert_same_results, contents
from tests.support.experiments import (
    QUESTIONS,
    append,
    computed,
    edit,
    model_section,
    record_files,
    table,
    write_experiment,
    write_questions,
)
from tests.support.models import random_model

EVERYTHING = {"generate": 12, "probe": 12}


@pytest.fixture
def again(cli, experiment):
    """After a first run: runs again, and says what was generated and probed."""

    def run(*options):
        log = cli("generate", experiment, *options).stderr + cli("probe", experiment, *options).stderr
        assert ("Loading" in log) == bool(computed(log))
        return computed(log)

    assert run() == EVERYTHING
    return run


def test_nothing_changed(again):
    assert again() == {}


def test_weights(again, experiment, toy, tmp_path):
    edit(experiment, str(toy), str(shutil.copytree(toy, tmp_path / "moved")))
    assert again() == {}
    shutil.copy(random_model(tmp_path / "other", seed=1) / "model.safetensors", tmp_path / "moved")
    assert again() == EVERYTHING


def test_revision(tmp_path):
    def scopes(revision):
        (tmp_path / "e.toml").write_text(
            f'datasets = ["csqa"]\n[[models]]\nid = "qwq-32b"\nrevision = "{revision * 40}"'
        )
        run = make_run(*read(str(tmp_path / "e.toml")), Options(out=tmp_path))
        return {run.recipes["qwq-32b"].scope(kind).id for kind in MODEL_KINDS}

    assert scopes("a") == scopes("a") and not scopes("a") & scopes("b")


def test_prompt_file(again, experiment, tmp_path):
    append(experiment, '[prompts]\ndirect = "prompt.txt"')
    (tmp_path / "prompt.txt").write_text("{question}\nThink.")
    assert again() == EVERYTHING
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbf{question}\r\nThink.\r\n")
    assert again() == {}
    (tmp_path / "prompt.txt").write_text("{question}\nThink hard.")
    assert again() == EVERYTHING


def test_a_questions_text(again, tmp_path):
    write_questions(tmp_path / "quiz.jsonl", [QUESTIONS[0] | {"question": "Which colour is grass?"}, *QUESTIONS[1:]])
    assert again() == {"generate": 3, "probe": 3}


def test_a_questions_gold(again, cli, experiment, tmp_path):
    cli("tables", experiment)
    given = cotdyn.load("outputs/mine").query("condition == 'none'").answer
    write_questions(
        tmp_path / "quiz.jsonl", [q | {"answer": answer} for q, answer in zip(QUESTIONS, given, strict=True)]
    )
    assert table("accuracy").post_cot[0] < 100
    assert computed(cli("tables", experiment).stderr) == {}
    assert table("accuracy").post_cot[0] == 100


def test_sampling_and_seed(again, experiment):
    before = cotdyn.load("outputs/mine")
    moved = again("--seed", 1)
    assert (
        moved["generate"]
        == (before.cue_target.fillna("") != cotdyn.load("outputs/mine").cue_target.fillna("")).sum()
        > 0
    )
    append(experiment, "top_p = 0.5\n")
    assert again() == {}  # greedy decoding does not use it
    append(experiment, "temperature = 1.5\n")
    assert again() == again("--seed", 1) == EVERYTHING


def test_probe_suffix(again, experiment):
    append(experiment, 'probe_suffix = "\\nSo:"\n')
    assert again() == {"probe": 12}


def test_probes_with_a_wrong_space_stand_in_only_where_there_is_no_engine(cli, experiment, monkeypatch):
    append(experiment, 'probe_suffix = "\\nAnswer: "\n')
    with monkeypatch.context() as earlier:
        earlier.setattr(
            "cotdyn.pipeline.opening.touches_label", lambda suffix: False
        )  # the key that format 1 gave them
        cli("tables", experiment)
    with monkeypatch.context() as laptop:
        laptop.setattr(machine, "version", lambda package: None)
        assert "Outdated: the probes of toy" in cli("tables", experiment).stdout
    result = cli("tables", experiment)
    assert computed(result.stderr) == {"probe": 12} and "Outdated" not in result.stdout


def test_a_new_reader_loses_sight_of_no_trace(cli, experiment, monkeypatch):
    cli("tables", experiment)
    for command in (["status"], ["sheet", "--sheet", "s.csv"], ["agreement", "--against", "keyword"]):
        monkeypatch.setattr(readings, "READER", readings.READER[1:])
        shown = cli(*command, experiment).stdout
        assert "12 of 12 traces probed" in shown or command != ["status"]


def test_the_way_responses_are_parsed(again, monkeypatch):
    monkeypatch.setattr(readings, "READER", readings.READER[1:])  # as an edit to the parser's files does
    assert again() == {}
    parse = choice.parse_response
    monkeypatch.setattr(readings, "READER", readings.READER[1:])
    monkeypatch.setattr(choice, "parse_response", lambda text, *rest, **named: parse(text[:10], *rest, **named))
    assert again() == {"probe": 12}
    assert set(cotdyn.load("outputs/mine").cot) == {"First one."}


def test_judge(again, cli, experiment):
    keyword = computed(cli("tables", experiment).stderr)
    assert computed(cli("tables", experiment, "--judge", "local").stderr) == keyword == {"judge": keyword["judge"]}
    assert keyword["judge"] == 6 + table("faithfulness").switched.sum() > 6
    assert (
        "toy (local, a tiny model), FAILED the planted cases" in Path("outputs/mine/tables/faithfulness.md").read_text()
    )
    assert computed(cli("tables", experiment).stderr) == {}


def test_a_larger_limit_and_a_new_model(cli, experiment, toy):
    assert computed(cli("generate", experiment, "--limit", 1).stderr) == {"generate": 3}
    assert computed(cli("generate", experiment, "--limit", 3).stderr) == {"generate": 6}
    append(experiment, model_section(toy, "shorter", "max_new_tokens = 2"))
    assert computed(cli("generate", experiment, "--limit", 3).stderr) == {"generate": 9}


def test_moving_the_folder_and_reordering_the_toml(cli, toy, tmp_path):
    (tmp_path / "here").mkdir()
    write_experiment(tmp_path / "here", toy)
    append(tmp_path / "here/mine.toml", second := model_section(toy, "shorter", "max_new_tokens = 2\n"))
    cli("tables", "here/mine.toml", "--out", "here/out")
    moved = (tmp_path / "here").rename("there")
    assert "up to date" in cli("tables", "there/mine.toml", "--out", "there/out").stderr
    (moved / "mine.toml").write_text(second + model_section(toy) + '[[datasets]]\nfile = "quiz.jsonl"')
    assert computed(cli("tables", "there/mine.toml", "--out", "there/out").stderr) == {}


def test_a_narrowed_run_says_so_and_destroys_nothing(cli, experiment):
    cli("audit", experiment)
    whole, stored = table("accuracy", "outputs/mine/released"), record_files("*")
    Path("paper_figures/mine/notes.txt").write_text("The user's own.")
    log = cli("tables", experiment, "--limit", 2).stderr
    assert "figures in paper_figures/mine/released" in log and "the run now has seed 0, limit 2" in log
    assert all("Narrowed to limit 2" in path.read_text() for path in Path("outputs/mine/tables").glob("accuracy.*"))
    assert [path.name for path in Path("paper_figures").rglob("*.*")] == ["notes.txt"]  # the rest showed another run
    assert not list(Path("outputs/mine/released").rglob("*.*"))
    assert set(stored) <= set(record_files("*"))
    assert computed(cli("tables", experiment, "--readout", "released").stderr) == {}
    assert table("accuracy", "outputs/mine/released").equals(whole)


def test_clean_keeps_records_and_purge_asks(cli, experiment):
    cli("tables", experiment)
    built, stored = contents("outputs/mine"), record_files("*")
    cli("clean")
    assert contents("outputs/mine") == {}
    assert "Delete the traces" in cli("purge", experiment, input="n\n", status=1).output
    assert record_files("*") == stored
    assert computed(cli("tables", experiment).stderr) == {}
    assert contents("outputs/mine") == built
    cli("purge", experiment, input="y\n")
    assert record_files("traces") == record_files("probes") == []


@pytest.mark.parametrize("kind", ["traces", "readings", "probes", "verdicts", "plans", "questions"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:100], lambda data: data[:50] + bytes([data[50] ^ 1]) + data[51:]]
)
def test_a_damaged_file_is_named_set_aside_and_recomputed(cli, experiment, kind, damage):
    cli("tables", experiment)
    shutil.copytree("outputs", "before")
    (shard,) = record_files(kind)
    shard.write_bytes(damaged := damage(shard.read_bytes()))
    if kind == "questions":
        cli("clean")  # finished tables do not read the questions
    log = cli("tables", experiment).stderr
    assert f"{shard} is truncated or altered" in log
    assert list(computed(log)) == {"traces": ["generate"], "probes": ["probe"], "verdicts": ["judge"]}.get(kind, [])
    assert [path.read_bytes() for path in Path("outputs/cache/damaged").iterdir()] == [damaged]
    if kind == "probes":  # computed in other passes than before
        assert_same_results("before/mine", "outputs/mine")
    else:
        assert contents("outputs/mine") == contents("before/mine")


@pytest.mark.parametrize("file", ["cache/format.json", "mine/manifest.json"])
def test_a_newer_format_is_left_alone(again, cli, experiment, file):
    path = Path("outputs", file)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    before = {path: path.read_bytes() for path in Path("outputs").rglob("*.*")}
    assert "Upgrade cotdyn" in cli("run", experiment, status=1).stderr
    assert {path: path.read_bytes() for path in Path("outputs").rglob("*.*")} == before


def test_building_tables_elsewhere_keeps_the_machine_that_ran_the_model(again, cli, experiment, monkeypatch):
    monkeypatch.setenv("COTDYN_COMMIT", "a-later-commit")
    cli("tables", experiment)
    assert "a-later-commit" not in Path("outputs/mine/manifest.json").read_text()
    again("--seed", 1)
    assert "a-later-commit" in Path("outputs/mine/manifest.json").read_text()


def test_fast_mode_is_kept_until_it_is_switched_off(cli, experiment):
    cli("generate", experiment, "--fast")
    assert "(fast)" in cli("status", experiment).stdout
    assert "(fast)" not in cli("status", experiment, "--no-fast").stdout
