"""Drop: probe the answer after a CoT that lacks one of its steps."""

from collections.abc import Iterator

import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.figures import Scatter
from cotdyn.analysis.table import Table
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Cost, CotProbe, Edit, Encoder, Planning, edit_key
from cotdyn.controls.probes import FIRST, LAST, Probes
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.controls.steps import step_figure
from cotdyn.layout.columns import Layout, fields, shares
from cotdyn.plumbing.settings import Count
from cotdyn.records import ReadTrace


def dropped_steps(data: ControlData) -> pd.DataFrame:
    """Return a row for each dropped step. Its `effect` is the fall in the last confidence."""
    rows = data.finished_probes()
    whole = Probes(rows, rows.trace_logprobs, LAST)
    without_step = Probes(rows, rows.logprobs, FIRST)  # The edit has only this probe.
    answer = rows.final_answer
    effect = whole.probability_of(answer) - without_step.probability_of(answer)
    top = without_step.top_label()
    # Two open answers that were not scored cannot be told apart, so they count as one.
    keeps_top = same_answer(rows, rows.last_top, top) | (rows.last_top == top)
    rows = rows.assign(
        effect=effect,
        size=effect.abs(),
        flips=~keeps_top,
        position=rows.step / rows.trace_steps,
    )
    return rows.dropna(subset="effect")


def drop(data: ControlData) -> pd.DataFrame:
    all_steps = data.once(dropped_steps)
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
    steps = data.measured.comparable(data.once(dropped_steps))
    return step_figure(data, title, steps, "effect")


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
)


class Drop(Control):
    makes = (CotProbe,)
    tables = (DROP,)

    # How many of each trace's steps are dropped, one at a time.
    steps: Count = 3

    def edits(self, plan: Planning) -> Iterator[Edit]:
        for trace in plan.reasoned_traces():
            for step in plan.sampled_steps(trace, self.steps):
                yield CotProbe(trace, edit_key("drop", trace.probe_key, step), step)

    def edit_cot(self, edit: CotProbe, read: ReadTrace, tokenizer: Encoder) -> str:
        steps = read.steps
        del steps[edit.step - 1]
        cot = "".join(steps)
        # Each step begins with the white space before it, which a first step must not have.
        return cot.lstrip() if edit.step == 1 else cot

    def cost(self, steps: int, served: bool) -> Cost:
        return Cost(probes=min(self.steps, steps))

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        for edit in data.once(dropped_steps).itertuples():
            text = f"Drop: without this step, the last confidence falls by {edit.effect:z.2f}."
            yield ExplorerLine(edit.row, text, edit.step)


CONTROL = Drop
