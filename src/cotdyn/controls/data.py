"""One control's edits, beside the measured traces that they were made from."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.records import Cell, ControlInfo

T = TypeVar("T")

# The columns that a finished edit takes from its trace, and the names that they get there.
_FROM_THE_TRACE = {
    "answer": "final_answer",
    "logprobs": "trace_logprobs",
    "steps": "trace_steps",
    "first_answer": "first_answer",
    "last_top": "last_top",
}


class Edits(NamedTuple):
    """A frame for each kind of edit, with a row for each edit.

    Every frame has `control`, `row` (the edited trace's place in the plan), `key`, `step`, `done`,
    and the trace's `model`, `dataset`, `condition`, `question_id`, `labels` and `gold`. Further:

    probes          `logprobs`; and `other`, the row whose CoT it takes, or -1
    padded          `logprobs`, `on_padding`, `pad_tokens` and `sees_all`
    rewrites        `digest` and `fault`
    continuations   `rewrites`; and its own `answer`, `answer_source`, `finish` and `steps`
    """

    probes: pd.DataFrame
    padded: pd.DataFrame
    rewrites: pd.DataFrame
    continuations: pd.DataFrame


class ControlData:
    """What a control's tables are computed from.

    `edits` holds this control's alone, each with the `unit` that the bootstrap resamples.
    `traces` is indexed by the row of the plan, which is how an edit names its trace.
    """

    def __init__(
        self, measured: Measured, info: ControlInfo, edits: Edits, first_sample_only: bool
    ) -> None:
        self._first_sample_only = first_sample_only
        self.measured = measured
        self.info = info
        self.resampler = measured.resampler
        self.traces = measured.rows.set_index("row")
        self.edits = Edits(*map(self._select, edits))
        self.frames: dict[str, pd.DataFrame] = {}
        self._computed: dict[Callable[..., Any], Any] = {}

    def once(self, compute: Callable[["ControlData"], T]) -> T:
        """Return `compute(self)`, and keep it for the control's other tables and figures."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return self._computed[compute]

    def _select(self, edits: pd.DataFrame) -> pd.DataFrame:
        edits = edits[edits.control == self.info.id]
        return edits.assign(unit=edits.row.map(self.resampler.units))

    def notes(self) -> list[str]:
        """Say which questions and models the control took, for the notes under its tables."""
        info = self.info
        lines = []
        if info.datasets:
            lines.append(f"On {', '.join(info.datasets)} alone.")
        if info.questions:
            most = max(len(questions) for questions in info.questions.values())
            lines.append(f"On at most {most} questions a dataset.")
        for model, reason in info.unable.items():
            lines.append(f"{model} is left out: {reason}.")
        if info.without_options:
            lines.append(info.why_not_open)
        if info.rewriter:
            lines.insert(0, f"Rewritten by {info.rewriter}.")
        return lines

    def uncued_cells(self) -> list[Cell]:
        return [cell for cell in self.measured.uncued_cells() if self._covers(cell)]

    def cued_cells(self) -> list[Cell]:
        return [cell for cell in self.measured.cued_cells() if self._covers(cell)]

    def _covers(self, cell: Cell) -> bool:
        return cell.model not in self.info.unable and self.info.takes(cell.dataset)

    def candidates(self, cell: Cell) -> pd.DataFrame:
        """Return the cell's traces that the control could have edited, indexed like `traces`."""
        rows = self.measured[cell].set_index("row")
        if self._first_sample_only:
            rows = rows[rows["sample"] == 0]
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
    ) -> dict[str, int]:
        """Count the cell's traces that are used, left out and missing.

        A trace is missing if it has not been made, or has an unfinished edit in one of `needs`.
        """
        waiting = set()
        for edits in needs:
            waiting |= set(in_cell(edits, cell).query("not done").row)
        left_out = self.candidates(cell).index.difference(used.row).difference(list(waiting))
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
