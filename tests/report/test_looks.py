"""Figures for a paper: bare, in a user's style, and with their numbers beside them."""

from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from pytest import approx

from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.report import curves, saving
from cotdyn.report.figures import figures, of_run
from cotdyn.report.looks import Looks
from tests.report.test_figures import UNCUED
from tests.support.planted import Trace, analyse, plant, small_run


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    questions = {"d": [(name, 2, "A") for name in UNCUED]}
    run = small_run(tmp_path_factory.mktemp("looks"), questions, ["smollm2-135m"])
    plant(run, lambda row: UNCUED[row.question_id] if row.condition == "none" else None)
    return products.analyse(Frames.of_folder(run.folder))


def one(results, looks):
    made = []

    def draw():
        made.append(curves.by_change(results))
        yield "f", made[0]

    files = saving.saved(draw(), looks)["f"].files
    return made[0], files, " ".join(text.get_text() for text in made[0].findobj(Text))


def test_its_numbers_lie_beside_a_figure(results, tmp_path):
    (tmp_path / "f.csv").write_bytes(one(results, Looks())[1]["csv"])
    numbers = pd.read_csv(tmp_path / "f.csv")
    middle = numbers[numbers.position == 0.5].set_index("answer")
    assert middle["mean"].to_dict() == approx({"kept": 0.65, "changed": 0.55}) and middle.n.tolist() == [2, 2]
    assert "Tiny-model results" in numbers.caption[0]


def test_a_bare_figure_keeps_only_the_tiny_models_label(results):
    assert "by whether" in one(results, Looks())[2]
    _, files, texts = one(results, Looks(bare=True))
    assert "by whether" not in texts and "seed 0" not in texts and "Tiny-model results" in texts
    assert "by whether" in files["txt"].decode() and "seed 0" in files["txt"].decode()


def test_a_users_style_applies_but_never_to_turn_text_into_tex(results, tmp_path):
    usual = one(results, Looks())[0]
    own = {
        "font.size": 12,
        "font.family": "serif",
        "axes.prop_cycle": "cycler(color=['red', 'lime'])",
        "text.usetex": True,
    }
    (style := tmp_path / "own.mplstyle").write_text("".join(f"{name}: {value}\n" for name, value in own.items()))
    with matplotlib.rc_context(own):
        from_settings = one(results, Looks())[0]
    for figure in (from_settings, one(results, Looks(style=str(style)))[0]):
        (axes,) = figure.axes
        assert [line.get_color() for line in axes.lines] == ["#ff0000", "#00ff00"]
        assert (axes.title.get_fontfamily(), axes.title.get_size(), axes.title.get_usetex()) == (["serif"], 12, False)
        assert figure.get_size_inches() == approx(1.5 * usual.get_size_inches())


def test_other_looks_redraw_the_figures(cli, experiment):
    picture, caption = (Path(f"paper_figures/mine/trajectories.{suffix}") for suffix in ("png", "txt"))
    assert "Did you mean 'ggplot'" in (log := cli("figures", experiment, "--style", "ggplt", status=1).stderr)
    assert "Loading" not in log
    cli("figures", experiment, "--bare")
    bare = imread(picture).shape
    assert caption.exists() and "is up to date" in cli("figures", experiment, "--bare").stderr
    with matplotlib.rc_context({"savefig.dpi": 50}):
        cli("figures", experiment, "--bare")
    assert imread(picture).shape[0] == approx(bare[0] / 4, rel=0.05)
    names = {path.stem for path in picture.parent.iterdir()}
    assert "faithfulness" in names and "published" not in names
    assert all(picture.with_name(f"{name}.csv").exists() for name in names)


def test_one_message_names_the_figures_that_lack_glyphs_and_its_cure_works(tmp_path, capsys):
    # Of matplotlib's own fonts, only STIXGeneral has this character.
    run = small_run(tmp_path, {"d": [("a", 2, "A")]})
    results = analyse(run, plant(run, lambda row: Trace([[0.9, 0.1]] * 2, "A")))
    with_texts = results.with_texts
    results.with_texts = lambda rows: with_texts(rows).assign(prompt="a の", message="の")
    chosen = [figure for figure in of_run(results) if figure.name in ("overview", "entropy", "prompts")]
    capsys.readouterr()
    saving.saved(figures(results, chosen), Looks())
    (message,) = capsys.readouterr().err.splitlines()
    assert "の (U+306E)" in message and "boxes: overview, prompts." in message and "font.family" in message

    (style := tmp_path / "own.mplstyle").write_text("font.family: DejaVu Sans, No Such Font, STIXGeneral\n")
    for one_column in (False, True):
        saved = saving.saved(figures(results, chosen[-1:]), Looks(style=str(style), one_column=one_column))
        (message,) = capsys.readouterr().err.splitlines()
        assert "no font for No Such Font" in message
        assert b"STIXGeneral" in saved["prompts"].files["pdf"] and b"DejaVuSansMono" in saved["prompts"].files["pdf"]
