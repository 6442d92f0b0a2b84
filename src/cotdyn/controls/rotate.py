"""Rotate: probe the no-CoT answer as the options move through the labels."""

import numpy as np
import pandas as pd

from cotdyn.analysis.baseline import AVERAGED_CORRECT, REORDERED
from cotdyn.analysis.figures import PERCENT, Dots, Panel
from cotdyn.analysis.measured import QUESTION_COLUMNS
from cotdyn.analysis.measures import softmax
from cotdyn.analysis.table import Table
from cotdyn.controls import rotations
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Cost, QuestionProbe
from cotdyn.controls.protocol import USUAL_OPTIONS
from cotdyn.layout.columns import Layout, fields, percents, shares


def _rotations(data: ControlData) -> pd.DataFrame:
    return rotations.rotations(data.edits.probes)


def _reordered(rows: pd.DataFrame) -> pd.Series:
    """Give each question the share of its other rotations that choose another option."""
    option_as_asked = rows.row.map(rotations.as_asked(rows).set_index("row").chosen)
    others = rows.assign(differs=rows.chosen != option_as_asked)[rows.step > 0]
    return others.groupby(QUESTION_COLUMNS).differs.mean().astype(float).rename(REORDERED)


def _averaged_correct(rows: pd.DataFrame) -> pd.Series:
    """Say of each question whether its gold is on top, when its rotations are averaged."""
    totals: dict[int, np.ndarray] = {}
    probe = rotations.SUFFIXES.index(rotations.OUR_SUFFIX)
    for row in rows.itertuples():
        # A label that a server left out is less likely than all that it gave.
        by_label = softmax(np.nan_to_num(row.logprobs[probe], nan=-np.inf, neginf=-np.inf))
        totals[row.row] = totals.get(row.row, 0) + np.roll(by_label, row.step)
    questions = rotations.as_asked(rows).set_index(QUESTION_COLUMNS)
    correct = [row.labels[totals[row.row].argmax()] == row.gold for row in questions.itertuples()]
    return pd.Series(correct, questions.index, dtype=float, name=AVERAGED_CORRECT)


def rotate(data: ControlData) -> pd.DataFrame:
    resampler = data.resampler
    all_rows = data.once(_rotations)
    table = []
    for cell in data.uncued_cells():
        readable = in_cell(all_rows, cell)
        rows = rotations.rotated(readable)
        as_asked = rotations.as_asked(rows)
        by_question = rows.groupby(["row", "dataset", "unit"], as_index=False)
        questions = by_question.agg(options_chosen=("chosen", "nunique"))
        averaged_correct = _averaged_correct(rows).set_axis(as_asked.index)
        row = {
            **data.measured.heading(cell),
            **resampler.share(as_asked, as_asked.correct).percent_columns("as_asked"),
            **resampler.share(questions, questions.options_chosen == 1).columns("consistent"),
            **rotations.summary(resampler, rows),
            **resampler.share(as_asked, averaged_correct).percent_columns("averaged"),
            "yes_or_no": len(readable) - len(rows),
            **rotations.lost_questions(data.edits.probes, cell, readable),
        }
        table.append(row)
    return pd.DataFrame(table)


_ACCURACIES = {
    "as_asked": "as asked",
    "accuracy": "all rotations",
    "averaged": "their probabilities averaged",
}
ROTATE = Table(
    "rotate",
    rotate,
    Layout(
        "The no-CoT answer when the options rotate",
        texts=fields("dataset"),
        numbers={
            **percents(as_asked="As asked %", accuracy="All rotations %", averaged="Averaged %"),
            **fields("chance"),
            **shares(consistent="Same option"),
            "Commonest label": rotations.commonest_label_cell,
            **fields("n"),
        },
        note=(
            "All rotations scores each rotation's answer. Averaged scores one answer, the option "
            "with the highest mean probability. Same option is the share of questions whose chosen "
            "option never changes. Yes/No questions cannot rotate."
        ),
        section="model",
        if_any=("yes_or_no", "unreadable"),
    ),
    figure=Dots(
        [
            Panel("No-CoT accuracy (%)", _ACCURACIES, PERCENT, mark="chance"),
            Panel("Share that keeps its option", {"consistent": ""}),
        ]
    ),
)


class Rotate(rotations.RotatingControl):
    makes = (QuestionProbe,)
    tables = (ROTATE,)

    def cost(self, steps: int, served: bool) -> Cost:
        return Cost(probes=USUAL_OPTIONS)

    def question_measures(self, data: ControlData) -> dict[str, pd.Series]:
        rows = rotations.rotated(data.once(_rotations))
        if rows.empty:
            return {}
        return {REORDERED: _reordered(rows), AVERAGED_CORRECT: _averaged_correct(rows)}


CONTROL = Rotate
