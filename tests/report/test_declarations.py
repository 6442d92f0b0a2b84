"""A table is one declaration, and the report shows whatever is declared."""

import subprocess
import sys
from dataclasses import replace
from typing import get_args

import pandas as pd
import pytest
from matplotlib.figure import Figure

from cotdyn import controls
from cotdyn.analysis.accuracy import ACCURACY
from cotdyn.analysis.entropy import ENTROPY
from cotdyn.analysis.figures import FigureKind, Panel
from cotdyn.controls.planning import CotProbe
from cotdyn.controls.protocol import Control
from cotdyn.errors import CotdynError
from cotdyn.report import dots, figures
from cotdyn.report.results import declared_tables
from tests.support.planted import Trace, analyse, plant, small_run


def test_no_two_tables_share_a_name():
    names = [table.name for table in declared_tables()]
    assert len(names) == len(set(names))


def test_every_kind_of_figure_has_a_drawer():
    assert set(figures.DRAWERS) == set(get_args(FigureKind))


@pytest.mark.parametrize("name", ["judge_check", "resample_probe", "overview"])
def test_a_comparison_takes_no_declared_name_even_if_the_run_lacks_it(cli, tmp_path, name):
    run = small_run(tmp_path, {"d": [("a", 2, "A")]})
    plant(run, lambda row: Trace([[0.9, 0.1]], "A"))
    assert "Choose another --name" in cli("compare", "planted:professor", "planted", "--name", name, status=1).stderr


def test_controls_are_found_by_name():
    assert [controls.kind(name).__name__.lower() for name in controls.NAMES] == list(controls.NAMES)
    with pytest.raises(CotdynError, match="Did you mean 'filler'"):
        controls.kind("filer")


def test_naming_the_controls_and_printing_a_table_load_no_pandas():
    code = "import sys, cotdyn.controls, cotdyn.report.terminal; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_table_cannot_take_the_files_of_another(tmp_path, monkeypatch):
    monkeypatch.setattr("cotdyn.report.results.TABLES", [ACCURACY, replace(ENTROPY, name="accuracy")])
    run = small_run(tmp_path, {"d": [("a", 2, "A")]})
    with pytest.raises(CotdynError, match="Two tables are named 'accuracy'"):
        analyse(run, plant(run, lambda row: Trace([[0.9, 0.1]], "A")))


def test_an_unfinished_control_is_named_with_what_it_lacks(monkeypatch):
    class Unfinished(Control):
        makes = (CotProbe,)

        def edits(self, plan): ...

    monkeypatch.setattr("cotdyn.controls.filler.CONTROL", Unfinished)
    with pytest.raises(CotdynError, match="does not define tables or cost or explorer_lines or edit_cot"):
        controls.kind("filler")
    monkeypatch.delattr("cotdyn.controls.filler.CONTROL")
    with pytest.raises(CotdynError, match="does not define CONTROL"):
        controls.kind("filler")


def test_an_axis_grows_to_show_an_estimate_beyond_its_limits():
    axes, frame = Figure().subplots(), pd.DataFrame({"x": [-0.3], "x_low": [-0.5], "x_high": [0.2]})
    dots._draw_panel(axes, frame, Panel("", {"x": ""}))
    assert axes.get_xlim()[0] < -0.5 and axes.get_xlim()[1] > 1
