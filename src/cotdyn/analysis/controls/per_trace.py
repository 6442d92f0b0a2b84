"""What a control found of each single trace: rows with the `row` of the plan, and for some a `step`."""

import pandas as pd

from cotdyn.analysis.controls import continued, first, probed
from cotdyn.analysis.controls.edits import Controlled, tops


def of_traces(of: Controlled) -> pd.DataFrame:
    match of.control.id:
        case "rotate" | "screen":
            rows = first.rotations(of.edits.probes, 0)
            return rows[rows.weight < 1].groupby("row", as_index=False).chosen.agg(" ".join)
        case "filler":
            rows = of.ready(of.edits.probes)
            return rows.assign(top=tops(rows, rows.logprobs, 0)).dropna(subset="top")
        case "transplant":
            return probed.effects(of).reset_index(names="row")
        case "drop":
            return probed.dropped_steps(of)
        case "resample":
            return continued.importances(of)
    rows = of.ready(of.edits.continuations).assign(answer=lambda rows: rows.answer.fillna("no answer"))
    edited = rows.rewrites.map(bool).astype(bool)
    return rows[edited].merge(rows.loc[~edited, ["row", "answer"]], on="row", suffixes=("", "_unedited"))
