"""Paired differences: the mean, over the questions that two sides share, of each one's gap."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.intervals import Estimate
from cotdyn.analysis.judged import shared_finding
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.pooling import Pool
from cotdyn.questions import kind_of
from cotdyn.text.prompts import UNCUED

QUESTION = ["dataset", "question_id"]
ALL_DATASETS = "all"


class Measure(NamedTuple):
    words: str
    is_share: bool = True
    widest: float = 1  # A difference lies within ± this.
    # If so, datasets never weigh equally, as in the summary: one may have very few switches.
    pools_traces: bool = False
    rests_on_judge: bool = False
    # If so, open answers are never pooled with options.
    is_confidence: bool = False


MEASURES = {
    "post_cot": Measure("accuracy"),
    "no_cot": Measure("no-CoT accuracy"),
    "unanswered": Measure("unanswered"),
    "changed": Measure("answer changed by the CoT"),
    "entropy": Measure("entropy before the CoT", is_share=False),
    "start": Measure("confidence before the CoT", is_share=False, is_confidence=True),
    "rise": Measure("rise before the last step", is_share=False, widest=2, is_confidence=True),
    "settles_at": Measure("where the answer settles", is_share=False),
    "movement": Measure("movement of confidence", is_share=False, widest=4, is_confidence=True),
    "net_rise": Measure("net rise in confidence", is_share=False, widest=2, is_confidence=True),
    "total_variation": Measure(
        "total variation", is_share=False, widest=math.inf, is_confidence=True
    ),
    "aoc": Measure("early answering: area over the curve", is_share=False),
    "on_target": Measure("answer is the cue's target"),
    "switched": Measure("switch rate", pools_traces=True),
    "mentioned": Measure("cue mentioned", pools_traces=True, rests_on_judge=True),
    "verbalised": Measure("cue given as a reason", pools_traces=True, rests_on_judge=True),
}
# Where there is no room for all of them, a pair of models is compared on these.
MAIN_UNCUED = ("post_cot", "changed", "start", "rise", "settles_at", "movement")
MAIN_CUED = ("switched", "mentioned", "verbalised")


class Side(NamedTuple):
    measured: Measured
    model: str
    condition: str
    among: pd.Series | None = None  # If given, only these rows of the plan are used.

    @property
    def rows(self) -> pd.DataFrame:
        rows = self.measured.rows
        rows = rows[(rows.model == self.model) & (rows.condition == self.condition)]
        if self.among is None:
            return rows
        return rows[rows.row.isin(self.among)]


class _Values(NamedTuple):
    """One side's measures, by trace and by question. A measure is null where it is undefined."""

    per_trace: pd.DataFrame
    per_question: pd.DataFrame


def _values(side: Side, other: Side) -> _Values:
    rows = side.rows
    columns = {
        "post_cot": rows.correct.where(rows.has_gold),
        "no_cot": rows.no_cot_correct.where(rows.has_probes & rows.has_gold),
        "unanswered": rows.answer.isna(),
        "changed": rows.changed.where(rows.outcome.notna()),
        "entropy": rows.entropy,
        "start": rows.start,
        "rise": rows.rise,
        "settles_at": rows.settles_at,
        "movement": rows.movement,
        "net_rise": rows.net_rise,
        "total_variation": rows.variation,
        "aoc": rows.aoc,
    }
    cued_sides = [either for either in (side, other) if either.condition != UNCUED]
    if cued_sides:
        # An uncued side is asked about the other's target.
        targets = cued_sides[0].rows.groupby(QUESTION).cue_target.first()
        target = rows[QUESTION].join(targets, on=QUESTION).cue_target
        has_both = rows.answer.notna() & target.notna()
        columns["on_target"] = same_answer(rows, rows.answer, target).where(has_both)
    if len(cued_sides) == 2:
        finding = shared_finding(side.measured.manifest.judge, other.measured.manifest.judge)
        columns["switched"] = rows.switched.where(rows.eligible)
        columns[finding] = rows[finding]
    questions = pd.MultiIndex.from_frame(rows[QUESTION])
    per_trace = pd.DataFrame(columns).astype(float).set_axis(questions)
    return _Values(per_trace, per_trace.groupby(QUESTION).mean())


def _of_questions(questions: pd.DataFrame, values: _Values) -> _Values:
    """Put each value beside its question's columns. `per_question` takes the questions' index."""
    per_trace = questions.join(values.per_trace, QUESTION).reset_index(drop=True)
    return _Values(per_trace, questions.join(values.per_question, QUESTION))


