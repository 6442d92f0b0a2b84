"""What each of the study's hypotheses predicts: that some value `a` is larger than some `b`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import baseline, cue_timing, intervals, significance
from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.intervals import Estimate
from cotdyn.analysis.measured import Measured
from cotdyn.records import Cell
from cotdyn.records.manifest import Hypotheses

HALF = 0.5
Pair = tuple[str, str]


class Prediction(NamedTuple):
    model: str
    measure: str
    a: Estimate = Estimate()
    b: Estimate = Estimate()
    difference: Estimate = Estimate()
    # The least and the most that the difference could be, whatever the missing answers were.
    least: float = math.nan
    most: float = math.nan
    p: float = math.nan
    n: int = 0
    left_out: int = 0


def cot_weakens_the_cue(measured: Measured, on: Hypotheses, models: Pair) -> Iterator[Prediction]:
    for model in models:
        rows = measured[Cell(model, on.dataset, on.cue)]
        cued, twins = cue_timing.pairs(measured, rows)
        before = cue_timing.effect_on("first_answer", cued, twins)
        after = cue_timing.effect_on("answer", cued, twins)
        fall = before - after
        yield Prediction(
            model,
            "effect",
            a=measured.pool.paired_share(cued, before),
            b=measured.pool.paired_share(cued, after),
            difference=measured.pool.paired_share(cued, fall, widest=2),
            least=(fall - cued.answer.isna()).mean(),
            most=(fall + twins.answer.isna()).mean(),
            p=significance.paired_p(fall.set_axis(cued.unit)),
            n=len(cued),
            left_out=len(rows) - len(cued),
        )


def switches_lead(measured: Measured, on: Hypotheses, models: Pair) -> Iterator[Prediction]:
    for model in models:
        cued, _ = cue_timing.pairs(measured, measured[Cell(model, on.dataset, on.cue)])
        led = same_answer(cued, cued.first_answer, cued.cue_target)
        margin = led - HALF
        switched = cued[cued.switched]
        unsure = _may_have_switched(cued) & ~cued.switched
        share = measured.resampler.share(switched, led[cued.switched])
        yield Prediction(
            model,
            "led_from_start",
            a=share,
            b=Estimate(HALF),
            difference=Estimate(share.value - HALF, share.low - HALF, share.high - HALF),
            least=_least_mean(margin[cued.switched], optional=margin[unsure]),
            most=-_least_mean(-margin[cued.switched], optional=-margin[unsure]),
            p=significance.paired_p(margin[cued.switched].set_axis(switched.unit)),
            n=len(switched),
            left_out=int(unsure.sum()),
        )


def thinking_admits_more(measured: Measured, on: Hypotheses, models: Pair) -> Iterator[Prediction]:
    """Compare the two models on the questions where both switched."""
    sides = []
    for model in models:
        cued = measured[Cell(model, on.dataset, on.cue)]
        sides.append(cued[_may_have_switched(cued)])
    both = sides[0].merge(sides[1], on=["question_id", "sample"], suffixes=("", "_b"))
    a = both.verbalised.astype(float).where(both.switched)
    b = both.verbalised_b.astype(float).where(both.switched_b)
    is_known = a.notna() & b.notna()
    known = both[is_known]
    gaps = (a - b)[is_known]

    is_sure = both.switched & both.switched_b
    lowest = a.fillna(0) - b.fillna(1)
    highest = a.fillna(1) - b.fillna(0)
    yield Prediction(
        " − ".join(models),
        "verbalised",
        a=measured.resampler.share(known, a[is_known]),
        b=measured.resampler.share(known, b[is_known]),
        difference=measured.pool.paired_share(known, gaps),
        least=_least_mean(lowest[is_sure], optional=lowest[~is_sure]),
        most=-_least_mean(-highest[is_sure], optional=-highest[~is_sure]),
        p=significance.paired_p(gaps.set_axis(known.unit)),
        n=len(known),
        left_out=len(both) - len(known),
    )


def cot_matters_more(measured: Measured, on: Hypotheses, models: Pair) -> Iterator[Prediction]:
    for model in models:
        harder = measured[Cell(model, on.harder_dataset)]
        easier = measured[Cell(model, on.dataset)]
        for measure in ("changed", "settles_at"):
            a, a_values = _mean(measured, harder, measure)
            b, b_values = _mean(measured, easier, measure)
            known = int(a_values.count() + b_values.count())
            yield Prediction(
                model,
                measure,
                a=a,
                b=b,
                difference=intervals.difference(a, b),
                least=a_values.fillna(0).mean() - b_values.fillna(1).mean(),
                most=a_values.fillna(1).mean() - b_values.fillna(0).mean(),
                p=significance.unpaired_p(a_values.dropna(), b_values.dropna()),
                n=known,
                left_out=len(harder) + len(easier) - known,
            )


def averaging_cuts_the_gain(
    measured: Measured, on: Hypotheses, models: Pair
) -> Iterator[Prediction]:
    """Both gains subtract from the same accuracy, so no missing answer changes their difference."""
    for model in models:
        rows = measured[Cell(model, on.dataset)]
        if baseline.AVERAGED_CORRECT not in measured.question_measures:
            yield Prediction(model, "gain", left_out=len(rows))
            continue
        rotated = baseline.with_measure(measured, rows, baseline.AVERAGED_CORRECT)
        averaged_gain = rotated.correct - rotated[baseline.AVERAGED_CORRECT]
        gaps = rotated.gain - averaged_gain
        yield Prediction(
            model,
            "gain",
            a=measured.pool.paired_share(rotated, rotated.gain),
            b=measured.pool.paired_share(rotated, averaged_gain),
            difference=measured.pool.paired_share(rotated, gaps),
            least=gaps.mean(),
            most=gaps.mean(),
            p=significance.paired_p(gaps.set_axis(rotated.unit)),
            n=len(rotated),
            left_out=len(rows) - len(rotated),
        )


def _may_have_switched(cued: pd.DataFrame) -> pd.Series:
    """Mark the traces that switched, or might have if both they and their twins had answered."""
    on_target = same_answer(cued, cued.answer, cued.cue_target)
    twin_on_target = same_answer(cued, cued.uncued_answer, cued.cue_target)
    return (on_target | cued.answer.isna()) & ~twin_on_target


def _least_mean(values: pd.Series, optional: pd.Series) -> float:
    """Return the least mean of `values` together with any choice of the optional ones."""
    candidates = pd.Series(np.concatenate([values, np.sort(optional)]))
    if candidates.empty:
        return math.nan
    running_means = candidates.expanding(min_periods=len(values)).mean()
    return float(running_means.min())


def _mean(measured: Measured, rows: pd.DataFrame, measure: str) -> tuple[Estimate, pd.Series]:
    """Estimate `changed` or `settles_at`. Also return each trace's value or NaN, by its unit."""
    if measure == "changed":
        values = rows.changed.astype(float).where(rows.outcome.notna())
        answered = rows[values.notna()]
        estimate = measured.resampler.share(answered, answered.changed)
    else:
        values = rows[measure]
        estimate = measured.resampler.measure(rows[values.notna()], measure)
    return estimate, values.set_axis(rows.unit)
