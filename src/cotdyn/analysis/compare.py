"""Paired differences: the mean, over the questions that two sides share, of each question's difference."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis.answers import CHANGES
from cotdyn.analysis.intervals import paired_estimate
from cotdyn.analysis.measured import Cell, Measured
from cotdyn.analysis.pooling import Pool
from cotdyn.analysis.resample import Resampler
from cotdyn.text.prompts import UNCUED

QUESTION, POOLED = ["dataset", "question_id"], "all"
WIDEST = {"net_rise": 2, "total_variation": math.inf}  # the other differences lie within ±1
OF_A_SWITCH = (
    "switched",
    "mentioned",
    "verbalised",
)  # these always pool their traces, as in the summary
FROM_PROBES = ("no_cot", "changed", "entropy", "start", "net_rise", "total_variation", "aoc")


class Side(NamedTuple):
    measured: Measured
    model: str
    condition: str
    among: pd.Series | None = None  # the only rows of the plan to use

    @property
    def rows(self) -> pd.DataFrame:
        rows = self.measured.rows
        rows = rows[(rows.model == self.model) & (rows.condition == self.condition)]
        return rows if self.among is None else rows[rows.row.isin(self.among)]


def _per_trace(side: Side, other: Side) -> pd.DataFrame:
    """Each measure, indexed by the trace's question; null where it has none."""
    rows = side.rows
    values = {
        "post_cot": rows.answer == rows.gold,
        "no_cot": (rows.first_answer == rows.gold).where(rows.has_probes),
        "unanswered": rows.answer.isna(),
        "changed": rows.outcome.isin(CHANGES).where(rows.outcome.notna()),
        "entropy": rows.entropy,
        "start": rows.start,
        "net_rise": rows.net_rise,
        "total_variation": rows.variation,
        "aoc": rows.aoc,
    }
    if cued := [one for one in (side, other) if one.condition != UNCUED]:
        # An uncued side is asked about the other's target.
        target = (
            rows[QUESTION]
            .join(cued[0].rows.groupby(QUESTION).cue_target.first(), on=QUESTION)
            .cue_target
        )
        values["on_target"] = (rows.answer == target).where(rows.answer.notna() & target.notna())
    if len(cued) == 2:
        finding = min(
            side.measured.finding, other.measured.finding
        )  # "mentioned", unless both judges tell more
        values |= {"switched": rows.switched.where(rows.eligible), finding: rows[finding]}
    return pd.DataFrame(values).astype(float).set_axis(pd.MultiIndex.from_frame(rows[QUESTION]))


def differing_golds(first: Side, second: Side) -> int:
    golds = [side.rows.groupby(QUESTION).gold.first() for side in (first, second)]
    both = pd.concat(golds, axis=1, join="inner", keys=["a", "b"])
    return int((both.a != both.b).sum())


def differences(
    first: Side, second: Side, measures: Sequence[str] = ()
) -> Iterator[dict[str, object]]:
    """First minus second, per dataset and over all. Nothing, where they share no question.

    `a` and `b` are each side's own value on the shared questions, as its other tables give it. The difference is that
    of `a_paired` and `b_paired`, which take only the questions that have the measure on both sides.
    """
    traces = {"a": _per_trace(first, second), "b": _per_trace(second, first)}
    means = {side: values.groupby(QUESTION).mean() for side, values in traces.items()}
    questions = first.rows.groupby(QUESTION, sort=False).cluster.first().reset_index()
    questions = questions[pd.MultiIndex.from_frame(questions[QUESTION]).isin(means["b"].index)]
    if questions.empty:
        return
    resampler = Resampler(questions, first.measured.manifest.seed)
    questions = questions.assign(unit=resampler.units, model=first.model)
    either = means["a"].index.union(means["b"].index).get_level_values("dataset")
    parts = list(questions.groupby("dataset", sort=False))
    if len(parts) > 1:
        parts.insert(0, (POOLED, questions))
    head = {
        "model": first.model,
        "cue": first.condition,
        "model_b": second.model,
        "cue_b": second.condition,
    }
    for dataset, part in parts:
        total = int(either.isin(part.dataset).sum())
        for name in measures or traces["a"]:
            by_dataset = weigh_datasets_equally(first, second) and name not in OF_A_SWITCH
            pool = Pool(resampler, by_dataset, {first.model: 1})
            row: dict[str, object] = {**head, "dataset": dataset, "measure": name}
            pairs = part
            for side in traces:
                own = part.join(traces[side][name], QUESTION).reset_index(drop=True)
                row[side] = pool.draws(own, own[name])[0]
                pairs = pairs.join(means[side][name].rename(side), QUESTION).dropna(subset=side)
            gap = paired_estimate(pool.draws(pairs, pairs.a - pairs.b), pairs, WIDEST.get(name, 1))
            row |= gap.columns("difference")
            row |= {
                "n": len(pairs),
                "left_out": total - len(pairs),
                "overall": len(part) == len(questions),
            }
            yield row | {f"{side}_paired": pool.draws(pairs, pairs[side])[0] for side in traces}


def weigh_datasets_equally(first: Side, second: Side) -> bool:
    return all(side.measured.manifest.weighs_datasets_equally for side in (first, second))


def paired(measured: Measured, first: str, second: str) -> pd.DataFrame:
    """Two models of one run, under each condition."""
    conditions = dict.fromkeys(cell.condition for cell in measured.manifest.cells())
    sides = [
        (Side(measured, first, condition), Side(measured, second, condition))
        for condition in conditions
    ]
    return pd.DataFrame(row for pair in sides for row in differences(*pair))


def readout_shift(text: Measured, released: Measured) -> pd.DataFrame:
    """The released readout minus the other, on the uncued traces that have both."""
    table, switched = [], text.rows[text.rows.switched & text.rows.literal.eq(False)]
    for model in text.manifest.models:
        sides = (
            Side(released, model.id, UNCUED, text.rows.row),
            Side(text, model.id, UNCUED, released.rows.row),
        )
        for row in differences(*sides, FROM_PROBES):
            cell = Cell(model.id, str(row["dataset"]))
            if cell in text.manifest.cells():
                row |= {"a": row.pop("a_paired"), "b": row.pop("b_paired")}
                found = {
                    name: row[name]
                    for name in row
                    if name not in ("cue", "model_b", "cue_b", "overall")
                }
                lost = int(
                    ((switched.model == cell.model) & (switched.dataset == cell.dataset)).sum()
                )
                counts = {
                    "skipped": released.skipped(cell),
                    "switched_skipped": lost,
                    "missing": released.missing(cell),
                }
                table.append(found | counts)
    return pd.DataFrame(table).rename(columns={"a": "released", "b": "text"})
