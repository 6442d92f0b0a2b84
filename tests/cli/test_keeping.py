"""`clean` and `bundle` destroy nothing that they were not asked to."""

from pathlib import Path

import pytest

from cotdyn.pipeline import ledger
from tests.support.compare import contents
from tests.support.experiments import append, record_files
from tests.support.imports import ROWS, save

TABLES = Path("outputs/mine/tables")


@pytest.fixture
def built(cli, quick):
    cli("import", save("mine.jsonl"))


@pytest.mark.parametrize("option", ["--models", "--datasets"])
def test_clean_refuses_an_option_that_it_cannot_honour(cli, built, option):
    before = contents(TABLES)
    assert f"Leave out {option}" in cli("clean", "mine", option, "big", status=2).stderr
    assert contents(TABLES) == before != {}


def test_clean_keeps_a_file_that_it_did_not_write(cli, built):
    (TABLES / "accuracy.csv").write_text("My own numbers.")
    (TABLES / "notes.md").write_text("My own notes.")
    assert "Kept 1 files" in cli("clean").stderr
    assert sorted(path.name for path in TABLES.iterdir()) == ["accuracy.csv", "notes.md"]


def test_clean_finds_what_a_killed_build_wrote(cli, quick, monkeypatch):
    write = ledger.write_atomic

    def dying(path, data):
        if len(list(TABLES.glob("*"))) == 3:
            (TABLES / f".{'0' * 32}.tmp").write_bytes(data[:9])
            raise SystemExit(137)
        write(path, data)

    monkeypatch.setattr(ledger, "write_atomic", dying)
    cli("import", save("mine.jsonl"), status=137)
    assert "Removed 3 built files" in cli("clean").stderr
    assert not TABLES.exists()


def test_bundle_replaces_only_a_bundle_whose_records_it_holds(cli, built):
    Path("thesis.zip").write_text("Years of work.")
    assert "is not a cotdyn bundle" in cli("bundle", "mine", "--bundle", "thesis.zip", status=1).stderr
    assert Path("thesis.zip").read_text() == "Years of work."

    cli("bundle", "mine", "--bundle", "mine.zip")
    cli("bundle", "mine", "--bundle", "mine.zip")
    whole = Path("mine.zip").read_bytes()
    cli("import", save("other.jsonl", ROWS[:2]))
    assert "that this one would lack" in cli("bundle", "other", "--bundle", "mine.zip", status=1).stderr
    assert Path("mine.zip").read_bytes() == whole


def test_clean_does_not_take_half_a_name_for_every_run(cli, built):
    assert "give --model and --questions" in cli("clean", "--questions", "quiz.csv", status=1).stderr
    assert contents(TABLES)


def test_purge_needs_no_judge(cli, experiment):
    cli("generate", experiment, "--limit", 1)
    append(experiment, '[judge]\nkind = "local"\nmodel = "./gone"\n')
    cli("purge", experiment, "--yes")
    assert record_files("traces") == []
