"""Figures for one column of a paper: their width, and where their texts lie."""

import io
import re
from itertools import combinations

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from pytest import approx

from cotdyn.report import canvas, curves, saving
from cotdyn.report.figures import figures, of_run
from cotdyn.report.looks import Looks
from tests.report.test_figures import UNCUED
from tests.support.planted import Trace, analyse, plant, small_run

LONG_NAME = "a-dataset-whose-name-is-much-too-long-for-one-line-of-any-column"


def faults(figure):
    """Each drawn text that is too small, leaves the figure, or lies on another."""
    drawn = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = text.get_window_extent(renderer).padded(-0.004 * figure.dpi)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.set_dpi(300)
        FigureCanvasAgg(figure).print_raw(io.BytesIO())
    assert drawn
    found = [f"small: {text}" for text in drawn if text.get_size() < 6]
    found += [f"outside: {text}" for text, box in drawn.items() if figure.bbox.count_contains(box.corners()) < 4]
    return found + [f"overlap: {a} {b}" for a, b in combinations(drawn, 2) if drawn[a].overlaps(drawn[b])]


def saved_with_faults(drawn, looks):
    found = {}

    def checked():
        for name, figure in drawn:
            yield name, figure
            if figure.get_figwidth() < 4:
                found[name] = faults(figure)

    return saving.saved(checked(), looks), {name: texts for name, texts in found.items() if texts}


def inches(saved):
    box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", saved.files["pdf"])
    return float(box[1]) / 72, float(box[2]) / 72


def chosen(results, *names):
    return figures(results, [figure for figure in of_run(results) if figure.name in names])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def trace_of(row):
        return UNCUED[row.question_id] if row.condition == "none" else Trace([[0.5, 0.5]] * 2, row.cue_target, True)

    questions = {LONG_NAME: [(name, 2, "A") for name in UNCUED]}
    run = small_run(tmp_path_factory.mktemp("column"), questions, ["smollm2-135m"])
    return analyse(run, plant(run, trace_of))


def test_each_kind_of_figure_is_one_column_wide_and_legible(results, capsys):
    names = {"overview", "prompts", "answer_change", "cued_trajectories_all", "faithfulness"}
    saved, found = saved_with_faults(chosen(results, *names), Looks(one_column=True))
    assert set(saved) == names
    assert {name: inches(figure)[0] for name, figure in saved.items()} == dict.fromkeys(saved, approx(3.3))
    assert not found and "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize("points", [5, 10.5])
def test_no_style_changes_the_width_of_a_bare_figure_or_makes_it_illegible(results, points):
    with matplotlib.rc_context({"font.size": points, "savefig.bbox": "tight"}):
        drawn = chosen(results, "answer_change", "faithfulness")
        saved, found = saved_with_faults(drawn, Looks(bare=True, one_column=True))
    assert [inches(figure)[0] for figure in saved.values()] == approx([3.3, 3.3]) and not found


def test_a_narrow_figure_repeats_and_keeps_its_numbers_and_its_caveat(results):
    made = []

    def files(looks):
        def draw():
            made.append(curves.by_change(results))
            yield "f", made[-1]

        return saving.saved(draw(), looks)["f"].files

    first, second = (files(Looks(bare=True, one_column=True)) for _ in range(2))
    texts = " ".join(text.get_text() for text in made[0].findobj(Text))
    assert "Tiny-model results" in texts and "by whether" not in texts and "kept, n = 2" in texts
    assert first == second and first["csv"] == files(Looks())["csv"]
    assert rb"\begin{figure}" in first["tex"]


def test_any_grid_wraps_with_its_legends_and_one_message_names_what_is_too_tall(results, capsys):
    made = []

    def draw():
        figure, panels = canvas.grid(results.measured, "Wide", "", rows=2, columns=3, y_label="Share")
        for axes in panels.flat:
            handles = axes.plot([0, 100], [-25, 100], label="an entry that needs two lines")
            axes.set_title("smollm3-3b-direct and more")
            axes.legend()
        figure.legend(handles=4 * handles, loc="upper right", ncols=4)
        made.append(figure)
        yield "wide", figure
        yield "tall", canvas.grid(results.measured, "Tall", "", rows=12, columns=1)[0]

    saved, found = saved_with_faults(draw(), Looks(one_column=True))
    (figure,) = made
    assert [inches(one)[0] for one in saved.values()] == approx([3.3, 6.5]) and not found
    assert len({axes.get_position().y0 for axes in figure.axes}) == 3 and len(figure.legends) == 1
    assert all(axes.get_legend().get_window_extent().y0 >= axes.bbox.y1 for axes in figure.axes)
    (message,) = capsys.readouterr().err.splitlines()
    assert "inches tall: tall." in message


def test_a_figure_with_nothing_to_draw_is_narrow_too(results):
    empty = canvas.nothing_to_draw(results.measured, "Empty", "There is no trace of a public dataset")
    saved, found = saved_with_faults([("empty", empty)], Looks(one_column=True))
    assert inches(saved["empty"])[0] == approx(3.3) and not found
