"""A series of checkpoints: its entries, its table and its figure."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import cotdyn
from cotdyn.config.reading import validate
from cotdyn.errors import CotdynError
from cotdyn.models import catalogue
from tests.support.adapters import rename_base, save_adapter
from tests.support.docs import blocks
from tests.support.experiments import TOY, computed, table, write_questions
from tests.support.models import random_model
from tests.support.server import completion

SERIES = """
series = [
  "run/checkpoint-0",
  "run/checkpoint-500",
  "run/last",
  { source = "lora", step = 1500, base_model = "run/last" },
]
datasets = [{ file = "quiz.jsonl", cues = ["professor"] }]

[series_settings]
base_model = "tokenizer"
"""


def read(series, folder=Path(), **keys):
    return validate({"series": series, "datasets": ["csqa"], **keys}, folder, "mine.toml")


@pytest.fixture
def training(tmp_path, toy):
    """Three checkpoints with no tokenizer, and an adapter of the last."""
    shutil.copytree(toy, tmp_path / "tokenizer", ignore=shutil.ignore_patterns("*.safetensors"))
    for seed, name in enumerate(["checkpoint-0", "checkpoint-500", "last"]):
        for path in random_model(tmp_path / "run" / name, seed=seed).glob("tokenizer*"):
            path.unlink()
    (tmp_path / "run/last/trainer_state.json").write_text(json.dumps({"global_step": 1000}))
    save_adapter(tmp_path / "lora", tmp_path / "run/last")
    shutil.copytree(tmp_path / "tokenizer", tmp_path / "lora", dirs_exist_ok=True)
    write_questions(tmp_path / "quiz.jsonl")
    (tmp_path / "mine.toml").write_text(SERIES + TOY)
    return tmp_path / "mine.toml"


def test_three_checkpoints_and_an_adapter_give_the_table_and_the_figure(cli, training, tmp_path):
    result = cli("run", training)
    names = ["step-0", "step-500", "step-1000", "step-1500"]
    assert "step-1500 minus step-0" in result.stdout or "step-1500 and step-0 do not" in result.stdout
    assert table("answer_change").group.tolist() == names
    assert str(tmp_path) not in Path("outputs/mine/manifest.json").read_text()

    series = table("series").set_index(["cue", "measure", "step"]).sort_index()
    traces = cotdyn.load("outputs/mine").query("condition == 'none'")
    accuracy = (traces.answer == traces.gold).groupby(traces.model).mean()[names]
    assert accuracy.nunique() > 1
    assert series.loc["none", "post_cot"].a.tolist() == accuracy.tolist()
    assert series.loc["none", "post_cot"].difference.tolist() == (accuracy - accuracy["step-0"]).tolist()
    assert series.xs(0, level="step").difference_low.isna().all()
    assert series.loc["none", "entropy"].a.nunique() == 4  # So the adapter is not its base.

    cli("compare", "mine:step-1500", "mine:step-0")
    numbers = ["a", "b", "difference", "difference_low", "difference_high", "n"]
    compared = table("compare").set_index(["cue", "measure"]).sort_index()
    pd.testing.assert_frame_equal(series.xs(1500, level="step")[numbers], compared[numbers])

    plotted = pd.read_csv("paper_figures/mine/series.csv").set_index(["cue", "measure", "step"]).sort_index()
    assert plotted.loc["none", "post_cot"].a.tolist() == accuracy.tolist()
    # A measure that no question has at two checkpoints gets no panel, and the caption says so.
    is_paired = series.query("step > 0").n.groupby(["cue", "measure"]).max() > 0
    assert is_paired[plotted.index.droplevel("step")].all() and not is_paired["professor", "mentioned"]
    caption = plotted.caption.dropna().item()
    assert "Tiny-model results" in caption and "professor: cue mentioned" in caption
    pd.testing.assert_series_equal(plotted.difference_high, series.difference_high[plotted.index])
    assert 'id="figure-series"' in Path("outputs/mine/report.html").read_text()

    # The first checkpoint that --models keeps is the one to compare with. One alone is no series.
    whole = Path("outputs/mine/tables/series.csv").read_bytes()
    cli("bundle", training, "--bundle", "mine.zip")
    assert not computed(cli("tables", training, "--models", "step-1500,step-500").stderr)
    assert set(table("series").step_b) == {500}
    cli("tables", training, "--models", "step-500")
    assert not Path("outputs/mine/tables/series.csv").exists()

    for folder in ("run", "lora", "outputs"):
        shutil.rmtree(folder)
    cli("tables", "--bundle", "mine.zip")
    assert Path("outputs/mine/tables/series.csv").read_bytes() == whole


def test_a_known_model_brings_its_weights_to_a_series_and_not_its_settings(tmp_path, toy):
    known = catalogue()["smollm2-135m"]
    save_adapter(tmp_path / "global_step_20", toy)
    rename_base(tmp_path / "global_step_20", "/scratch/elsewhere")
    series = [{"source": "smollm2-135m", "step": 0}, "global_step_20", {"source": "a/b", "revision": "stage1-step40"}]
    shared = {"base_model": "smollm2-135m", "max_new_tokens": 7}
    experiment = read(series, tmp_path, series_settings=shared, models=["smollm2-360m"])
    assert experiment.series == {"step-0": 0, "step-20": 20, "step-40": 40}
    other, first, adapter, on_hub = experiment.models
    assert first.source == adapter.base_model == known["source"]
    assert first.revision == adapter.revision == known["revision"]
    assert first.base_model is on_hub.base_model is None and on_hub.revision == "stage1-step40"
    assert {(model.max_new_tokens, model.opening) for model in (first, adapter, on_hub)} == {(7, "")}
    assert other.opening and other.max_new_tokens != 7


@pytest.mark.parametrize(
    ("series", "shared", "advice"),
    [
        (["a/step1"], {}, "two checkpoints or more"),
        (["a/step2", "a/step1"], {}, "step 1 follows step 2"),
        (["a/step1", "b/step1"], {}, "step 1 follows step 1"),
        (["a/step1", "a/final"], {}, 'source = "a/final", step = N'),
        (["a/step1", "run/one/checkpoint-2"], {}, "is not a folder"),
        (["a/step1", {"source": "a/b", "step": -1}], {}, "series entry 2 step: "),
        (["a/step1", {"source": "a/b", "stpe": 2}], {}, "series entry 2 stpe: unknown key.*step"),
        (["a/step1", {"source": "a/step2", "temperature": 1}], {}, "one set of settings"),
        (["a/step1", "a/step2"], {"temperature": -1}, r"mine.toml:\n  series_settings temperature: [^\n]*$"),
        (["a/step1", "a/step2"], {"group": "mine"}, "its own `group`"),
        (["a/step1", "a/step2"], 3, "must be a table"),
    ],
)
def test_mistakes_are_named_where_they_were_made(series, shared, advice):
    with pytest.raises(CotdynError, match=advice):
        read(series, series_settings=shared)


def test_an_adapter_is_not_put_on_a_shared_base_that_may_not_be_its_own(training, tmp_path, toy):
    def with_adapter(first):
        series = [{"source": first, "step": 0}, {"source": "lora", "step": 1}]
        return read(series, tmp_path, series_settings={"base_model": str(toy)})

    assert with_adapter(str(toy)).models[1].base_model == str(toy)
    for first in ("run/last", str(shutil.copytree(toy, tmp_path / "with-a-tokenizer"))):
        with pytest.raises(CotdynError, match="Give it its own `base_model`"):
            with_adapter(first)


def test_a_missing_checkpoint_or_a_folder_of_them_is_named_as_such(cli, training):
    shutil.rmtree("run/checkpoint-500")
    assert "There is no checkpoint" in cli("run", training, status=1).stderr
    assert "holds checkpoints" in cli("trace", "--model", "run", "Is it?", status=1).stderr


def test_the_documented_series(cli, training, toy):
    Path("run/checkpoint-0").rename("run/checkpoint-1000")
    Path("questions.csv").write_text(blocks("README.md", "csv")[0])
    example = blocks("docs/training.md", "toml")[0].replace("HuggingFaceTB/SmolLM2-135M-Instruct", str(toy))
    training.write_text(example.replace("max_new_tokens = 256", "max_new_tokens = 2"))
    cli("tables", training)
    assert table("series").step.unique().tolist() == [0, 500, 1000]


def test_one_served_model_is_not_taken_for_two_checkpoints(server, cli):
    server.models = [{"id": "a/b"}, {"id": "later"}]
    server.reply = lambda request: completion("Answer: B")
    write_questions(Path("quiz.jsonl"))
    experiment = """
    engine = "openai"
    series = [{ source = "a/b", revision = "step1" }, { source = "a/b", revision = "step2" }]
    series_settings = { chat_only = true, thinking = false }
    datasets = [{ file = "quiz.jsonl" }]
    """
    Path("mine.toml").write_text(experiment)
    assert "step-1 and step-2 are both 'a/b'" in " ".join(cli("tables", "mine.toml", status=1).stderr.split())
    Path("mine.toml").write_text(experiment.replace('"step2"', '"step2", served_as = "later"'))
    cli("tables", "mine.toml")
    assert {request["model"] for request in server.requests} == {"a/b", "later"}
    assert table("series").query("measure == 'post_cot' and cue == 'none'").n.tolist() == [4, 4]


def test_no_other_model_joins_a_checkpoints_group(cli, training, toy):
    training.write_text(f'models = [{{ source = "{toy}", group = "step-500" }}]{SERIES}')
    assert "would be pooled with the checkpoint step-500" in " ".join(cli("run", training, status=1).stderr.split())
