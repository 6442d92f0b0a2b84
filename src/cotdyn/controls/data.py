"""One control's edits, beside the measured traces that they were made from."""

from typing import NamedTuple

import pandas as pd

from cotdyn.analysis.answers import with_label_tuples
from cotdyn.analysis.measured import Measured
from cotdyn.records import Cell, ControlInfo

# The columns that a finished edit takes from its trace, and the names that they get there.
_FROM_THE_TRACE = {
    "answer": "final_answer",
    "logprobs": "trace_logprobs",
    "steps": "trace_steps",
    "first_answer": "first_answer",
    "last_top": "last_top",
}


class Edits(NamedTuple):
    """The frames of `store.controlled`. Each has a row for each edit, which may not be `done`."""

    probes: pd.DataFrame
    padded: pd.DataFrame
    rewrites: pd.DataFrame
    continuations: pd.DataFrame
    chosen_steps: pd.DataFrame


class ControlData:
    """What a control's tables are computed from.

    `edits` holds this control's alone, with their `unit`, and with their labels as tuples.
    `traces` is indexed by the row of the plan, which is how an edit names its trace.
    """

    def __init__(self, measured: Measured, info: ControlInfo, edits: Edits) -> None:
        self.measured = measured
        self.info = info
        self.resampler = measured.resampler
        self.traces = measured.rows.set_index("row")
        self.edits = Edits(*map(self._select, edits))
        self.frames: dict[str, pd.DataFrame] = {}

    def _select(self, edits: pd.DataFrame) -> pd.DataFrame:
        edits = with_label_tuples(edits[edits.control == self.info.id])
        return edits.assign(unit=edits.row.map(self.resampler.units))

    def uncued_cells(self) -> list[Cell]:
        return [cell for cell in self.measured.uncued_cells() if self._covers(cell)]

    def cued_cells(self) -> list[Cell]:
        return [cell for cell in self.measured.cued_cells() if self._covers(cell)]

    def _covers(self, cell: Cell) -> bool:
        return cell.model not in self.info.unable and self.info.takes(cell.dataset)

    def candidates(self, cell: Cell) -> pd.DataFrame:
        """Return the cell's traces that the control could have edited, indexed like `traces`."""
        rows = self.measured[cell].set_index("row")
        if self.info.questions is None:
            return rows
        return rows[rows.question_id.isin(self.info.questions[cell.dataset])]

    def finished_probes(self) -> pd.DataFrame:
        return self._finished(self.edits.probes)

    def finished_continuations(self) -> pd.DataFrame:
        return self._finished(self.edits.continuations)

    def _finished(self, edits: pd.DataFrame) -> pd.DataFrame:
        """Return the edits of the traces that have all of theirs, with _FROM_THE_TRACE."""
        edits = all_done(edits)
        edits = edits[edits.row.isin(self.traces.index)]
        traces = self.traces[list(_FROM_THE_TRACE)].rename(columns=_FROM_THE_TRACE)
        return edits.join(traces, on="row")

    def counts(
        self,
        cell: Cell,
        used: pd.DataFrame,
        *,
        needs: list[pd.DataFrame],
        first_sample_only: bool = False,
    ) -> dict[str, int]:
        """Count the cell's traces that are used, left out and missing.

        A trace is missing if it has not been made, or has an unfinished edit in one of `needs`.
        """
        waiting = set()
        for edits in needs:
            waiting |= set(in_cell(edits, cell).query("not done").row)
        candidates = self.candidates(cell)
        if first_sample_only:
            candidates = candidates[candidates["sample"] == 0]
        left_out = candidates.index.difference(used.row).difference(list(waiting))
        return {
            "n": used.row.nunique(),
            "left_out": len(left_out),
            "missing": len(waiting) + self.measured.missing(cell),
        }


def in_cell(rows: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    return rows[
        (rows.model == cell.model)
        & (rows.dataset == cell.dataset)
        & (rows.condition == cell.condition)
    ]


def all_done(edits: pd.DataFrame) -> pd.DataFrame:
    """Leave out every edit of a trace that has an unfinished one."""
    unfinished_traces = edits.row[~edits.done]
    return edits[~edits.row.isin(unfinished_traces)]
