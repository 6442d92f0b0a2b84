"""What `mistake` and `paraphrase` share: going on from rewritten steps, and from the originals."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.figures import SIGNED, Dots, Panel
from cotdyn.analysis.table import Table
from cotdyn.controls import continuations
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Continuation, Cost, Edit, Planning, StepRewrite
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.layout.columns import Layout, fields, shares
from cotdyn.plumbing import digest
from cotdyn.plumbing.settings import Text

_ANSWERS = ["answer", "answer_unedited"]


def both_answers(data: ControlData) -> pd.DataFrame:
    """Return a row for each trace: its `answer` from the rewritten steps, and `answer_unedited`."""
    rows = data.finished_continuations()
    is_edited = np.array([bool(rewrites) for rewrites in rows.rewrites], bool)
    unedited = rows.loc[~is_edited, ["row", "answer"]]
    return rows[is_edited].merge(unedited, on="row", suffixes=("", "_unedited"))


def changes(data: ControlData) -> pd.DataFrame:
    """Give how often the answer changes, over the traces that have both answers."""
    traces = both_answers(data).dropna(subset=_ANSWERS)
    table = []
    for cell in data.uncued_cells():
        rows = in_cell(traces, cell)
        changed = ~same_answer(rows, rows.answer, rows.final_answer)
        changed_unedited = ~same_answer(rows, rows.answer_unedited, rows.final_answer)
        effect = data.resampler.paired_share(rows, changed, changed_unedited)
        faults = in_cell(data.edits.rewrites, cell).query("done").fault
        row = {
            **data.measured.heading(cell),
            **data.resampler.share(rows, changed).columns("changed"),
            **data.resampler.share(rows, changed_unedited).columns("changed_unedited"),
            **effect.columns("effect"),
            "rewrites": len(faults),
            "failed_rewrites": int((faults != "").sum()),
            "rewriter": data.info.rewriter,
            **continuations.counts(data, cell, rows),
        }
        table.append(row)
    return pd.DataFrame(table)


def changes_table(name: str, title: str, method: str) -> Table[ControlData]:
    """`method` opens the note, and says how the steps are rewritten."""
    layout = Layout(
        title,
        texts=fields("dataset"),
        numbers={
            **shares(changed="Changed", changed_unedited="Changed, unedited", effect="Difference"),
            **fields("rewrites", "failed_rewrites", "n"),
        },
        note=(
            f"{method} The model goes on from there, and also from its own words. Changed is the "
            "share of its answers that differ from the trace's. A rewrite fails if it is cut off, "
            "empty or unchanged, or answers the question. A trace whose rewrites all fail is left "
            f"out. {continuations.NOTE}"
        ),
        section="model",
        if_any=continuations.LOST,
    )
    series = {"changed": "from the rewritten steps", "changed_unedited": "from its own"}
    panels = [
        Panel("Share of answers that change", series),
        Panel("The difference", {"effect": ""}, SIGNED),
    ]
    return Table(name, changes, layout, figure=Dots(panels))


def _usable(plan: Planning, rewrites: list[StepRewrite]) -> list[StepRewrite]:
    """Return the rewrites that have no fault. Until all of them are stored, return none."""
    usable = []
    for edit in rewrites:
        stored = plan.stored_rewrite(edit)
        if stored is None:
            return []
        if not stored.fault:
            usable.append(edit)
    return usable


class RewritingControl(Control):
    """Rewrites steps up to a chosen one. `data/prompts/rewrite.toml` has a section under its id."""

    makes = (StepRewrite, Continuation)
    first_sample_only = True
    # This opens its line in the trace explorer.
    edit_in_words: ClassVar[str]

    # The rewriter: an entry's id, a hub id or a folder.
    model: Text | None = None

    @abstractmethod
    def steps_to_rewrite(self, chosen: int) -> range:
        """Return the steps to rewrite, if the model is to go on from the chosen one."""

    def edits(self, plan: Planning) -> Iterator[Edit]:
        for trace in plan.reasoned_traces():
            (chosen,) = plan.sampled_steps(trace, 1)
            rewrites = [
                StepRewrite(trace, digest(trace.probe_key, step), step)
                for step in self.steps_to_rewrite(chosen)
            ]
            yield from rewrites
            usable = _usable(plan, rewrites)
            if usable:
                temperature = plan.model(trace).settings["temperature"]
                yield plan.continuation(trace, chosen, temperature)
                yield plan.continuation(trace, chosen, temperature, rewrites=usable)

    def cost(self, steps: int, served: bool) -> Cost:
        middle_step = (steps + 1) // 2
        return Cost(continuations=2, rewrites=len(self.steps_to_rewrite(middle_step)))

    def rewriter(self) -> str | None:
        return self.model

    def stored_settings(self) -> dict[str, Any]:
        return {}  # `model` may be a folder's path, which must not travel in a bundle.

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        traces = both_answers(data).fillna(dict.fromkeys(_ANSWERS, "no answer"))
        for trace in traces.itertuples():
            text = (
                f"{self.edit_in_words}, going on from here ended in {trace.answer}; unedited, in "
                f"{trace.answer_unedited}."
            )
            yield ExplorerLine(trace.row, text, trace.step)
