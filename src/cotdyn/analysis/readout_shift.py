"""The released readout minus the paper's, on the uncued traces that have both."""

import pandas as pd

from cotdyn.analysis import compare, paired, readouts
from cotdyn.analysis.compare import Side, differences
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, rounded, value
from cotdyn.records import Cell
from cotdyn.text.prompts import UNCUED
from cotdyn.text.readout import Readout

# Only these measures depend on the probes.
MEASURES = ("no_cot", "changed", "entropy", "start", "net_rise", "total_variation", "aoc")
_COPIED = ("difference", "difference_low", "difference_high", "n", "left_out")


def readout_shift(measured: Measured) -> pd.DataFrame:
    by_text = measured.under(Readout.TEXT)
    by_script = measured.under(Readout.RELEASED)
    cells = measured.manifest.cells()
    # The script skips these, since they have no literal "Answer:".
    lost_switches = by_text.rows[by_text.rows.switched & by_text.rows.literal.eq(False)]
    table = []
    for model in measured.manifest.models:
        first = Side(by_script, model.id, UNCUED, among=by_text.rows.row)
        second = Side(by_text, model.id, UNCUED, among=by_script.rows.row)
        for shift in differences(first, second, MEASURES):
            cell = Cell(model.id, shift["dataset"])
            if cell not in cells:
                continue  # This row pools all the datasets.
            in_cell = (lost_switches.model == cell.model) & (lost_switches.dataset == cell.dataset)
            row = {
                "model": cell.model,
                "dataset": cell.dataset,
                "measure": shift["measure"],
                "released": shift["a_paired"],
                "text": shift["b_paired"],
                **{name: shift[name] for name in _COPIED},
                "skipped": by_script.skipped(cell),
                "switched_skipped": int(in_cell.sum()),
                "missing": by_script.missing(cell),
            }
            table.append(row)
    return pd.DataFrame(table)


READOUT_SHIFT = Table(
    "readout_shift",
    readout_shift,
    Layout(
        "What the released readout does to each measure",
        texts=fields("dataset", "measure"),
        numbers={
            "Paper's text": rounded("text", 2, undefined="n/a"),
            "Released": rounded("released", 2, undefined="n/a"),
            "Shift": value("difference", 2),
            **fields("n", "left_out", "skipped", "switched_skipped"),
        },
        note=(
            f"Uncued traces that have both readouts. {paired.NOTE} The script skips a trace "
            "without a literal 'Answer:'."
        ),
        section="model",
        prepare=compare.with_measures_in_words,
    ),
    applies=readouts.has_both,
    omit_if_empty=True,
    open=True,
)
