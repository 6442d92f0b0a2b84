"""What a control found of each single trace: rows with the `row` of the plan, and for some a `step`."""

import pandas as pd

from cotdyn.analysis.controls import continued, first, probed
from cotdyn.analysis.controls.edits import Controlled


def of_traces(of: Controlled) -> pd.DataFrame:
    match of.control.id:
        case "rotate" | "screen":
            rows = first.rotations(of.edits.probes, 0)
            return rows[rows.weight < 1].groupby("row", as_index=False).chosen.agg(" ".join)
        case "filler":
            return probed.filled(of)
        case "transplant":
            return probed.effects(of).reset_index(names="row")
        case "drop":
            return probed.dropped_steps(of)
        case "resample":
            return continued.importances(of)
    return continued.both_answers(of).fillna(
        {"answer": "no answer", "answer_unedited": "no answer"}
    )
