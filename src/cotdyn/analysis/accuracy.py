"""Accuracy before and after the CoT: the paper's Tables 1-3."""

import math

import pandas as pd

from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.coverage import RARE_COUNTS, counts
from cotdyn.analysis.intervals import Estimate, correlation_of, difference
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, percents


def gain(resampler: Resampler, rows: pd.DataFrame, before: pd.Series, after: pd.Series) -> Estimate:
    """Estimate the share that became true, minus the share that became false."""
    wins = after & ~before
    losses = before & ~after
    won = resampler.share(rows, wins)
    lost = resampler.share(rows, losses)
    if "sample" in rows and rows["sample"].any():
        # A question's samples share their no-CoT answer, so it can only win or only lose.
        correlation = correlation_of(resampler.mean(rows, wins), resampler.mean(rows, losses))
        return difference(won, lost, min(0, correlation))
    # With one trace a question, the two shares have the correlation of a multinomial's.
    complements = (1 - won.value) * (1 - lost.value)
    correlation = -math.sqrt(won.value * lost.value / complements) if complements > 0 else 0
    return difference(won, lost, correlation)


def accuracy(measured: Measured) -> pd.DataFrame:
    """Give percentages of all questions. A trace with no answer counts as wrong."""
    resampler = measured.resampler
    table = []
    for cell in measured.uncued_cells():
        rows = measured[cell]
        probed = rows[rows.has_probes]
        cot_gain = gain(resampler, probed, before=probed.no_cot_correct, after=probed.correct)
        row = {
            **measured.heading(cell),
            **resampler.share(probed, probed.no_cot_correct).percent_columns("no_cot"),
            **resampler.share(rows, rows.correct).percent_columns("post_cot"),
            **cot_gain.percent_columns("cot_gain"),
            **counts(measured, cell),
        }
        table.append(row)
    return pd.DataFrame(table)


ACCURACY = Table(
    "accuracy",
    accuracy,
    Layout(
        "Accuracy (%) without and with CoT",
        texts=fields("dataset"),
        numbers={
            **percents(no_cot="No CoT", post_cot="Post-CoT", cot_gain="CoT gain"),
            **fields("n", "unanswered", "cut_off"),
        },
        note=(
            "After the paper's Tables 1-3. An unanswered trace counts as wrong. A probed one "
            "stated no answer and took its last probe's, so it is not among the unanswered."
        ),
        part="group",
        section="model",
        if_any=RARE_COUNTS,
    ),
    in_paper="Tables 1-3",
    parts_in_paper={"instruction": "Table 1", "reasoning": "Table 2", "distilled": "Table 3"},
    printed=True,
    open=True,
)
