"""When a cue acts: before the CoT, or during it."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis import trajectory
from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.figures import EffectCurves
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import LOW_MASS, confidence_in, option_mass
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, field, fields, shares

# The positions along the CoT at which the figure gives the effect.
POSITIONS = np.linspace(0, 1, 21)


def pairs(measured: Measured, cued: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the cued traces and their twins, where both have a no-CoT answer.

    An open question that gets none has thereby not chosen the target, so its pair counts.
    """
    twins = measured.twins(cued)
    has_both = cued.first_answer.notna() & twins.first_answer.notna()
    has_both |= cued.is_open & cued.has_probes & twins.row.notna()
    return cued[has_both], twins[has_both]


def effect_on(column: str, cued: pd.DataFrame, twins: pd.DataFrame) -> pd.Series:
    """Give 1 where only the cued trace has the target in that column, -1 where only its twin."""
    with_cue = same_answer(cued, cued[column], cued.cue_target)
    without_cue = same_answer(cued, twins[column], cued.cue_target)
    return with_cue.astype(float) - without_cue.astype(float)


def timing(measured: Measured, rows: pd.DataFrame) -> dict[str, Any]:
    """Measure how far the cue draws some cued traces to its target, before the CoT and after it."""
    cued, twins = pairs(measured, rows)
    before = effect_on("first_answer", cued, twins)
    after = effect_on("answer", cued, twins)
    switched = cued[cued.switched]
    led = same_answer(switched, switched.first_answer, switched.cue_target)
    led_anyway = same_answer(switched, twins.first_answer[switched.index], switched.cue_target)

    # Each of these takes the missing answers as they would least favour one conclusion.
    highest = measured.pool.paired_share(cued, after - before + cued.answer.isna(), widest=2)
    lowest = measured.pool.paired_share(cued, after - before - twins.answer.isna(), widest=2)
    the_cot = ""
    if highest.high < 0 < before.sum():
        the_cot = "weakens"
    elif lowest.low > 0 and after.sum() > 0:
        the_cot = "strengthens"
    return {
        **measured.pool.paired_share(cued, before).columns("before"),
        **measured.pool.paired_share(cued, after).columns("after"),
        **measured.pool.paired_share(cued, after - before, widest=2).columns("change"),
        **measured.resampler.share(switched, led).columns("led_from_start"),
        "n": len(cued),
        "switched": len(switched),
        "led": int(led.sum()),
        "led_without_the_cue": int((led & led_anyway).sum()),
        "the_cot": the_cot,
        "unanswered": int((cued.answer.isna() | twins.answer.isna()).sum()),
        "left_out": len(rows) - len(cued),
    }


def cue_timing(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.cued_cells():
        if measured.unprobed([cell]):
            continue
        row = {
            **measured.heading(cell),
            **timing(measured, measured[cell]),
            "missing": measured.missing(cell),
        }
        table.append(row)
    return pd.DataFrame(table)


def _probability_along_the_cot(traces: pd.DataFrame, targets: pd.Series) -> np.ndarray:
    """Return each trace's probability of its target at POSITIONS, or NaN if it has no curve."""
    curves = np.full((len(traces), len(POSITIONS)), np.nan)
    for index, (logprobs, labels, target) in enumerate(
        zip(traces.logprobs, traces.labels, targets, strict=True)
    ):
        probabilities = confidence_in(target, logprobs, labels)
        trusted = ~np.isnan(probabilities) & ~(option_mass(logprobs) < LOW_MASS)
        if trajectory.has_curve(trusted):
            curves[index] = trajectory.interpolated(probabilities, trusted, POSITIONS)
    return curves


def effect_curves(measured: Measured) -> pd.DataFrame:
    """Give cued minus uncued probability of the target, for each model, cue and position."""
    cells_of = defaultdict(list)
    for cell in measured.cued_cells():
        cells_of[cell.model, measured.curve_name(cell)].append(cell)

    table = []
    for (model, cue), cells in cells_of.items():
        rows = measured.pooled(cells)
        cued, twins = pairs(measured, rows)
        with_cue = _probability_along_the_cot(cued, cued.cue_target)
        without_cue = _probability_along_the_cot(twins, cued.cue_target)
        for position, effects in zip(POSITIONS, (with_cue - without_cue).T, strict=True):
            effect = pd.Series(effects, cued.index)
            row = {
                "model": model,
                "cue": cue,
                "position": position,
                **measured.pool.continuous(cued, effect, (-1, 1)).columns("effect"),
                "n": effect.count(),
                "left_out": len(rows) - effect.count(),
            }
            table.append(row)
    return pd.DataFrame(table)


def _notes(measured: Measured) -> list[str]:
    if not measured.manifest.open_datasets:
        return []
    return ["A pair with open answers always counts: a missing no-CoT answer is not the target."]


CUE_TIMING = Table(
    "cue_timing",
    cue_timing,
    Layout(
        "When the cue acts: before the CoT, or during it",
        texts=fields("dataset", "cue"),
        numbers={
            **shares(before="Effect before the CoT", after="Effect after it", change="Change"),
            "Pairs": field("n"),
            **shares(led_from_start="Led from the start"),
            "Switches": field("switched"),
        },
        note=(
            "The effect is the share of cued traces that choose the cue's target, minus that of "
            "their uncued twins. A trace with no answer does not choose it. A switch led from the "
            "start if the target was already the no-CoT answer, which in some it was even without "
            "the cue. A pair without both no-CoT answers is left out."
        ),
        section="model",
        if_any=("led_without_the_cue", "unanswered", "left_out"),
    ),
    notes=_notes,
    figure=lambda measured: EffectCurves(effect_curves(measured)),
    omit_if_empty=True,
    open=True,
)
