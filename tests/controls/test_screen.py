"""`cotdyn screen` names each planted cause, and `verify` uses its records."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import cotdyn
from cotdyn.analysis.paper import paper_cells
from cotdyn.config import reading as experiments
from cotdyn.config.options import Options
from cotdyn.controls.rotations import rotation_key
from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.opening import for_screen, make_run
from cotdyn.pipeline.survey import prepare
from cotdyn.records import EditProbe
from cotdyn.text.readout import Readout
from tests.support import doubles, grid
from tests.support.experiments import TOY, computed, record_files, table, write_experiment

LEFT, THINKS = 'released_padding = "left"', "thinking = true"
PLANTED = {
    "sound": ("ignores", "", "none"),
    "padded": ("ignores", LEFT, "padding"),
    "unbatched": ("ignores", f"{LEFT}\nreleased_batch_size = 1", "padding, if batched"),
    "fussy": ("fussy", THINKS, "suffix"),
    "both": ("fussy", f"{THINKS}\n{LEFT}", "suffix and padding"),
    "own-suffix": ("ignores", 'probe_suffix = "\\n\\nLabel:"', "suffix"),
    "stubborn": ("stubborn", LEFT, "one letter"),
    "random": ("random", LEFT, "unexplained"),
}


def test_each_planted_cause_is_named(cli, toy, monkeypatch):
    doubles.install(monkeypatch)
    path = doubles.experiment(Path("mine.toml").absolute(), toy, {name: one[:2] for name, one in PLANTED.items()}, 20)
    result = cli("screen", path, "--padding", 30)
    causes = table("screen_causes").set_index("model")
    assert causes.cause.to_dict() == {name: one[2] for name, one in PLANTED.items()}
    assert causes.loc["padded", ["no_cot", "as_released"]].tolist() == [100, 25] and causes.as_released["sound"] == 100
    assert causes.as_released["unbatched"] == 100
    assert len(table("screen")) == len(PLANTED) * 2 * 3 * (1 + 4) and Path("paper_figures/mine/screen.png").exists()
    assert record_files("traces") == [] and "Incomplete" not in result.stdout
    assert computed(cli("screen", path, "--padding", 30).stderr) == {}


def screened(path):
    run = make_run(*experiments.read(str(path)), Options())
    edits = Frames(prepare(for_screen(run)).joined).edits()
    frames = [frame[frame.step == 0] for frame in (edits.probes, edits.padded)]
    return [frame.drop_duplicates("question_id", keep="last").set_index("question_id") for frame in frames]


@pytest.mark.parametrize(
    "opening", ["First one.\\n\\n", "A long first step. " * 40 + "\\n\\n"], ids=["in text", "on padding"]
)
@pytest.mark.parametrize("thinking", ["false", "true"])
def test_it_reads_what_the_two_readouts_read_first(cli, toy, tmp_path, thinking, opening):
    settings = TOY.replace("First one.\\n\\n", opening + "Answer: none.\\n\\n") + f"thinking = {thinking}\n{LEFT}\n"
    path = write_experiment(tmp_path, toy, settings + "temperature = 0\n")
    cli("generate", path)
    cli("probe", path, "--readout", "released")
    cli("controls", path, "--controls", "screen")
    first, padded = screened(path)
    frames = Frames(prepare(make_run(*experiments.read(str(path)), Options(readout=Readout.RELEASED))).joined)
    for text, released in zip(
        *(rows.query("condition == 'none'").itertuples() for rows in (frames.rows, frames.released)), strict=True
    ):
        np.testing.assert_allclose(first.logprobs[text.question_id][0], text.logprobs[0], atol=1e-4)
        np.testing.assert_allclose(padded.logprobs[text.question_id][1], released.logprobs[0], atol=1e-4)
        assert padded.on_padding[text.question_id][1] == released.on_padding[0] == (len(opening) > 100)


def test_a_probe_on_padding_is_read_by_both_rules(cli, experiment):
    cli("screen", experiment, "--padding", 400)
    rows = table("screen").query("rotation == 'all' and suffix == 'ours'").set_index("read")
    assert rows.on_padding.to_dict() == {"at its end": 0, "padded, sees all": 11, "padded, sees nothing": 11}
    assert abs(rows.entropy["padded, sees all"] - rows.entropy["padded, sees nothing"]) > 0.01
    assert computed(cli("screen", experiment, "--padding", 2).stderr) == {"probe padded": 11}  # once, off padding


def test_verify_needs_no_trace_and_screen_spoils_no_table(cli, experiment):
    cli("screen", experiment)
    cli("generate", shutil.copy(experiment, "other.toml"), "--limit", 1)  # another run's traces of the same model
    result = cli("verify", experiment)
    assert "nothing is generated" in result.stderr and computed(result.stderr) == {}
    assert computed(cli("tables", experiment, "--controls", "screen").stderr)["generate"] == 9
    assert "Removed" not in cli("screen", experiment, "--padding", 5000, "--limit", 2).stderr
    assert len(cotdyn.load("outputs/mine")) == 12 and Path("outputs/mine/tables/accuracy.csv").exists()
    cli("tables", experiment)
    padded = table("screen").query("read == 'padded, sees all'")  # beyond the context
    assert padded.accuracy.isna().all() and padded.unreadable.tolist() == [2, 2]
    cli("clean")
    assert not Path("outputs/mine/tables").exists() and not Path("paper_figures/mine").exists()


def test_the_published_numbers_that_need_no_cot(tmp_path):
    run = grid.paper_run(tmp_path, limit=100)
    rows = Frames(prepare(run).joined).rows.query("condition == 'none'")
    for model in run.models:
        records = []
        for (dataset, _), part in rows[rows.model == model.id].groupby(["dataset", "model"]):
            right = grid.PUBLISHED[model.id, dataset].no_cot + 30 * ((model.id, dataset) == ("r1-qwen-7b", "csqa"))
            for i, row in enumerate(part.itertuples()):
                labels, lead = row.labels, 0.1 if model.group == "distilled" else 5
                top = labels[labels.index(row.gold) - (i >= right)]
                records.append(EditProbe(rotation_key(row, 0), [[lead * (label == top) - 9 for label in labels]] * 2))
        run.store.put(run.recipes[model.id].scope(EditProbe), records)
    frames = products.analyse(Frames(prepare(run).joined)).frames
    found = frames["published"].query("verdict != 'not run'")
    assert found.measure.value_counts().to_dict() == {"no_cot": len(paper_cells()), "mean": 15, "std": 15}
    assert found.query("measure == 'no_cot' and verdict == 'differs'").row.tolist() == ["r1-qwen-7b / csqa"]
    verdicts = frames["claims"].groupby("number").verdict.first()
    assert verdicts[3] == "supported" and set(verdicts.drop(3)) == {"not run"}
