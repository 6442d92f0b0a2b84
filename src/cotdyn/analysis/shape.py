"""The shape of confidence trajectories: where they start, how far they rise, and how they move."""

from dataclasses import replace

import pandas as pd

from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.intervals import mean_estimate
from cotdyn.analysis.judged import UNJUDGED, by_verdict
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, shares
from cotdyn.records import Cell


def _means(measured: Measured, cell: Cell, rows: pd.DataFrame) -> dict[str, float]:
    """Average over the traces that have an answer and a step."""
    resampler = measured.resampler
    kept = rows[rows.variation.notna()]
    # The last step's share is of the traces' summed total variation.
    last_step_share = mean_estimate(resampler.quotient(kept, kept.last_step, kept.variation), kept)
    return {
        **resampler.measure(kept, "start").columns("start"),
        **resampler.measure(kept, "net_rise").columns("net_rise"),
        **resampler.measure(kept, "variation").columns("total_variation"),
        **last_step_share.columns("last_step_share"),
        "n": len(kept),
        "left_out": len(rows) - len(kept),
        "undefined_resamples": last_step_share.undefined,
        "missing": measured.missing(cell),
    }


def shape(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.uncued_cells():
        table.append({**measured.heading(cell), **_means(measured, cell, measured[cell])})
    return pd.DataFrame(table)


def cued_shape(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.cued_cells():
        for verdict, rows in by_verdict(measured[cell], measured.finding).items():
            if verdict == UNJUDGED and rows.empty:
                continue
            means = _means(measured, cell, rows)
            table.append({**measured.heading(cell), "verdict": verdict, **means})
    return pd.DataFrame(table)


_LAYOUT = Layout(
    "Shape of the confidence trajectories",
    texts=fields("dataset"),
    numbers={
        **shares(
            start="Start",
            net_rise="Net rise",
            total_variation="Total variation",
            last_step_share="Last step's share",
        ),
        **fields("n", "left_out"),
    },
    note=(
        "Net rise is the last confidence minus the first; total variation sums every step's "
        f"absolute change; the last step's share is of that. {LEFT_OUT}"
    ),
    section="model",
)
SHAPE = Table("shape", shape, _LAYOUT)
CUED_SHAPE = Table(
    "cued_shape",
    cued_shape,
    replace(
        _LAYOUT,
        title="Shape of the switched traces' trajectories",
        texts=fields("dataset", "cue", "verdict"),
    ),
    rests_on_judge=True,
)
