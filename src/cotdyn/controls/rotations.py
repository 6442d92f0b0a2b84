"""What `rotate` and `screen` share: no-CoT probes of a question whose options change places.

An edit's `step` is its rotation, by which the options have moved. Its `logprobs` hold one probe for
each of SUFFIXES.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import guessing_chance, same_answer
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.intervals import Estimate, share_estimate
from cotdyn.controls.data import ControlData, all_done, in_cell
from cotdyn.controls.planning import Edit, Planning, QuestionProbe, edit_key
from cotdyn.controls.probes import Probes
from cotdyn.controls.protocol import Control, ExplorerLine
from cotdyn.layout.columns import estimate_text
from cotdyn.questions import Question, is_yes_no
from cotdyn.records import Cell, TraceRow

OUR_SUFFIX = "ours"
RELEASED_SUFFIX = "released"
SUFFIXES = (OUR_SUFFIX, RELEASED_SUFFIX)


def shifted(rows: pd.DataFrame, labels: pd.Series, by: pd.Series) -> pd.Series:
    """Move each of `labels` on by some places among its row's labels, and wrap round."""
    moved = []
    for every_label, label, places in zip(rows.labels, labels, by, strict=True):
        moved.append(every_label[(every_label.index(label) + places) % len(every_label)])
    return pd.Series(moved, rows.index, dtype="str")


def rotations(edits: pd.DataFrame, suffix: str = OUR_SUFFIX) -> pd.DataFrame:
    """Read the edits of the questions that have a top label in every rotation. Rows gain:

    top, entropy, mass   of the probe with this suffix
    chosen, correct      the label that the top option has as asked, and whether that is the gold
    chance, weight       what a guess is worth; a question's rotations weigh 1 together
    read_on_padding      whether the probe landed on a pad token
    """
    index = SUFFIXES.index(suffix)
    rows = all_done(edits)
    probes = Probes(rows, rows.logprobs, index)
    rows = rows.assign(top=probes.top_label(), entropy=probes.entropy(), mass=probes.option_mass())
    unreadable_questions = rows.row[rows.top.isna()]
    rows = rows[~rows.row.isin(unreadable_questions)]

    chosen = shifted(rows, rows.top, by=rows.step)
    read_on_padding = [False] * len(rows)
    if "on_padding" in rows:
        read_on_padding = [bool(by_suffix[index]) for by_suffix in rows.on_padding]
    return rows.assign(
        chosen=chosen,
        correct=same_answer(rows, chosen, rows.gold),
        chance=guessing_chance(rows),
        weight=1 / rows.groupby("row").step.transform("size"),
        read_on_padding=read_on_padding,
    )


def rotated(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the Yes/No questions, which have only the one rotation."""
    return rows[rows.weight < 1]


def as_asked(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.step == 0]


def weighted_draws(resampler: Resampler, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
    return resampler.quotient(rows, values * rows.weight, rows.weight)


def weighted_mean(resampler: Resampler, rows: pd.DataFrame, values: pd.Series) -> float:
    return weighted_draws(resampler, rows, values)[0]


def weighted_share(resampler: Resampler, rows: pd.DataFrame, hits: pd.Series) -> Estimate:
    return share_estimate(weighted_draws(resampler, rows, hits), rows, rows.weight)


def commonest_label(rows: pd.DataFrame) -> str:
    if rows.empty:
        return ""
    # Rounding lets equal sums of fractions tie, and then the first label wins.
    return rows.groupby("top").weight.sum().round(9).idxmax()


def summary(resampler: Resampler, rows: pd.DataFrame) -> dict[str, object]:
    """Return the accuracy over these rotations, and the share of the commonest label."""
    label = commonest_label(rows)
    return {
        **weighted_share(resampler, rows, rows.correct).percent_columns("accuracy"),
        "chance": 100 * weighted_mean(resampler, rows, rows.chance),
        "top_label": label,
        **weighted_share(resampler, rows, rows.top == label).columns("top_share"),
        "n": rows.row.nunique(),
        "missing_labels": int(rows.entropy.isna().sum()),
    }


def lost_questions(edits: pd.DataFrame, cell: Cell, used: pd.DataFrame) -> dict[str, int]:
    """Count the cell's questions that have edits and are not among `used`."""
    planned = in_cell(edits, cell)
    missing = planned.row[~planned.done].nunique()
    unreadable = planned.row.nunique() - used.row.nunique() - missing
    return {"unreadable": unreadable, "missing": missing}


def commonest_label_cell(row: Any) -> str:
    return f"{row['top_label']} {estimate_text(row, 'top_share', 2)}".strip()


def rotations_of(trace: TraceRow) -> range:
    """Return the rotations of a trace's question. Yes and No are their own labels, so they stay."""
    return range(1 if is_yes_no(trace.labels) else len(trace.labels))


def rotation_key(trace: TraceRow, rotation: int) -> str:
    return edit_key("first", trace.trace_key, rotation)


def rotate_options(question: Question, by: int) -> Question:
    """Return the question in which label j shows the option that was at (j + by) mod n."""
    gold = question.labels[question.labels.index(question.gold) - by]
    return replace(question, options=question.options[by:] + question.options[:by], gold=gold)


class RotatingControl(Control):
    first_sample_only = True

    def edits(self, plan: Planning) -> Iterator[Edit]:
        for trace in plan.traces:
            for rotation in rotations_of(trace):
                yield QuestionProbe(trace, rotation_key(trace, rotation), rotation)

    def edit_question(self, edit: QuestionProbe, question: Question) -> Question:
        return rotate_options(question, by=edit.step)

    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        rows = rotated(rotations(data.edits.probes))
        for row, chosen in rows.groupby("row").chosen.agg(" ".join).items():
            yield ExplorerLine(
                row,
                "Rotate: with no CoT, it picks these options as they move through the labels: "
                f"{chosen}.",
            )
