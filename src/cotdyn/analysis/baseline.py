"""What the no-CoT answer is worth as a baseline, where the options were also rotated.

The no-CoT answer depends on the order of the options. So a CoT may seem to change or to improve an
answer where reordering alone would do as much.
"""

import pandas as pd

from cotdyn.analysis.intervals import Estimate
from cotdyn.analysis.measured import Measured

# These are each question's measures, which a control puts into `Measured.question_measures`.
REORDERED = "reordered"  # The share of other orders in which the no-CoT option is another one.
AVERAGED_CORRECT = "averaged_correct"  # Whether the gold is on top when all orders are averaged.
FLOOR_HEADING = "Changed by reordering alone"


def order_floor(measured: Measured, rows: pd.DataFrame) -> dict[str, float]:
    """Estimate how often reordering changes the no-CoT answer of these traces' questions."""
    if REORDERED not in measured.question_measures:
        return {}
    rotated = with_measure(measured, rows, REORDERED)
    changed = measured.pool.share(rotated, rotated.changed)
    return {
        **measured.pool.share(rotated, rotated[REORDERED]).percent_columns("reordered_percent"),
        **_if_only_some(rows, rotated, changed).percent_columns("changed_if_rotated"),
        "not_rotated": len(rows) - len(rotated),
    }


def averaged_gain(measured: Measured, rows: pd.DataFrame) -> dict[str, float]:
    """Estimate the accuracy of the no-CoT probe over all orders, and the CoT's gain over that."""
    if AVERAGED_CORRECT not in measured.question_measures:
        return {}
    rotated = with_measure(measured, rows, AVERAGED_CORRECT)
    before = rotated[AVERAGED_CORRECT]
    gain = measured.pool.paired_share(rotated, rotated.correct - before)
    plain_gain = measured.pool.paired_share(rotated, rotated.gain)
    return {
        **measured.pool.share(rotated, before).percent_columns("averaged"),
        **gain.percent_columns("averaged_gain"),
        **_if_only_some(rows, rotated, plain_gain).percent_columns("gain_if_rotated"),
        "not_rotated": len(rows) - len(rotated),
    }


def _if_only_some(rows: pd.DataFrame, rotated: pd.DataFrame, estimate: Estimate) -> Estimate:
    """Where only some questions were rotated, the floor needs the plain measure on just those."""
    return estimate if len(rotated) < len(rows) else Estimate()


def with_measure(measured: Measured, rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the rows whose question has that measure, with a column for it."""
    values = measured.question_measures[name]
    return rows.join(values, on=values.index.names).dropna(subset=name)
