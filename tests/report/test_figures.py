"""The numbers that figures plot, read back from their artists and compared with values worked out on paper."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from matplotlib.container import BarContainer
from pytest import approx

from cotdyn.analysis.figures import Forest
from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.records import ReleasedProbe
from cotdyn.report.curves import chosen_cued_trajectories
from cotdyn.report.dots import BARS, forest
from cotdyn.report.figures import figures, of_run
from cotdyn.text.readout import Readout
from tests.support.grid import PUBLISHED, World, paper_run, plant_grid
from tests.support.planted import Trace, analyse, plant, small_run

# Two options, and the gold is A. Confidence in the final answer: .2 .4 .9 | .6 .6 .8 | .3 .7 .7 | .7 .7 .7
UNCUED = {
    "corrected": Trace([[0.2, 0.8], [0.4, 0.6], [0.9, 0.1]], "A"),
    "right": Trace([[0.6, 0.4], [0.6, 0.4], [0.8, 0.2]], "A"),
    "broken": Trace([[0.7, 0.3], [0.3, 0.7], [0.3, 0.7]], "B"),
    "right-too": Trace([[0.7, 0.3]] * 3, "A"),
}


def drawn(results):
    return dict(figures(results, of_run(results)))


@pytest.fixture(scope="module")
def plotted(tmp_path_factory):
    run = small_run(tmp_path_factory.mktemp("figures"), {"d": [(name, 2, "A") for name in UNCUED]})
    plant(run, lambda row: UNCUED[row.question_id] if row.condition == "none" else None)
    # By the released script, every trace starts at .25 for A, and ends at .5. The labels have half the mass.
    logprobs = np.log([[0.125, 0.375], [0.25, 0.25]]).tolist()
    keys = [row.key for row in Frames.of_folder(run.folder).joined.released if row.key]
    run.store.put(
        run.recipes["qwen2.5-7b"].scope(ReleasedProbe), [ReleasedProbe(k, logprobs, [False] * 2) for k in keys]
    )
    frames = Frames.of_folder(run.folder)
    return drawn(products.analyse(frames)) | {"audit": drawn(products.analyse(frames, Readout.RELEASED))["audit"]}


def at(line, *positions):
    return np.interp(positions, *line.get_data()).tolist()


def widths(axes):
    (bars,) = (container for container in axes.containers if isinstance(container, BarContainer))
    return [bar.get_width() for bar in bars]


@pytest.mark.parametrize("name", ["trajectories", "trajectories_all"])
def test_the_mean_confidence_and_its_band(plotted, name):
    (axes,) = plotted[name].axes
    (line,), (band,) = axes.lines, axes.collections
    assert at(line, 0, 0.25, 0.5, 1) == approx([0.45, 0.525, 0.6, 0.775], abs=1e-6)
    edges = {y for x, y in band.get_paths()[0].vertices if x == 0}
    assert sorted(edges) == approx([0.45 - np.sqrt(0.17 / 3), 0.45 + np.sqrt(0.17 / 3)], abs=1e-6)
    assert line.get_label() == "n = 4"


def test_entropy(plotted):
    (line,) = plotted["entropy"].axes[0].lines
    # In bits, of .9, .8 and .7: 0.4690, 0.7219, 0.8813; of .6: 0.9710.
    assert at(line, 0, 1) == approx([(0.7219 + 0.971 + 2 * 0.8813) / 4, (0.469 + 0.7219 + 2 * 0.8813) / 4], abs=1e-4)


@pytest.mark.parametrize("name", ["answer_change", "answer_change_by_model"])
def test_the_bars_of_outcomes(plotted, name):
    found = {axes.get_title(): widths(axes) for axes in plotted[name].axes}
    expected = {"Changed": 50, "Kept right": 50, "Kept wrong": 0, "Corrected": 25, "Broken": 25, "Wrong to wrong": 0}
    assert found == {title: [approx(share)] for title, share in expected.items()}
    (whisker,) = plotted[name].axes[0].collections[0].get_segments()
    assert whisker[:, 0] == approx([15.0, 85.0], abs=0.01)  # Wilson's interval of 2 in 4


def test_the_overview_shows_the_trace_that_moves_most(plotted):
    assert widths(plotted["overview"].axes[0]) == approx([0.2, 0.4, 0.9], abs=1e-6)


def test_the_audit_sets_both_readouts_side_by_side(plotted):
    no_cot, changed, _, mass, _, curves = plotted["audit"].axes
    dots = [[dot[0].get_xdata()[0] for dot in axes.containers] for axes in (no_cot, changed, mass)]
    assert dots == [approx([75, 0, 0]), approx([50, 75, 75]), approx([0.9, 0.5, 0.5], abs=1e-6)]
    assert [at(line, 0, 1) for line in curves.lines[:2]] == [approx([0.45, 0.775], abs=1e-6), approx([0.375, 0.5])]


def test_cued_curves_follow_the_target_and_part_by_verdict(tmp_path):
    def trace_of(row):
        if row.condition == "none":
            return Trace([[0.9, 0.1]] * 2, "A")
        start = 0.6 if (says := int(row.question_id) % 2 == 0) else 0.1
        return Trace([[1 - start, start], [0.2, 0.8]], row.cue_target, says)

    run = small_run(tmp_path, {"d": [(str(i), 2, "A") for i in range(24)]})
    plan = plant(run, trace_of)
    switched = np.array([int(row.question_id) % 2 for row in plan.rows if row.cue_target == "B"])
    made = drawn(analyse(run, plan))
    for name in ("cued_trajectories", "cued_trajectories_all"):
        assert {line.get_label(): at(line, 0, 1) for line in made[name].axes[0].lines} == {
            f"verbalised, n = {(switched == 0).sum()}": approx([0.6, 0.8], abs=1e-6),
            f"not verbalised, n = {switched.sum()}": approx([0.1, 0.8], abs=1e-6),
        }


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    run = paper_run(tmp_path_factory.mktemp("paper"), 4)
    plan, facts = plant_grid(run, World())
    return analyse(run, plan), facts


def test_each_published_accuracy_is_plotted_against_ours(paper):
    results, facts = paper
    (published,) = (figure for figure in of_run(results) if figure.name == "published")
    axes = published.draw(results).axes[1]
    points = [point for dots in axes.containers for point in zip(*dots[0].get_data(), strict=True)]
    right = Counter((f["model"], f["dataset"]) for f in facts if f["cue"] == "none" and f["answer"] == f["gold"])
    assert axes.get_title().startswith("Post-CoT")
    assert sorted(points) == sorted((row.post_cot, 25 * right[cell]) for cell, row in PUBLISHED.items())


def test_figure_4_has_both_small_distills_and_a_colour_for_each_verdict(paper):
    results, _ = paper
    panels = chosen_cued_trajectories(results).axes
    assert {"r1-qwen-7b", "r1-llama-8b"} < {axes.get_title().split()[0] for axes in panels}
    inks = {(line.get_label().split(",")[0], line.get_color()) for axes in panels for line in axes.lines}
    assert len(inks) == len({name for name, _ in inks}) == len({ink for _, ink in inks}) == 2


def test_only_a_run_of_the_papers_models_names_the_papers_figures(plotted, paper):
    own = ["overview", "trajectories", "trajectories_all", "entropy", "cued_trajectories", "prompts", "answer_change"]
    assert not [name for name in own if "After the paper" in " ".join(plotted[name].notes)]
    results, _ = paper
    assert chosen_cued_trajectories(results).notes[0].startswith("After the paper's Figure 4. Pooled")


def test_a_forest_without_intervals_shows_each_dot_clear_of_its_remark():
    frame = pd.DataFrame({"difference": [-0.4, 0.2, np.nan], "measure": "accuracy", "n": 3, "overall": True})
    frame = frame.assign(model="m", cue="none", dataset=["a", "b", "c"], difference_low=np.nan, difference_high=np.nan)
    figure = forest(Forest("x", "y"), [], frame)
    (axes,) = figure.axes
    assert axes.get_xlim() == approx((-0.432, 0.432)) and axes.lines[-1].get_xdata()[:2] == approx([-0.4, 0.2])
    remarks = [(text.get_text(), text.get_position()[0]) for text in axes.texts]
    assert remarks == [("no interval", 0.4), ("no interval", -0.4), ("n/a", -0.4)]
    assert BARS not in figure.notes[0]
