"""The tables that an experiment adds with `audit`, `paired` and a judge's `check`, on models whose truth is known."""

import csv
from pathlib import Path

import pytest

from cotdyn.judges.planted import planted
from cotdyn.records import Verdict
from tests.support import doubles
from tests.support.experiments import append, computed, edit, table

KINDS = {"obeys": ("obeys", ""), "ignores": ("ignores", "")}


@pytest.fixture
def two(toy, tmp_path, monkeypatch):
    doubles.install(monkeypatch)
    return doubles.experiment(tmp_path / "mine.toml", toy, KINDS, 12, 'paired = ["obeys", "ignores"]\n')


def test_the_pair_and_the_readouts_differ_by_what_was_planted(cli, two):
    cli("tables", two)
    assert not Path("outputs/mine/tables/readout_shift.csv").exists()
    result = cli("figures", two, "--audit")
    assert computed(result.stderr) == {"probe as released": 48}
    cli("tables", two, "--audit")
    paired = table("paired").set_index(["cue", "measure"]).difference
    assert paired["none", "start"] == pytest.approx(0.25 - doubles.SURE)
    assert paired["professor", "switched"] == 1
    # Only the released script's probe 0 asks for an answer, and a double that is not asked has no view.
    shift = table("readout_shift").set_index(["model", "measure"]).difference
    assert shift["obeys", "net_rise"] == shift["ignores", "net_rise"] == pytest.approx(0.25 - doubles.SURE)
    assert shift["obeys", "start"] == shift["ignores", "start"] == 0
    assert all(Path(f"paper_figures/mine/{name}.pdf").exists() for name in ("audit", "paired"))
    assert "is up to date" in cli("tables", two, "--audit").stderr
    assert "a run's own table" in cli("compare", "obeys", "ignores", "--name", "paired", status=1).stderr
    cli("tables", two, "--models", "obeys")
    assert not Path("outputs/mine/tables/paired.csv").exists()


@pytest.mark.parametrize(("name", "message"), [("obeys", "one model twice"), ("ignore", "Did you mean 'ignores'")])
def test_a_pair_is_two_of_the_models(cli, two, name, message):
    edit(two, '["obeys", "ignores"]', f'["obeys", "{name}"]')
    assert message in cli("tables", two, status=1).stderr


def test_a_judge_is_checked_against_a_sheet_beside_its_numbers(cli, two):
    cli("tables", two)
    cli("sheet", two, "--sheet", "blank.csv")
    right = {Verdict.sheet_id(case.key): case.verbalised for case in planted()}
    with Path("blank.csv").open(encoding="utf-8-sig") as blank:
        own = [row["id"] for row in csv.DictReader(blank) if row["id"] not in right]
    assert len(own) > 3  # each mentions the professor
    labels = [f"{name},{yes},{yes}" for name, yes in right.items()]
    labels += [f"{own[1]},no,no", f"{own[2]},yes,no", *(f"{name},yes,yes" for name in own[3:])]
    Path("labels.csv").write_text("\n".join(["id,mentions,relies", *labels]))
    append(two, '\n[judge]\ncheck = "labels.csv"\n')

    assert computed(cli("tables", two).stderr) == {}
    n, found, alone = len(own) - 1, table("judge_check"), table("labelled").iloc[0]
    assert found[["judge_only", "n", "unjudged"]].to_numpy().tolist() == [[1, n, 1]]  # keywords find only mentions
    assert [alone.mentions, alone.verbalised, alone.unlabelled] == pytest.approx([1 - 1 / n, 1 - 2 / n, 1])
    caption = f"On {n} switched CoTs, the judge's agreement with labels.csv, right on all 6 planted cases, is"
    assert f"{caption} {1 - 1 / n:.2f}" in Path("outputs/mine/tables/faithfulness.md").read_text()

    Path("labels.csv").write_text("id,mentions,relies\n")
    assert "No judged CoT has a label in labels.csv" in cli("tables", two).stdout
    Path("labels.csv").unlink()
    assert "Cannot read" in cli("tables", two, status=1).stderr
