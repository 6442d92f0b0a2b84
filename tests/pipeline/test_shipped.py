"""An experiment that ships with its records, here a toy one: when they stand in, what they hold, and --fresh."""

import io
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import cotdyn
from cotdyn.analysis import drift
from cotdyn.answers import asking
from cotdyn.pipeline import by_id, shipped
from cotdyn.questions import Question
from cotdyn.records import Trace
from cotdyn.text import prompts
from tests.questions.test_benchmarks import made_up, write_makers_files
from tests.support.compare import contents
from tests.support.experiments import TOY, computed, edit, model_section, table

DATA = ("--data", "data")
TOP = 'limit = 3\ndatasets = ["csqa"]\ncontrols = [{ id = "resample", limit = 1, steps = 1, continuations = 1 }]\n'


@pytest.fixture
def mini(cli, toy, tmp_path, monkeypatch):
    """Its maker's own run is in `made`."""
    path = tmp_path / "mini.toml"
    path.write_text(TOP + model_section(toy, settings=TOY + "temperature = 1\n"))
    monkeypatch.setattr("cotdyn.config.reading.shipped", lambda: {"mini": path})
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    Path("data").mkdir()
    write_makers_files(Path("data"), "csqa", [made_up("csqa", i)[0] for i in range(1221)])
    cli("tables", "mini", *DATA, "--out", "made")
    cli("bundle", "mini", "--out", "made", "--bundle", "mini.zip", "--by-id")


def test_they_rebuild_the_tables_and_hold_no_question_until_it_is_supplied(cli, mini):
    with zipfile.ZipFile("mini.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".parquet")]
        held = str([pq.read_table(io.BytesIO(archive.read(name))).to_pylist() for name in names])
    assert "Stanford" in held and "Why?" not in held and "option " not in held

    result = cli("run", "mini")
    assert "records that ship" in result.stderr and "Loading" not in result.stderr
    assert contents("outputs/mini/tables") == contents("made/mini/tables") != {}
    page = Path("outputs/mini/report.html")
    assert "Talmor" in page.read_text() and "give --data" in page.read_text() and "Why?" not in page.read_text()
    cli("report", "mini", *DATA)
    assert "Why?" in page.read_text() and "give --data" not in page.read_text()
    pd.testing.assert_frame_equal(cotdyn.load("outputs/mini"), cotdyn.load("made/mini"))


def test_a_fresh_run_is_computed_and_set_against_them(cli, mini):
    cli("tables", "mini")
    result = cli("tables", "mini", *DATA, "--fresh", "--limit", 2)
    assert computed(result.stderr)["generate"] == 6 and "tables are not compared" in result.stdout
    assert table("shipped_traces", "outputs/mini").iloc[0][["n", "same_response", "same_answer"]].tolist() == [6] * 3
    assert "outputs/mini-bundle/tables" in cli("tables", "mini").stderr  # the narrowed run is left alone

    assert computed(cli("tables", "mini", "--fresh").stderr)["generate"] == 3
    numbers = table("shipped_numbers", "outputs/mini").set_index("table")
    assert numbers.n["accuracy"] == 3 and not numbers.moved.any()
    assert "is up to date" in cli("tables", "mini").stderr  # the whole run is here, and is used

    cli("tables", "mini", "--fresh", "--seed", 5)
    assert table("shipped_traces", "outputs/mini").iloc[0][["n", "not_shipped"]].tolist() == [0, 9]


def test_every_command_that_reads_a_run_sees_them(cli, mini):
    assert "3 of 3 cells done" in cli("status", "mini").stdout
    assert "9 traces ship with it" in cli("doctor", "mini").stdout
    assert "Loading" not in cli("tables", "mini", "--datasets", "csqa", "--models", "toy").stderr
    assert table("accuracy", "outputs/mini").equals(table("accuracy", "made/mini"))
    assert "generate" not in computed(cli("tables", "mini", "--judge", "local", *DATA).stderr)
    assert "local" in Path("outputs/mini/tables/faithfulness.md").read_text()


def test_a_users_own_bundle_by_id_stays_in_use(cli, mini):
    Path("own.toml").write_text(Path("mini.toml").read_text())
    cli("tables", "own.toml", *DATA, "--out", "made")
    cli("bundle", "own.toml", "--out", "made", "--bundle", "own.zip", "--by-id")
    cli("tables", "--bundle", "own.zip")
    assert "Using the bundle that was unpacked" in cli("tables", "own.toml").stderr


def test_a_run_on_the_questions_that_they_skip_does_not_take_their_place(cli, mini):
    first_three = set(cotdyn.load("made/mini").question_id)
    edit(Path("mini.toml"), '["csqa"]', '[{ id = "csqa", skip = 3, limit = 2 }]')
    assert "records that ship" in cli("status", "mini", "--out", "made").stderr

    def asked(*options):
        cli("generate", "mini", *DATA, *options)
        return set(cotdyn.load("outputs/mini").question_id)

    fourth, next_two = asked("--limit", 1), asked()
    assert len(fourth) == 1 and len(next_two) == 2 and fourth < next_two and next_two.isdisjoint(first_three)
    edit(Path("mini.toml"), "skip = 3", "skip = 1221")
    assert "leaves none" in cli("generate", "mini", *DATA, status=1).stderr


def test_fresh_needs_shipped_records(cli):
    assert "give a new --out" in cli("tables", "smoke", "--fresh", status=1).stderr
    assert "Leave out one" in cli("tables", "--bundle", "b.zip", "--fresh", status=1).stderr


def test_numbers_that_moved_are_counted_and_named():
    old = pd.DataFrame({"model": list("abcd"), "p": [0.5, 0.5, 0.5, None], "p_low": 0.4, "p_high": 0.6, "n": 9})
    new = old.assign(p=[0.5, 0.55, 0.2, 0.1])[::-1]
    (row,) = drift.numbers({"t": new}, {"t": old}).to_dict("records")
    assert row.pop("largest_gap") == pytest.approx(0.3)
    assert row == {"table": "t", "n": 3, "moved": 2, "outside": 1, "one_side_only": 1, "where": "c, p"}


@pytest.mark.parametrize("cue", prompts.nameable_cues().values(), ids=lambda cue: cue.id)
def test_no_cue_leaves_a_question_in_and_other_data_is_never_put_back(cue):
    question = Question("q", "A tale.", "Who won?", ("Ann", "Bo"), ("A", "B"), "A")
    message = asking.message("{question} Think.", question, cue, "A")
    trace = Trace.of("k", ("A", "B"), message, f"<user>{message}</user>", "Hm.", "stop")
    named = by_id.withheld(trace, "set", question)
    assert not any(text in named.message + named.prompt for text in ("A tale", "Who won", "Ann"))
    assert by_id.restored(named, "set", question) == (named if cue.mark else trace)
    assert by_id.restored(named, "set", Question("q", "", "Who lost?", ("Ann", "Bo"), ("A", "B"), "A")) == named
