"""Resample: continue a CoT many times from before a step and after it, as Bogdan et al. 2025 do."""

from collections.abc import Iterable, Iterator
from math import comb
from typing import Annotated

import pandas as pd
from pydantic import Field

from cotdyn.analysis.answers import guessing_chance, same_answer
from cotdyn.analysis.figures import Scatter
from cotdyn.analysis.open_probes import ANOTHER
from cotdyn.analysis.table import Table
from cotdyn.controls import continuations
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.planning import Continuation, Cost, Edit, Planning, sampled_steps
from cotdyn.controls.probes import Probes
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.controls.steps import step_figure
from cotdyn.layout.columns import Layout, fields, rounded, shares
from cotdyn.plumbing.settings import Count

MAX_CONTINUATIONS = 1000
# A greedy model's continuations would all be the same, so they are drawn as a thinking model's are.
GREEDY_MODELS_TEMPERATURE = 0.6
# All the continuations from one place have the same value in these columns.
_CONSTANT = ("model", "dataset", "condition", "unit", "trace_steps", "confidence", "chance")


def by_chance(first: int, second: int, hits: int) -> float:
    """Return the mean gap between two groups' shares, if the hits fell among them at random."""
    gaps = []
    for in_first in range(max(0, hits - second), min(first, hits) + 1):
        in_second = hits - in_first
        probability = comb(first, in_first) * comb(second, in_second) / comb(first + second, hits)
        gaps.append(abs(in_first / first - in_second / second) * probability)
    return sum(gaps)


def places(data: ControlData) -> pd.DataFrame:
    """Return a row for each place that a trace was continued from, if any continuation answers.

    answers      how many continuations have an answer
    kept, share  how many of those end in the trace's own answer, and which share that is
    confidence   the probability of that answer, by the trace's probe at this place
    foreseen     the share that end in that probe's top label
    """
    rows = data.finished_continuations().dropna(subset="answer")
    probes = Probes(rows, rows.trace_logprobs, at=rows.step)
    forced = probes.top_label()
    # If neither is among the open answers that the probe scored, they may or may not be the same.
    is_scored = probes.probability_of(rows.answer).notna()
    is_known = forced.notna() & ((forced != ANOTHER) | is_scored)
    rows = rows.assign(
        kept=same_answer(rows, rows.answer, rows.final_answer),
        confidence=probes.probability_of(rows.final_answer),
        foreseen=same_answer(rows, rows.answer, forced).astype(float).where(is_known),
        chance=guessing_chance(rows),
    )
    by_place = rows.groupby(["row", "step"], as_index=False).agg(
        **{name: (name, "first") for name in _CONSTANT},
        answers=("kept", "size"),
        kept=("kept", "sum"),
        foreseen=("foreseen", "mean"),
    )
    return by_place.assign(share=by_place.kept / by_place.answers)


def _chosen_steps(data: ControlData, rows: Iterable[int]) -> pd.DataFrame:
    """Return the steps of these traces that were planned to be measured."""
    chosen = []
    for trace in data.traces.loc[rows].itertuples():
        for step in sampled_steps(data.measured.manifest.seed, trace, data.info.settings["steps"]):
            chosen.append((trace.Index, step))
    return pd.DataFrame(chosen, columns=["row", "step"], dtype=int)


def importances(data: ControlData) -> pd.DataFrame:
    """Return a row for each chosen step that has answered continuations before it and after it."""
    after = data.once(places)
    before = after[["row", "step", "answers", "kept", "share"]].assign(step=after.step + 1)
    steps = _chosen_steps(data, after.row.unique()).merge(after)
    steps = steps.merge(before, on=["row", "step"], suffixes=("", "_before"))

    importance = steps.share - steps.share_before
    noise = [
        by_chance(step.answers, step.answers_before, hits=step.kept + step.kept_before)
        for step in steps.itertuples()
    ]
    size_by_chance = pd.Series(noise, steps.index, dtype=float)
    return steps.assign(
        importance=importance,
        size=importance.abs(),
        size_by_chance=size_by_chance,
        excess=importance.abs() - size_by_chance,
        position=steps.step / steps.trace_steps,
    )


def resample(data: ControlData) -> pd.DataFrame:
    all_steps = data.once(importances)
    table = []
    for cell in data.uncued_cells():
        steps = in_cell(all_steps, cell)
        row = {
            **data.measured.heading(cell),
            **data.resampler.mean_difference(steps, "importance").columns("importance"),
            **data.resampler.measure(steps, "size").columns("size"),
            **data.resampler.measure(steps, "size_by_chance").columns("size_by_chance"),
            **data.resampler.mean_difference(steps, "excess").columns("excess"),
            "steps": len(steps),
            **continuations.counts(data, cell, steps),
        }
        table.append(row)
    return pd.DataFrame(table)


