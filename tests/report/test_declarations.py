"""A table is one declaration, and the report shows whatever is declared."""

import subprocess
import sys
from typing import get_args

import pytest

from cotdyn import controls
from cotdyn.analysis.figures import FigureKind
from cotdyn.errors import CotdynError
from cotdyn.report import figures
from cotdyn.report.results import declared_tables
from tests.support.planted import Trace, plant, small_run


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
