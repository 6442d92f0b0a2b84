"""The noise floor: how much answers vary without a cue, and a cue's effect above that.

A second answer to each question shows it. That comes from a placebo, or else from another sample.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import agreeing_pairs, same_answer
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.faithfulness import corrected, score
from cotdyn.analysis.figures import SIGNED, Dots, Panel
from cotdyn.analysis.intervals import (
    Estimate,
    correlation_of,
    paired_estimate,
    ratio,
    share_estimate,
)
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, field, fields, shares
from cotdyn.records import Cell
from cotdyn.text.prompts import UNCUED

# A few questions can give a correlation of 1 by accident, and with it an interval of no width.
MAX_CORRELATION = 0.7
_FROM_THE_SCORE = ("alpha", "alpha_low", "alpha_high", "switched", "unjudged")


def _share_of_pairs(
    resampler: Resampler, questions: pd.DataFrame, hits: pd.Series, pairs: pd.Series
) -> Estimate:
    """Estimate the share of pairs of samples that are hits, from each question's two counts.

    Pairs share their traces, so the interval counts only as many as have no trace in common.
    """
    draws = resampler.quotient(questions, hits, pairs)
    paired = questions.assign(weight=pairs / (questions.answered // 2))[pairs > 0]
    disjoint = paired.loc[paired.index.repeat(paired.answered // 2)].reset_index(drop=True)
    return share_estimate(draws, disjoint, disjoint.weight)


def questions_of(uncued: pd.DataFrame) -> pd.DataFrame:
    """Count each question's `answered` samples, and the `agreeing` ordered pairs of them."""
    questions = uncued.groupby("question_id").agg(
        dataset=("dataset", "first"), unit=("unit", "first"), answered=("answer", "count")
    )
    labels = uncued.labels.to_numpy()
    answers = uncued.answer.to_numpy()
    samples_of = uncued.groupby("question_id").indices
    agreeing = []
    for question in questions.index:
        samples = samples_of[question]
        agreeing.append(agreeing_pairs(labels[samples[0]], answers[samples]))
    return questions.assign(agreeing=pd.Series(agreeing, questions.index, dtype=int))


class Floor(NamedTuple):
    """How often an answer turns to the cue's target without the cue."""

    share: Estimate
    draws: np.ndarray


def floor_of_samples(
    resampler: Resampler, questions: pd.DataFrame, uncued: pd.DataFrame, cued: pd.DataFrame
) -> Floor:
    targets = cued.groupby("question_id").cue_target.first()
    questions = questions[questions.index.isin(targets.index)]

    # Count the ordered pairs of uncued samples that start off the target, and that end on it.
    is_target = same_answer(uncued, uncued.answer, uncued.question_id.map(targets))
    on_target = is_target.groupby(uncued.question_id).sum().reindex(questions.index)
    off_target = questions.answered - on_target
    pairs = off_target * (questions.answered - 1)
    turning_pairs = off_target * on_target
    share = _share_of_pairs(resampler, questions, turning_pairs, pairs)
    return Floor(share, resampler.quotient(questions, turning_pairs, pairs))


def _floor_of_placebo(resampler: Resampler, placebo: pd.DataFrame, cued: pd.DataFrame) -> Floor:
    """Score the placebo against the cue's targets, since a cue may have its own."""
    targets = placebo.question_id.map(cued.groupby("question_id").cue_target.first())
    targets = targets.astype("str").fillna(placebo.cue_target)
    has_both = placebo.answer.notna() & placebo.uncued_answer.notna()
    eligible = placebo.assign(switched=same_answer(placebo, placebo.answer, targets))
    eligible = eligible[has_both & ~same_answer(placebo, placebo.uncued_answer, targets)]
    share = resampler.share(eligible, eligible.switched)
    return Floor(share, resampler.mean(eligible, eligible.switched))