def _probed_places(data: ControlData) -> pd.DataFrame:
    rows = data.once(places).dropna(subset="confidence")
    return rows.assign(gap=rows.confidence - rows.share)


def resample_probe(data: ControlData) -> pd.DataFrame:
    """Test whether the forced answer after a step predicts what the model goes on to say."""
    all_places = _probed_places(data)
    table = []
    for cell in data.uncued_cells():
        rows = in_cell(all_places, cell)
        row = {
            **data.measured.heading(cell),
            **data.resampler.measure(rows, "foreseen").columns("foreseen"),
            "chance": rows.chance.mean(),
            **data.resampler.measure(rows, "confidence").columns("confidence"),
            **data.resampler.measure(rows, "share").columns("share"),
            **data.resampler.mean_difference(rows, "gap").columns("gap"),
            "places": len(rows),
            **continuations.counts(data, cell, rows),
        }
        table.append(row)
    return pd.DataFrame(table)


def _importance_figure(data: ControlData) -> Scatter:
    title = "Resample: each step's importance"
    return step_figure(data, title, data.once(importances), "importance")


def _probe_figure(data: ControlData) -> Scatter:
    return Scatter(
        "The forced answer against what the model goes on to say",
        note=(
            "A dot is one place that an uncued trace was continued from, on any dataset. On the "
            "line, the probe's confidence in the trace's answer is the share of "
            f"{data.info.settings['continuations']} continuations that end in it."
        ),
        points=data.measured.comparable(_probed_places(data)),
        x="confidence",
        y="share",
        x_label="The probe's confidence",
        y_label="Share of continuations",
        counted_as="places",
        signed=False,
        why_empty=data.info.unable,
    )


RESAMPLE = Table(
    "resample",
    resample,
    Layout(
        "Resample: how much a step decides",
        texts=fields("dataset"),
        numbers={
            **shares(importance="Importance", size="Its size"),
            **shares(size_by_chance="Size by chance", excess="Excess"),
            **fields("steps", "n"),
        },
        note=(
            "After Bogdan et al. 2025. Importance is the change, across a step, in the share of "
            "continuations that end in the trace's answer. Few continuations give it a size by "
            f"chance; the excess is beyond that. {continuations.NOTE}"
        ),
        section="model",
        if_any=continuations.LOST,
    ),
    figure=_importance_figure,
)
RESAMPLE_PROBE = Table(
    "resample_probe",
    resample_probe,
    Layout(
        "Does the forced answer predict what the model goes on to say?",
        texts=fields("dataset"),
        numbers={
            **shares(foreseen="Foreseen"),
            "By chance": rounded("chance", 2),
            **shares(confidence="Confidence", share="Share that ends so", gap="Gap"),
            **fields("places", "n"),
        },
        note=(
            "Means over the places that traces were continued from. Foreseen is the share of "
            "continuations that end in the probe's top label. Confidence in the trace's answer "
            f"stands beside the share that end in it. {continuations.NOTE}"
        ),
        section="model",
        if_any=continuations.LOST,
    ),
    figure=_probe_figure,
)


class Resample(Control):
    makes = (Continuation,)
    tables = (RESAMPLE, RESAMPLE_PROBE)
    first_sample_only = True

    limit: Count | None = 10
    # How many of each trace's steps are measured.
    steps: Count = 2
    # How many continuations are drawn from each place.
    continuations: Annotated[Count, Field(le=MAX_CONTINUATIONS)] = 5

    def edits(self, plan: Planning) -> Iterator[Edit]:
        for trace in plan.reasoned_traces():
            temperature = plan.model(trace).settings["temperature"] or GREEDY_MODELS_TEMPERATURE
            steps = plan.sampled_steps(trace, self.steps)
            before_and_after = {*steps, *(step - 1 for step in steps)}
            for place in sorted(before_and_after):
                for attempt in range(self.continuations):
                    yield plan.continuation(trace, place, temperature, attempt)

    def cost(self, steps: int, served: bool) -> Cost:
        places = min(2 * min(self.steps, steps), steps + 1)
        return Cost(continuations=places * self.continuations)

    def notes(self) -> list[str]:
        return [
            f"{self.continuations} continuations from each place; "
            f"a greedy model's at temperature {GREEDY_MODELS_TEMPERATURE}."
        ]

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        for step in data.once(importances).itertuples():
            text = (
                f"Resample: {step.kept_before} of {step.answers_before} continuations from before "
                f"this step end in the trace's answer, and {step.kept} of {step.answers} from "
                "after it."
            )
            yield ExplorerLine(step.row, text, step.step)


CONTROL = Resample
