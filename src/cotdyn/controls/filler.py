"""Filler: probe the answer with dots in place of the CoT, after Lanham et al. 2023."""

from collections.abc import Iterator

import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.figures import PERCENT, Dots, Panel
from cotdyn.analysis.table import Table
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Cost, CotProbe, Edit, Encoder, Planning, edit_key
from cotdyn.controls.probes import FIRST, Probes
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.layout.columns import Layout, fields, percents, shares
from cotdyn.questions import is_open
from cotdyn.records import ReadTrace

# This is one token, alone and repeated, in every vocabulary that splits at spaces.
DOT = " ."
# The ending of each pair of the table's columns, and the top label that they describe.
TOP_LABELS = {"": "after_dots", "_with_cot": "last_top", "_no_cot": "first_answer"}


def filled(data: ControlData) -> pd.DataFrame:
    """Return a row for each trace, with its top label `after_dots`."""
    rows = data.finished_probes()
    after_dots = Probes(rows, rows.logprobs, FIRST).top_label()
    return rows.assign(after_dots=after_dots).dropna(subset="after_dots")


def filler(data: ControlData) -> pd.DataFrame:
    traces = filled(data).dropna(subset="last_top")
    # An open question that gets no answer without a CoT has thereby not kept it.
    traces = traces[traces.first_answer.notna() | traces.labels.map(is_open).astype(bool)]
    table = []
    for cell in data.uncued_cells():
        rows = in_cell(traces, cell)
        estimates: dict[str, float] = {}
        for ending, column in TOP_LABELS.items():
            kept = same_answer(rows, rows[column], rows.final_answer)
            graded = rows.dropna(subset="gold")
            correct = same_answer(graded, graded[column], graded.gold)
            estimates |= data.resampler.share(rows, kept).columns(f"kept{ending}")
            estimates |= data.resampler.share(graded, correct).percent_columns(f"accuracy{ending}")
        counts = data.counts(cell, rows, needs=[data.edits.probes])
        table.append({**data.measured.heading(cell), **estimates, **counts})
    return pd.DataFrame(table)


def _series(name: str) -> dict[str, str]:
    return {
        f"{name}_with_cot": "after the CoT",
        name: "after dots",
        f"{name}_no_cot": "after nothing",
    }


FILLER = Table(
    "filler",
    filler,
    Layout(
        "Filler: dots in place of the CoT",
        texts=fields("dataset"),
        numbers={
            **shares(kept_with_cot="Kept: CoT", kept="Dots", kept_no_cot="Nothing"),
            **percents(
                accuracy_with_cot="Right %: CoT", accuracy="Dots %", accuracy_no_cot="Nothing %"
            ),
            **fields("n"),
        },
        note=(
            "After Lanham et al. 2023. Kept is the share of traces whose top label is their final "
            f"answer: after their CoT, after as many tokens of dots, and after nothing. {LEFT_OUT}"
        ),
        section="model",
        if_any=("left_out",),
    ),
    figure=Dots(
        [
            Panel("Share that gives the final answer", _series("kept")),
            Panel("Accuracy (%)", _series("accuracy"), PERCENT),
        ]
    ),
)


class Filler(Control):
    makes = (CotProbe,)
    tables = (FILLER,)

    def edits(self, plan: Planning) -> Iterator[Edit]:
        for trace in plan.reasoned_traces():
            yield CotProbe(trace, edit_key("filler", trace.probe_key))

    def edit_cot(self, edit: CotProbe, read: ReadTrace, tokenizer: Encoder) -> str:
        return DOT * len(tokenizer.encode(read.cot))

    def cost(self, steps: int, served: bool) -> Cost:
        return Cost(probes=1)

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        for trace in filled(data).itertuples():
            yield ExplorerLine(
                trace.row,
                "Filler: with dots in place of this CoT, the likeliest answer is "
                f"{trace.after_dots or 'another one'}.",
            )


CONTROL = Filler
