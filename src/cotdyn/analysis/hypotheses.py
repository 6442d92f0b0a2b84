"""The study's five hypotheses, each with one p-value and a verdict."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import predictions, significance
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.predictions import Pair, Prediction
from cotdyn.analysis.table import Place, Table
from cotdyn.layout.columns import Layout, fields, number, shares
from cotdyn.records.manifest import Hypotheses

# The tests are one-sided, so this level matches a 95% interval.
LEVEL = 0.025
SMALLEST_P = 0.001
SUPPORTED = "supported"
NOT_SUPPORTED = "not supported"
NOT_TESTED = "not tested"
# The column `measure` in words.
MEASURES = {
    "effect": "the cue's effect",
    "led_from_start": "led from the start",
    "verbalised": "cue given as a reason",
    "changed": "answers changed",
    "settles_at": "where they settle",
    "gain": "gain in accuracy",
}


class Hypothesis(NamedTuple):
    # It may name the keys of [hypotheses], and the paired models as `first` and `second`.
    claim: str
    predictions: Callable[[Measured, Hypotheses, Pair], Iterator[Prediction]]
    # What a finished run must lack, if it cannot test this.
    needs: str


FIVE = (
    Hypothesis(
        "The {cue} cue's effect is larger before the CoT (A) than after it (B)",
        predictions.cot_weakens_the_cue,
        needs="no-CoT answers",
    ),
    Hypothesis(
        "The share of switches that led before the CoT (A) is above a half (B)",
        predictions.switches_lead,
        needs="switches that have a no-CoT answer",
    ),
    Hypothesis(
        "{first} (A) gives the cue as a reason more often than {second} (B)",
        predictions.thinking_admits_more,
        needs="verdicts on reliance, for questions where both switched",
    ),
    Hypothesis(
        "The CoT changes more answers, and they settle later, on {harder_dataset} (A) than on "
        "{dataset} (B)",
        predictions.cot_matters_more,
        needs="trajectories that differ from question to question",
    ),
    Hypothesis(
        "The CoT gains more over the plain no-CoT answer (A) than over that of all rotations (B)",
        predictions.averaging_cuts_the_gain,
        needs="the control rotate",
    ),
)


def hypotheses(measured: Measured) -> pd.DataFrame:
    """Return a row for each prediction. A hypothesis needs all of its own to hold."""
    on = measured.manifest.hypotheses
    models = measured.manifest.paired
    assert on and models
    predicted = [list(hypothesis.predictions(measured, on, models)) for hypothesis in FIVE]
    unfinished = _unfinished(measured)
    largest = [math.nan if unfinished else _largest_p(own) for own in predicted]
    corrected = significance.holm(largest)

    table = []
    for index, hypothesis in enumerate(FIVE):
        claim = hypothesis.claim.format(first=models[0], second=models[1], **on.model_dump())
        verdict = _verdict(corrected[index])
        lacks = ""
        if verdict == NOT_TESTED:
            lacks = unfinished or hypothesis.needs
        for prediction in predicted[index]:
            row = {
                "hypothesis": index + 1,
                "claim": claim,
                "model": prediction.model,
                "measure": prediction.measure,
                **prediction.a.columns("a"),
                **prediction.b.columns("b"),
                **prediction.difference.columns("difference"),
                "least": prediction.least,
                "most": prediction.most,
                "n": prediction.n,
                "left_out": prediction.left_out,
                "p": math.nan if unfinished else prediction.p,
                "corrected_p": corrected[index],
                "verdict": verdict,
                "lacks": lacks,
            }
            table.append(row)
    return pd.DataFrame(table)


def _unfinished(measured: Measured) -> str:
    """Say what the run has yet to compute, if anything.

    An unfinished run is not tested: it holds the short records first, and invites early stops.
    """
    if measured.total_missing:
        return "some of its traces"
    if measured.missing_edits:
        return "some records of its controls"
    return ""


def _largest_p(own: list[Prediction]) -> float:
    return float(np.max([prediction.p for prediction in own]))


def _verdict(corrected_p: float) -> str:
    if math.isnan(corrected_p):
        return NOT_TESTED
    return SUPPORTED if corrected_p <= LEVEL else NOT_SUPPORTED


def p_text(p: float) -> str:
    if math.isnan(p):
        return "n/a"
    return f"< {SMALLEST_P}" if p < SMALLEST_P else number(p, 3)


def verdict_in_words(row: Any) -> str:
    """Return a hypothesis with its verdict, from any one of its rows."""
    words = f"{row['hypothesis']}. {row['claim']}: {row['verdict']}"
    if row["verdict"] == NOT_TESTED:
        return f"{words}, since the run lacks {row['lacks']}"
    return f"{words}, corrected p {p_text(row['corrected_p'])}"


def _bounds(row: Any) -> str:
    if pd.isna(row["least"]):
        return ""
    return f"{number(row['least'], 2)} to {number(row['most'], 2)}"


def _with_headings(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(heading=frame.apply(verdict_in_words, axis=1))


HYPOTHESES = Table(
    "hypotheses",
    hypotheses,
    Layout(
        "The five hypotheses",
        texts={**fields("model"), "Measure": lambda row: MEASURES[row["measure"]]},
        numbers={
            **shares(a="A", b="B", difference="A − B"),
            "Bounds": _bounds,
            **fields("n"),
            "p": lambda row: p_text(row["p"]),
        },
        note=(
            "Each p is one-sided. A hypothesis takes the largest p of its rows, and is supported "
            f"if that is at most {LEVEL} after Holm's correction for the five. The bounds hold "
            "A − B whatever the missing answers and verdicts were."
        ),
        section="heading",
        if_any=("left_out",),
        prepare=_with_headings,
    ),
    applies=lambda measured: measured.manifest.tests_hypotheses,
    rests_on_judge=True,
    open=True,
    place=Place.FIRST,
)
