"""The counts that the controls share which have a model go on from part of a CoT."""

import pandas as pd

from cotdyn.controls.data import ControlData, in_cell
from cotdyn.records import Cell

LOST = ("left_out", "unanswered", "cut_off", "probed")
NOTE = "Unanswered, cut off and probed count continuations."


def counts(data: ControlData, cell: Cell, used: pd.DataFrame) -> dict[str, int]:
    """Count the cell's traces, and its continuations with what is amiss with them."""
    needs = [data.edits.continuations, data.edits.rewrites]
    traces = data.counts(cell, used, needs=needs)
    made = in_cell(data.edits.continuations, cell).query("done")
    return {
        "n": traces["n"],
        "left_out": traces["left_out"],
        "continuations": len(made),
        "unanswered": int(made.answer.isna().sum()),
        "cut_off": int((made.finish != "stop").sum()),
        "probed": int((made.answer_source == "probed").sum()),
        "missing": traces["missing"],
    }
