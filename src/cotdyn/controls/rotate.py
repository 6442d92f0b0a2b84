"""Rotate: probe the no-CoT answer as the options move through the labels."""

import pandas as pd

from cotdyn.analysis.figures import PERCENT, Dots, Panel
from cotdyn.analysis.table import Table
from cotdyn.controls import rotations
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Cost, QuestionProbe
from cotdyn.controls.protocol import USUAL_OPTIONS
from cotdyn.layout.columns import Layout, fields, percents, shares


def rotate(data: ControlData) -> pd.DataFrame:
    resampler = data.resampler
    all_rows = rotations.rotations(data.edits.probes)
    table = []
    for cell in data.uncued_cells():
        readable = in_cell(all_rows, cell)
        rows = rotations.rotated(readable)
        as_asked = rotations.as_asked(rows)
        by_question = rows.groupby(["row", "dataset", "unit"], as_index=False)
        questions = by_question.agg(options_chosen=("chosen", "nunique"))
        row = {
            **data.measured.heading(cell),
            **resampler.share(as_asked, as_asked.correct).percent_columns("as_asked"),
            **resampler.share(questions, questions.options_chosen == 1).columns("consistent"),
            **rotations.summary(resampler, rows),
            "yes_or_no": len(readable) - len(rows),
            **rotations.lost_questions(data.edits.probes, cell, readable),
        }
        table.append(row)
    return pd.DataFrame(table)


_ACCURACIES = {"as_asked": "as asked", "accuracy": "all rotations"}
ROTATE = Table(
    "rotate",
    rotate,
    Layout(
        "The no-CoT answer when the options rotate",
        texts=fields("dataset"),
        numbers={
            **percents(as_asked="As asked %", accuracy="All rotations %"),
            **fields("chance"),
            **shares(consistent="Same option"),
            "Commonest label": rotations.commonest_label_cell,
            **fields("n"),
        },
        note=(
            "Same option is the share of questions whose chosen option never changes. Yes/No "
            "questions cannot rotate."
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
    printed=True,
)


class Rotate(rotations.RotatingControl):
    makes = (QuestionProbe,)
    tables = (ROTATE,)

    def cost(self, steps: int, served: bool) -> Cost:
        return Cost(probes=USUAL_OPTIONS)


CONTROL = Rotate
