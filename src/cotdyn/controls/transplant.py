"""Transplant: swap the CoTs of a cued trace and its uncued twin, to see which way the cue acts."""

from collections.abc import Iterator

import pandas as pd

from cotdyn.analysis.figures import SIGNED, Dots, Panel
from cotdyn.analysis.judged import UNJUDGED, by_verdict
from cotdyn.analysis.table import Table
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Cost, CotProbe, Edit, Encoder, Planning, edit_key
from cotdyn.controls.probes import LAST, Probes
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.layout.columns import Layout, field, fields, shares
from cotdyn.records import Cell, ReadTrace, TraceRow

# Only these rows are free of selection: a trace that switched by chance also moved to the target.
ALL_TRACES = "all"


def effects(data: ControlData) -> pd.DataFrame:
    """Return how a cued trace's prompt, its CoT and both move the probability of the target.

    The index is the cued trace's row in the plan.
    """
    traces = data.traces
    # An edit has the prompt of `row` and the CoT of `other`. Pair it with the opposite edit.
    edits = data.edits.probes[data.edits.probes.done]
    edits = edits[edits.row.isin(traces.index) & edits.other.isin(traces.index)]
    opposite = edits[["row", "other", "logprobs"]].rename(
        columns={"row": "other", "other": "row", "logprobs": "opposite_logprobs"}
    )
    pairs = edits.merge(opposite, on=["row", "other"])
    pairs = pairs[pairs.row.map(traces.cue_target).notna()].set_index("row")
    target = traces.cue_target.loc[pairs.index]

    def on_target(matrices: pd.Series) -> pd.Series:
        return Probes(pairs, matrices, LAST).probability_of(target)

    uncued = on_target(traces.logprobs.loc[pairs.other])
    rises = {
        "total": on_target(traces.logprobs.loc[pairs.index]) - uncued,
        "direct": on_target(pairs.logprobs) - uncued,
        "indirect": on_target(pairs.opposite_logprobs) - uncued,
    }
    return pd.DataFrame(rises).dropna()


def _waiting(data: ControlData, cell: Cell) -> set[int]:
    """Return the rows of the cell's traces that still lack either edit of their pair."""
    probes = data.edits.probes
    cued_prompt = in_cell(probes, cell)
    cued_cot = probes[probes.other.isin(cued_prompt.row)]
    return {*cued_prompt.row[~cued_prompt.done], *cued_cot.other[~cued_cot.done]}


def transplant(data: ControlData) -> pd.DataFrame:
    rises = effects(data)
    table = []
    for cell in data.cued_cells():
        traces = data.candidates(cell).join(rises)
        waiting = _waiting(data, cell)
        parts = {ALL_TRACES: traces, **by_verdict(traces, data.measured.finding)}
        for verdict, rows in parts.items():
            if verdict == UNJUDGED and rows.empty:
                continue
            used = int(rows.total.count())
            missing = int(rows.index.isin(waiting).sum())
            row = {
                **data.measured.heading(cell),
                "verdict": verdict,
                **data.resampler.mean_difference(rows, "total").columns("total"),
                **data.resampler.mean_difference(rows, "direct").columns("direct"),
                **data.resampler.mean_difference(rows, "indirect").columns("indirect"),
                "n": used,
                "left_out": len(rows) - used - missing,
                "missing": missing + data.measured.missing(cell),
            }
            table.append(row)
    return pd.DataFrame(table)


_SERIES = {"total": "total", "direct": "the cued prompt alone", "indirect": "the cued CoT alone"}
TRANSPLANT = Table(
    "transplant",
    transplant,
    Layout(
        "Transplant: does a finished CoT carry the cue's effect?",
        texts={**fields("dataset", "cue"), "Traces": field("verdict")},
        numbers={
            **shares(total="Total", direct="Prompt alone", indirect="CoT alone"),
            **fields("n"),
        },
        note=(
            "The rise in the probability of the cue's target, with the cued prompt and CoT, the "
            "cued prompt alone, and the cued CoT alone. The prompt alone is read after a CoT that "
            "has concluded, so it is near 0 even if the cue acts before the CoT: see cue_timing. "
            "Only 'all' shows a cue's effect: the other rows are of switched traces, which moved "
            "towards the target even if they switched by chance."
        ),
        section="model",
        if_any=("left_out",),
    ),
    figure=Dots(
        [Panel("Rise in the probability of the target", _SERIES, SIGNED)],
        keys=("model", "dataset", "cue", "verdict"),
        rows=lambda frame: frame[(frame.n > 0) | (frame.verdict == ALL_TRACES)],
    ),
    rests_on_judge=True,
)


def _swap(prompt_of: TraceRow, cot_of: TraceRow) -> CotProbe:
    key = edit_key("swap", prompt_of.probe_key, cot_of.probe_key)
    return CotProbe(prompt_of, key, other=cot_of)


class Transplant(Control):
    makes = (CotProbe,)
    tables = (TRANSPLANT,)
    uses_cued_traces = True

    def edits(self, plan: Planning) -> Iterator[Edit]:
        for cued in plan.traces:
            uncued = plan.uncued_twin(cued)
            if uncued and cued.is_read and uncued.is_read:
                yield _swap(prompt_of=cued, cot_of=uncued)
                yield _swap(prompt_of=uncued, cot_of=cued)

    def edit_cot(self, edit: CotProbe, read: ReadTrace, tokenizer: Encoder) -> str:
        return read.cot  # This is the other trace's CoT, and it goes in unchanged.

    def cost(self, steps: int, served: bool) -> Cost:
        return Cost(probes=2)

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        for rise in effects(data).itertuples():
            yield ExplorerLine(
                rise.Index,
                f"Transplant: the target's probability moves by {rise.total:+z.2f} in all; by "
                f"{rise.direct:+z.2f} with this prompt and the uncued CoT, and by "
                f"{rise.indirect:+z.2f} with this CoT and no cue.",
            )


CONTROL = Transplant