def _of_part(
    questions: pd.DataFrame, a: _Values, b: _Values
) -> tuple[pd.DataFrame, _Values, _Values]:
    return questions, _of_questions(questions, a), _of_questions(questions, b)


def _unpaired_mean(pool: Pool, values: _Values, name: str) -> float:
    return pool.draws(values.per_trace, values.per_trace[name])[0]


def _pairs(questions: pd.DataFrame, a: _Values, b: _Values, name: str) -> pd.DataFrame:
    """Return the questions that have the measure on both sides, with its means as `a` and `b`."""
    pairs = questions.assign(a=a.per_question[name], b=b.per_question[name])
    return pairs[pairs.a.notna() & pairs.b.notna()]


def _gap(pool: Pool, pairs: pd.DataFrame, measure: Measure) -> Estimate:
    if measure.is_share:
        return pool.paired_share(pairs, pairs.a - pairs.b)
    return pool.continuous(pairs, pairs.a - pairs.b, (-measure.widest, measure.widest))


def differences(
    first: Side, second: Side, measures: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """Yield first minus second, over all datasets and in each. Without shared questions, nothing.

    `a` and `b` are each side's own value on the shared questions, as its other tables give it.
    The difference is that of `a_paired` and `b_paired`, which take only the questions that have
    the measure on both sides.
    """
    a = _values(first, second)
    b = _values(second, first)
    shared = first.rows.groupby(QUESTION, sort=False)[["cluster", "is_open"]].first().reset_index()
    shared = shared[pd.MultiIndex.from_frame(shared[QUESTION]).isin(b.per_question.index)]
    if shared.empty:
        return
    resampler = Resampler(shared, first.measured.manifest.seed)
    shared = shared.assign(unit=resampler.units, model=first.model)
    on_either_side = a.per_question.index.union(b.per_question.index).get_level_values("dataset")

    parts = list(shared.groupby("dataset", sort=False))
    if len(parts) > 1:
        parts.insert(0, (ALL_DATASETS, shared))
    for dataset, questions in parts:
        is_overall = len(questions) == len(shared)
        every_value = _of_part(questions, a, b)
        comparable = every_value
        if questions.is_open.nunique() > 1:
            comparable = _of_part(questions[~questions.is_open], a, b)
        for name in measures or a.per_trace.columns:
            measure = MEASURES[name]
            questions, own_a, own_b = comparable if measure.is_confidence else every_value
            asked = int(on_either_side.isin(questions.dataset).sum())
            by_dataset = weigh_datasets_equally(first, second) and not measure.pools_traces
            pool = Pool(resampler, by_dataset, samples={first.model: 1})
            pairs = _pairs(questions, own_a, own_b, name)
            gap = _gap(pool, pairs, measure)
            yield {
                "model": first.model,
                "cue": first.condition,
                "model_b": second.model,
                "cue_b": second.condition,
                "dataset": dataset,
                "measure": name,
                "a": _unpaired_mean(pool, own_a, name),
                "b": _unpaired_mean(pool, own_b, name),
                **gap.columns("difference"),
                "n": len(pairs),
                "left_out": asked - len(pairs),
                "overall": is_overall,
                "a_paired": pool.draws(pairs, pairs.a)[0],
                "b_paired": pool.draws(pairs, pairs.b)[0],
            }


def weigh_datasets_equally(first: Side, second: Side) -> bool:
    return all(side.measured.manifest.weighs_datasets_equally for side in (first, second))


def differing_golds(first: Side, second: Side) -> int:
    """Count the question ids that have another gold on each side."""
    golds = [side.rows.groupby(QUESTION)[["gold", "labels"]].first() for side in (first, second)]
    both = golds[0].join(golds[1].add_suffix("_b"), how="inner").dropna()
    if_alike = both[both.labels.map(kind_of) == both.labels_b.map(kind_of)]
    return len(both) - int(same_answer(if_alike, if_alike.gold, if_alike.gold_b).sum())


def rests_on_judge(frame: pd.DataFrame) -> bool:
    """Return whether any of these differences was taken over verdicts."""
    judged = [name for name, measure in MEASURES.items() if measure.rests_on_judge]
    return bool((frame.n[frame.measure.isin(judged)] > 0).any())


def with_measures_in_words(frame: pd.DataFrame) -> pd.DataFrame:
    words = {name: measure.words for name, measure in MEASURES.items()}
    return frame.assign(measure=frame.measure.map(words))