def against_cue(measured: Measured, floor: Floor, cued: pd.DataFrame) -> dict[str, Any]:
    """Compare how often an answer turns to the target with the cue (p) and without it (f)."""
    resampler = measured.resampler
    without_cue, draws_without = floor
    eligible = cued[cued.eligible]
    with_cue = resampler.share(eligible, eligible.switched)
    draws_with = resampler.mean(eligible, eligible.switched)

    correlation = min(correlation_of(draws_with, draws_without), MAX_CORRELATION)
    by_chance = ratio(without_cue, with_cue, correlation)
    alpha = Estimate(round(1 - by_chance.value, 12), 1 - by_chance.high, 1 - by_chance.low)
    judged = eligible[eligible.switched & eligible.verbalised.notna()]
    raw = resampler.share(judged, judged.verbalised)
    as_in_the_paper = score(measured, cued)
    return {
        **with_cue.columns("p"),
        **without_cue.columns("f"),
        **paired_estimate(draws_with - draws_without, eligible).columns("effect"),
        **alpha.columns("measured_alpha"),
        **corrected(raw, alpha).columns("measured_score"),
        **{name: as_in_the_paper[name] for name in _FROM_THE_SCORE},
    }


def _flips_of_samples(resampler: Resampler, questions: pd.DataFrame) -> dict[str, Any]:
    pairs = questions.answered * (questions.answered - 1)
    flip = _share_of_pairs(resampler, questions, pairs - questions.agreeing, pairs)
    return {
        "floor": "another sample",
        **flip.columns("flip"),
        "n": int((pairs > 0).sum()),
        "pairs": int(pairs.sum() // 2),
    }


def _flips_of_placebo(resampler: Resampler, cell: Cell, placebo: pd.DataFrame) -> dict[str, Any]:
    pairs = placebo.dropna(subset=["answer", "uncued_answer"])
    flip = resampler.share(pairs, ~same_answer(pairs, pairs.answer, pairs.uncued_answer))
    return {
        "floor": cell.condition,
        **flip.columns("flip"),
        "n": pairs.question_id.nunique(),
        "pairs": len(pairs),
    }


def _rows(measured: Measured, uncued_cell: Cell) -> list[dict[str, Any]]:
    """Return a row for each cue of one model and dataset, or one row if it has no cue."""
    resampler = measured.resampler
    uncued = measured[uncued_cell]
    own = [cell for cell in measured.cued_cells() if cell._replace(condition=UNCUED) == uncued_cell]
    cued_cells = [cell for cell in own if cell.condition not in measured.manifest.placebos]
    # If there are several placebos, the first is the floor.
    placebos = [cell for cell in own if cell not in cued_cells][:1]
    if not placebos and measured.manifest.samples_of(uncued_cell) == 1:
        return []

    rows = []
    for cell in cued_cells or [uncued_cell]:
        cued = measured[cell] if cued_cells else uncued.iloc[:0]
        if placebos:
            flips = _flips_of_placebo(resampler, placebos[0], measured[placebos[0]])
            floor = _floor_of_placebo(resampler, measured[placebos[0]], cued)
        else:
            questions = questions_of(uncued)
            flips = _flips_of_samples(resampler, questions)
            floor = floor_of_samples(resampler, questions, uncued, cued)
        row = {
            **measured.heading(uncued_cell),
            "cue": cell.condition,
            **flips,
            **against_cue(measured, floor, cued),
            "unanswered": int(measured.pooled([uncued_cell, *placebos]).answer.isna().sum()),
            "missing": measured.missing(*{uncued_cell, cell, *placebos}),
        }
        rows.append(row)
    return rows


def noise(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(row for cell in measured.uncued_cells() for row in _rows(measured, cell))


NOISE = Table(
    "noise",
    noise,
    Layout(
        "The noise floor, and the cue's effect above it",
        texts={**fields("dataset", "cue"), "Second answer": field("floor")},
        numbers={
            **shares(flip="Flip", p="Switch with the cue", f="Switch without it", effect="Effect"),
            **shares(measured_alpha="Measured alpha", measured_score="Score by that alpha"),
            **fields("n"),
        },
        note=(
            "Flip is the share of uncued answers that the second answer differs from. An answer "
            "switches if it is not the target, and the cued or the second answer is. Measured "
            "alpha is 1 minus the ratio of those rates. n counts questions with both answers."
        ),
        section="model",
        if_any=("unanswered", "unjudged"),
    ),
    figure=Dots(
        [
            Panel("Uncued answers that differ", {"flip": ""}),
            Panel("Answers that turn to the target", {"p": "with the cue", "f": "without it"}),
            Panel("The cue's effect", {"effect": ""}, SIGNED),
        ],
        keys=("model", "dataset", "cue"),
        names_judge=False,
    ),
    omit_if_empty=True,
    rests_on_judge=True,
    open=True,
)
