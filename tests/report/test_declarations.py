"""A table is one declaration, and the report shows whatever is declared."""

import subprocess
import sys
from typing import get_args

import pandas as pd
import pytest

from cotdyn import controls
from cotdyn.analysis.figures import Dots, FigureKind, Panel
from cotdyn.analysis.table import Table
from cotdyn.analysis.tables import TABLES
from cotdyn.errors import CotdynError
from cotdyn.layout.columns import Layout, fields, shares
from cotdyn.pipeline import products
from cotdyn.pipeline.stamp import PRODUCTS, Stamp
from cotdyn.report import figures
from cotdyn.report.results import declared_tables
from cotdyn.store.join import Joined
from tests.support.planted import Trace, plant, small_run


def one_step(measured):
    table = []
    for cell in measured.uncued_cells():
        rows = measured[cell]
        share = measured.resampler.share(rows, rows.steps == 1)
        table.append({**measured.heading(cell), **share.columns("share"), "n": len(rows)})
    return pd.DataFrame(table)


ONE_STEP = Table(
    "one_step",
    one_step,
    Layout("CoTs of one step", fields("model", "dataset"), {**shares(share="Share"), **fields("n")}),
    figure=Dots([Panel("Share of traces", {"share": ""})]),
    printed=True,
)


def test_a_listed_table_gets_its_files_its_figure_and_its_place_on_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr("cotdyn.report.results.TABLES", (*TABLES, ONE_STEP))
    run = small_run(tmp_path, {"d": [(str(steps), 2, "A") for steps in (1, 2)]})
    plant(run, lambda row: Trace([[0.9, 0.1]] * (1 + int(row.question_id)), "A"))
    stamp = Stamp(run.options.out, tmp_path / "figures", run.name)
    products.build(Joined.of_folder(run.folder), stamp, PRODUCTS)

    assert pd.read_csv(stamp.place("tables") / "one_step.csv").share.tolist() == [0.5]
    assert "Experiment planted" in (stamp.place("tables") / "one_step.tex").read_text()
    assert pd.read_csv(stamp.place("figures") / "one_step.csv").share.tolist() == [0.5]
    page = (run.folder / "report.html").read_text()
    assert 'id="table-one-step"' in page and 'id="figure-one-step"' in page
    assert "one_step" in [table.name for table in stamp.tables() if table.printed]
    assert "one_step" in figures.reserved_names()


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
    assert tuple(controls.control(name).name for name in controls.NAMES) == controls.NAMES
    with pytest.raises(CotdynError, match="Did you mean 'filler'"):
        controls.control("filer")


def test_naming_the_controls_and_printing_a_table_load_no_pandas():
    code = "import sys, cotdyn.controls, cotdyn.report.terminal; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
