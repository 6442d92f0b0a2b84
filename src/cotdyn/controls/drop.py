"""Drop: probe the answer after a CoT that lacks one of its steps."""

from collections.abc import Iterator

import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.figures import Scatter
from cotdyn.analysis.table import Table
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.probes import FIRST, LAST, Probes
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.controls.steps import step_figure
from cotdyn.layout.columns import Layout, fields, shares


def dropped_steps(data: ControlData) -> pd.DataFrame:
    """Return a row for each dropped step. Its `effect` is the fall in the last confidence."""
    rows = data.finished_probes()
    whole = Probes(rows, rows.trace_logprobs, LAST)
    without_step = Probes(rows, rows.logprobs, FIRST)  # The edit has only this probe.
    answer = rows.final_answer
    effect = whole.probability_of(answer) - without_step.probability_of(answer)
    rows = rows.assign(
        effect=effect,
        size=effect.abs(),
        flips=~same_answer(rows, rows.last_top, without_step.top_label()),
        position=rows.step / rows.trace_steps,
    )
    return rows.dropna(subset="effect")


def drop(data: ControlData) -> pd.DataFrame:
    all_steps = dropped_steps(data)
    table = []
    for cell in data.uncued_cells():
        steps = in_cell(all_steps, cell)
        row = {
            **data.measured.heading(cell),
            **data.resampler.mean_difference(steps, "effect").columns("effect"),
            **data.resampler.measure(steps, "size").columns("size"),
            **data.resampler.share(steps, steps.flips).columns("flips"),
            "steps": len(steps),
            **data.counts(cell, steps, needs=[data.edits.probes]),
        }
        table.append(row)
    return pd.DataFrame(table)


def _figure(data: ControlData) -> Scatter:
    title = "Drop: the fall in confidence without a step"
    return step_figure(data, title, dropped_steps(data), "effect")


DROP = Table(
    "drop",
    drop,
    Layout(
        "Drop: the CoT without one of its steps",
        texts=fields("dataset"),
        numbers={
            **shares(effect="Fall in confidence", size="Its size", flips="Top label changes"),
            **fields("steps", "n"),
        },
        note=(
            "Means over a seeded sample of each trace's steps. Size is the fall's absolute value. "
            f"{LEFT_OUT}"
        ),
        section="model",
        if_any=("left_out",),
    ),
    figure=_figure,
    printed=True,
)


class Drop(Control):
    name = "drop"
    tables = (DROP,)

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        for edit in dropped_steps(data).itertuples():
            text = f"Drop: without this step, the last confidence falls by {edit.effect:z.2f}."
            yield ExplorerLine(edit.row, text, edit.step)


CONTROL = Drop()
