"""Accuracy before and after the CoT: the paper's Tables 1-3."""

import pandas as pd

from cotdyn.analysis import baseline
from cotdyn.analysis.coverage import RARE_COUNTS, counts
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, percents


def accuracy(measured: Measured) -> pd.DataFrame:
    """Give percentages of all questions. A trace with no answer counts as wrong."""
    resampler = measured.resampler
    table = []
    for cell in measured.uncued_cells():
        rows = measured[cell][measured[cell].has_gold]
        probed = rows[rows.has_probes]
        cot_gain = resampler.paired_share(probed, probed.correct, probed.no_cot_correct)
        row = {
            **measured.heading(cell),
            **resampler.share(probed, probed.no_cot_correct).percent_columns("no_cot"),
            **resampler.share(rows, rows.correct).percent_columns("post_cot"),
            **cot_gain.percent_columns("cot_gain"),
            **baseline.averaged_gain(measured, rows),
            **counts(measured, cell),
        }
        table.append(row)
    return pd.DataFrame(table)


def _notes(measured: Measured) -> list[str]:
    notes = []
    if ACCURACY.frame(measured).probed.any():
        notes.append(
            "A probed trace stated no answer and took its last probe's, so it is not among the "
            "unanswered."
        )
    if baseline.AVERAGED_CORRECT in measured.question_measures:
        notes.append(
            "All orders: the no-CoT probabilities, averaged over the rotations of the options."
        )
    return notes


ACCURACY = Table(
    "accuracy",
    accuracy,
    Layout(
        "Accuracy (%) without and with CoT",
        texts=fields("dataset"),
        numbers={
            **percents(no_cot="No CoT", post_cot="Post-CoT", cot_gain="CoT gain"),
            **percents(gain_if_rotated="CoT gain, if rotated"),
            **percents(averaged="No CoT, all orders", averaged_gain="Gain over that"),
            **fields("n", "unanswered", "cut_off"),
        },
        note="An unanswered trace counts as wrong.",
        part="group",
        section="model",
        if_any=(*RARE_COUNTS, "not_rotated"),
        if_defined={
            "CoT gain, if rotated": "gain_if_rotated",
            "No CoT, all orders": "averaged",
            "Gain over that": "averaged",
        },
    ),
    notes=_notes,
    in_paper="Tables 1-3",
    parts_in_paper={"instruction": "Table 1", "reasoning": "Table 2", "distilled": "Table 3"},
    open=True,
)
