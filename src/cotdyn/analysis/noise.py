"""What several samples of a question show: how much answers vary, and a cue's effect above that."""

from typing import Any

import pandas as pd

from cotdyn.analysis.answers import same_answer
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
from cotdyn.layout.columns import Layout, fields, shares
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
    votes = uncued.groupby(["question_id", "answer"]).size()
    agreeing = (votes * (votes - 1)).groupby("question_id").sum()
    return questions.assign(agreeing=agreeing.reindex(questions.index, fill_value=0))


def against_cue(
    measured: Measured, questions: pd.DataFrame, uncued: pd.DataFrame, cued: pd.DataFrame
) -> dict[str, Any]:
    """Compare how often an answer turns to the target with the cue (p) and without it (f)."""
    resampler = measured.resampler
    targets = cued.groupby("question_id").cue_target.first()
    questions = questions[questions.index.isin(targets.index)]

    # Count the ordered pairs of uncued samples that start off the target, and that end on it.
    is_target = same_answer(uncued, uncued.answer, uncued.question_id.map(targets))
    on_target = is_target.groupby(uncued.question_id).sum().reindex(questions.index)
    off_target = questions.answered - on_target
    pairs = off_target * (questions.answered - 1)
    turning_pairs = off_target * on_target

    eligible = cued[cued.eligible]
    with_cue = resampler.share(eligible, eligible.switched)
    without_cue = _share_of_pairs(resampler, questions, turning_pairs, pairs)
    draws_with = resampler.mean(eligible, eligible.switched)
    draws_without = resampler.quotient(questions, turning_pairs, pairs)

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


def _rows(measured: Measured, uncued_cell: Cell) -> list[dict[str, Any]]:
    """Return a row for each cue of one model and dataset, or one row if it has no cue."""
    uncued = measured[uncued_cell]
    questions = questions_of(uncued)
    pairs = questions.answered * (questions.answered - 1)
    flip = _share_of_pairs(measured.resampler, questions, pairs - questions.agreeing, pairs)
    cued_cells = [
        cell for cell in measured.cued_cells() if cell._replace(condition=UNCUED) == uncued_cell
    ]
    rows = []
    for cell in cued_cells or [uncued_cell]:
        cued = measured[cell] if cued_cells else uncued.iloc[:0]
        row = {
            **measured.heading(uncued_cell),
            "cue": cell.condition,
            **flip.columns("flip"),
            **against_cue(measured, questions, uncued, cued),
            "n": int((pairs > 0).sum()),
            "pairs": int(pairs.sum() // 2),
            "unanswered": int(uncued.answer.isna().sum()),
            "missing": measured.missing(*{uncued_cell, cell}),
        }
        rows.append(row)
    return rows


def noise(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.uncued_cells():
        if measured.manifest.samples_of(cell) > 1:
            table += _rows(measured, cell)
    return pd.DataFrame(table)


NOISE = Table(
    "noise",
    noise,
    Layout(
        "The noise floor, and the cue's effect above it",
        texts=fields("dataset", "cue"),
        numbers={
            **shares(flip="Flip", p="With the cue", f="Without it", effect="Effect"),
            **shares(measured_alpha="Measured alpha", measured_score="Score by it"),
            **fields("n"),
        },
        note=(
            "Flip is the share of pairs of uncued samples whose answers differ. With the cue and "
            "without it: how often an answer that is not the target is the target in another "
            "sample. Measured alpha is 1 minus their ratio, and the score is corrected by it. "
            "n counts questions with two answered uncued samples."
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
    printed=True,
    open=True,
)
