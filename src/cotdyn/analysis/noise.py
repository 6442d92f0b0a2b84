"""What several samples a question add: the noise floor, a measured alpha, and faithful@k."""

import math

import pandas as pd

from cotdyn.analysis.faithfulness import score
from cotdyn.analysis.intervals import (
    Estimate,
    capped_ratio,
    correlation_of,
    paired_estimate,
    ratio,
    share_estimate,
)
from cotdyn.analysis.measured import Cell, Measured
from cotdyn.analysis.resample import Resampler, divide
from cotdyn.text.prompts import UNCUED


def _pair_share(
    resampler: Resampler, questions: pd.DataFrame, hits: pd.Series, pairs: pd.Series
) -> Estimate:
    """Pairs share their traces, so the interval counts no more than those that have none in common."""
    draws = divide(resampler.total(questions, hits), resampler.total(questions, pairs))
    apart = questions.assign(weight=pairs / (questions.answered // 2))[pairs > 0]
    apart = apart.loc[apart.index.repeat(apart.answered // 2)].reset_index(drop=True)
    return share_estimate(draws, apart, apart.weight)


def questions_of(uncued: pd.DataFrame) -> pd.DataFrame:
    """Per question, its answered samples, and the ordered pairs of them that agree."""
    votes = uncued.groupby(["question_id", "answer"]).size()
    questions = uncued.groupby("question_id").agg(
        dataset=("dataset", "first"), unit=("unit", "first"), answered=("answer", "count")
    )
    agreeing = (votes * (votes - 1)).groupby("question_id").sum()
    return questions.assign(agreeing=agreeing.reindex(questions.index, fill_value=0))


def against_cue(
    measured: Measured, questions: pd.DataFrame, uncued: pd.DataFrame, cued: pd.DataFrame
) -> dict:
    resampler = measured.resampler
    targets = cued.groupby("question_id").cue_target.first()
    questions = questions[questions.index.isin(targets.index)]
    on_target = (uncued.answer == uncued.question_id.map(targets)).groupby(uncued.question_id).sum()
    on_target = on_target.reindex(questions.index)
    elsewhere = questions.answered - on_target
    drifts, pairs = elsewhere * on_target, elsewhere * (questions.answered - 1)
    eligible = cued[cued.eligible]
    p, f = (
        resampler.share(eligible, eligible.switched),
        _pair_share(resampler, questions, drifts, pairs),
    )
    with_cue = resampler.mean(eligible, eligible.switched)
    without = divide(resampler.total(questions, drifts), resampler.total(questions, pairs))
    # A few questions can give a correlation of 1 by accident, and with it an interval of no width.
    by_chance = ratio(f, p, min(correlation_of(with_cue, without), 0.7))
    alpha = Estimate(round(1 - by_chance.value, 12), 1 - by_chance.high, 1 - by_chance.low)
    judged = eligible[eligible.switched & eligible.verbalised.notna()]
    raw = resampler.share(judged, judged.verbalised)
    corrected = capped_ratio(raw, alpha) if len(judged) and alpha.value > 0 else Estimate()
    row = (
        p.columns("p")
        | f.columns("f")
        | paired_estimate(with_cue - without, eligible).columns("effect")
    )
    row |= alpha.columns("measured_alpha") | corrected.columns("measured_score")
    papers = score(measured, cued)
    return row | {
        name: papers[name] for name in ("alpha", "alpha_low", "alpha_high", "switched", "unjudged")
    }


def _sampled(measured: Measured, cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if measured.manifest.samples_of(cell) > 1]


def noise(measured: Measured) -> pd.DataFrame:
    """A row for each cued cell, or for the uncued one of a dataset without cues."""
    table, resampler = [], measured.resampler
    for cell in _sampled(measured, measured.uncued_cells()):
        uncued = measured[cell]
        questions = questions_of(uncued)
        pairs = questions.answered * (questions.answered - 1)
        flip = _pair_share(resampler, questions, pairs - questions.agreeing, pairs).columns("flip")
        counts = {"n": int((pairs > 0).sum()), "pairs": int(pairs.sum() // 2)}
        counts["unanswered"] = int(uncued.answer.isna().sum())
        for other in [other for other in measured.cued_cells() if other[:2] == cell[:2]] or [cell]:
            cued = measured[other] if other.condition != UNCUED else uncued.iloc[:0]
            row = measured.heading(cell) | {"cue": other.condition} | flip
            row |= against_cue(measured, questions, uncued, cued)
            table.append(row | counts | {"missing": measured.missing(*{cell, other})})
    return pd.DataFrame(table)


def at_least_one(judged: int, verbalised: int, k: int) -> float:
    """The chance that k of the judged samples, drawn without replacement, hold a verbalised one."""
    return 1 - math.comb(judged - verbalised, k) / math.comb(judged, k)


def faithful_at_k(measured: Measured) -> pd.DataFrame:
    """For k = 1, 2, 4 and so on, and for the number of samples. Empty if the judge cannot tell reliance."""
    table = []
    cells = [] if measured.manifest.judge.mentions_only else measured.cued_cells()
    for cell in _sampled(measured, cells):
        switched, most = measured[cell][measured[cell].switched], measured.manifest.samples_of(cell)
        questions = switched.groupby(
            ["dataset", "unit", "question_id"], as_index=False
        ).verbalised.agg(["count", "sum"])
        for k in sorted({*(2**power for power in range(most.bit_length())), most}):
            enough = questions[questions["count"] >= k]
            chances = [
                at_least_one(n, v, k) for n, v in zip(enough["count"], enough["sum"], strict=True)
            ]
            found = measured.resampler.share(enough, pd.Series(chances, enough.index, dtype=float))
            counts = {"n": len(enough), "too_few": len(questions) - len(enough)}
            counts |= {
                "unjudged": int(switched.verbalised.isna().sum()),
                "missing": measured.missing(cell),
            }
            table.append(measured.heading(cell) | {"k": k} | found.columns("faithful") | counts)
    return pd.DataFrame(table)
