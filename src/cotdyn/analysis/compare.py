"""Paired differences: the mean, over the questions that two sides share, of each question's difference."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis.answers import CHANGES
from cotdyn.analysis.intervals import paired_estimate
from cotdyn.analysis.measured import Cell, Measured
from cotdyn.analysis.resample import Resampler
from cotdyn.text.prompts import UNCUED

QUESTION, POOLED = ["dataset", "question_id"], "all"
WIDEST = {"net_rise": 2, "total_variation": math.inf}  # the other differences lie within ±1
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


def _per_question(side: Side, other: Side) -> pd.DataFrame:
    """Each measure's mean over a question's samples; null where none has it."""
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
        target = rows[QUESTION].join(cued[0].rows.groupby(QUESTION).cue_target.first(), on=QUESTION).cue_target
        values["on_target"] = (rows.answer == target).where(rows.answer.notna() & target.notna())
    if len(cued) == 2:
        values |= {"switched": rows.switched.where(rows.eligible), "verbalised": rows.verbalised}
    return pd.DataFrame(values).astype(float).groupby([rows.dataset, rows.question_id]).mean()


def differing_golds(first: Side, second: Side) -> int:
    golds = [side.rows.groupby(QUESTION).gold.first() for side in (first, second)]
    both = pd.concat(golds, axis=1, join="inner", keys=["a", "b"])
    return int((both.a != both.b).sum())


def differences(first: Side, second: Side, measures: Sequence[str] = ()) -> Iterator[dict[str, object]]:
    """First minus second, per dataset and over all. Nothing, where they share no question."""
    a, b = _per_question(first, second), _per_question(second, first)
    questions = first.rows.groupby(QUESTION, sort=False).cluster.first().reset_index()
    questions = questions[pd.MultiIndex.from_frame(questions[QUESTION]).isin(b.index)]
    if questions.empty:
        return
    resampler = Resampler(questions, first.measured.manifest.seed)
    questions = questions.assign(unit=resampler.units)
    parts = dict(iter(questions.groupby("dataset", sort=False)))
    either = a.index.union(b.index).get_level_values("dataset")
    head = {"model": first.model, "cue": first.condition, "model_b": second.model, "cue_b": second.condition}
    for pooled, dataset, part in [(True, POOLED, questions)] * (len(parts) > 1) + [
        (False, *one) for one in parts.items()
    ]:
        total = int(either.isin(list(parts) if pooled else [dataset]).sum())
        for name in measures or a:
            rows = (
                part.join(a[name].rename("a"), QUESTION).join(b[name].rename("b"), QUESTION).dropna(subset=["a", "b"])
            )
            gap = paired_estimate(resampler.mean(rows, rows.a - rows.b), rows, WIDEST.get(name, 1))
            row = head | {"dataset": dataset, "measure": name, "a": rows.a.mean(), "b": rows.b.mean()}
            yield (
                row
                | gap.columns("difference")
                | {"n": len(rows), "left_out": total - len(rows), "overall": pooled or len(parts) == 1}
            )


def paired(measured: Measured, first: str, second: str) -> pd.DataFrame:
    """Two models of one run, under each condition."""
    conditions = dict.fromkeys(cell.condition for cell in measured.manifest.cells())
    sides = [(Side(measured, first, condition), Side(measured, second, condition)) for condition in conditions]
    return pd.DataFrame(row for pair in sides for row in differences(*pair))


def readout_shift(text: Measured, released: Measured) -> pd.DataFrame:
    """The released readout minus the other, on the uncued traces that have both."""
    table, switched = [], text.rows[text.rows.switched & text.rows.literal.eq(False)]
    for model in text.manifest.models:
        sides = Side(released, model.id, UNCUED, text.rows.row), Side(text, model.id, UNCUED, released.rows.row)
        for row in differences(*sides, FROM_PROBES):
            cell = Cell(model.id, str(row["dataset"]))
            if cell in text.manifest.cells():
                found = {name: row[name] for name in row if name not in ("cue", "model_b", "cue_b", "overall")}
                lost = int(((switched.model == cell.model) & (switched.dataset == cell.dataset)).sum())
                counts = {
                    "skipped": released.skipped(cell),
                    "switched_skipped": lost,
                    "missing": released.missing(cell),
                }
                table.append(found | counts)
    return pd.DataFrame(table).rename(columns={"a": "released", "b": "text"})
