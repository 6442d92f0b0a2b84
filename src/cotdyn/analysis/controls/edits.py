"""One control's edits, beside the measured traces that they were made of."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.intervals import Estimate, paired_estimate
from cotdyn.analysis.measured import Cell, Measured
from cotdyn.analysis.measures import softmax, top_labels
from cotdyn.records import ControlInfo


class Edits(NamedTuple):
    """The frames of `store.controlled`."""

    probes: pd.DataFrame
    padded: pd.DataFrame
    rewrites: pd.DataFrame
    continuations: pd.DataFrame
    chosen_steps: pd.DataFrame


class Controlled:
    """`edits` are this control's alone, with their `unit`. `traces` are indexed by the `row` that edits name."""

    def __init__(self, measured: Measured, control: ControlInfo, edits: Edits) -> None:
        self.measured, self.resampler, self.control = measured, measured.resampler, control
        own = (frame[frame.control == control.id] for frame in edits)
        self.edits = Edits(
            *(frame.assign(unit=frame.row.map(self.resampler.units)) for frame in own)
        )
        self.traces = measured.rows.set_index("row")

    def cells(self, cued: bool = False) -> list[Cell]:
        cells = self.measured.cued_cells() if cued else self.measured.uncued_cells()
        return [
            cell
            for cell in cells
            if cell.model not in self.control.unable and self.control.takes(cell.dataset)
        ]

    def sources(self, cell: Cell, first_sample: bool = False) -> pd.DataFrame:
        """The traces that it could have edited."""
        rows, questions = self.measured[cell].set_index("row"), self.control.questions
        rows = rows[rows["sample"] == 0] if first_sample else rows
        return rows if questions is None else rows[rows.question_id.isin(questions[cell.dataset])]

    def counts(
        self, cell: Cell, used: pd.DataFrame, *frames: pd.DataFrame, first_sample: bool = False
    ) -> dict[str, int]:
        """The traces that are used and left out; and those that lack an edit in `frames`, or are not there to edit."""
        waiting = list(
            {row for frame in frames for row in of_cell(frame, cell).query("not done").row}
        )
        left_out = self.sources(cell, first_sample).index.difference(used.row).difference(waiting)
        missing = len(waiting) + self.measured.missing(cell)
        return {"n": used.row.nunique(), "left_out": len(left_out), "missing": missing}

    def ready(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The edits of those traces that have all of theirs, with each trace's `final` answer and its `probes`."""
        frame = frame[frame.row.isin(self.traces.index) & ~frame.row.isin(frame.row[~frame.done])]
        own = self.traces[["answer", "logprobs", "steps", "first_answer", "last_top"]]
        return frame.join(
            own.rename(columns={"answer": "final", "logprobs": "probes", "steps": "length"}),
            on="row",
        )

    def signed(self, rows: pd.DataFrame, name: str) -> Estimate:
        """The mean of a difference of two probabilities."""
        return paired_estimate(self.resampler.mean(rows, rows[name]), rows[rows[name].notna()])


def of_cell(frame: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    return frame[
        (frame.model == cell.model)
        & (frame.dataset == cell.dataset)
        & (frame.condition == cell.condition)
    ]


def stacked(
    rows: pd.DataFrame, matrices: Iterable[np.ndarray], at: int | Sequence[int]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each set of labels: the positions of its rows, the labels, and those rows' probes `at`."""
    probes = [
        matrix[i]
        for matrix, i in zip(matrices, np.broadcast_to(at, len(rows)).tolist(), strict=True)
    ]
    for labels, positions in rows.groupby("labels").indices.items():
        yield (
            positions,
            np.array(labels.split(), object),
            np.array([probes[i] for i in positions], float),
        )


def tops(rows: pd.DataFrame, matrices: Iterable[np.ndarray], at: int | Sequence[int]) -> pd.Series:
    """The top label of probe `at`."""
    found = np.full(len(rows), None)
    for positions, labels, probes in stacked(rows, matrices, at):
        found[positions] = top_labels(probes, labels)
    return pd.Series(found, rows.index, dtype="str")


def chances(
    rows: pd.DataFrame, matrices: Iterable[np.ndarray], at: int | Sequence[int], of: pd.Series
) -> pd.Series:
    """The probability, at probe `at`, of each row's label in `of`."""
    found, wanted = np.full(len(rows), np.nan), of.to_numpy(object)
    for positions, labels, probes in stacked(rows, matrices, at):
        found[positions] = (softmax(probes) * (wanted[positions, None] == labels)).sum(axis=1)
    return pd.Series(found, rows.index)
