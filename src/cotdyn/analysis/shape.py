"""The shape of confidence trajectories: where they start, how far they rise, and how they move."""

from dataclasses import replace

import pandas as pd

from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.judged import UNJUDGED, by_verdict
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import LOW_MASS
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, shares
from cotdyn.records import Cell


def _means(measured: Measured, cell: Cell, rows: pd.DataFrame) -> dict[str, float]:
    """Average over the traces that have an answer and a step."""
    resampler = measured.resampler
    kept = rows[rows.variation.notna()]
    # The last step's share is of the traces' summed total variation.
    own_shares = (kept.last_step / kept.variation).fillna(0)
    last_step_share = resampler.continuous(kept, own_shares, (0, 1), weights=kept.variation)
    return {
        **resampler.measure(kept, "start").columns("start"),
        **resampler.measure(kept, "rise").columns("rise"),
        **resampler.measure(kept, "settles_at").columns("settles_at"),
        **resampler.measure(kept, "movement").columns("movement"),
        **resampler.measure(kept, "net_rise").columns("net_rise"),
        **resampler.measure(kept, "variation").columns("total_variation"),
        **last_step_share.columns("last_step_share"),
        "n": len(kept),
        "left_out": len(rows) - len(kept),
        "low_mass": int(kept.movement.isna().sum()),
        "no_middle": int((kept.movement.notna() & kept.rise.isna()).sum()),
        "missing": measured.missing(cell),
    }


def shape(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.uncued_cells():
        table.append({**measured.heading(cell), **_means(measured, cell, measured[cell])})
    return pd.DataFrame(table)


def cued_shape(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.judged_cells():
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
        **shares(start="Start", rise="Rise", settles_at="Settles at", movement="Movement"),
        **fields("n", "left_out"),
    },
    note=(
        "Start is the confidence before the CoT, and rise is what it gains before the last step. "
        "The final answer stays on top from where it settles (0: before the CoT; 1: at its end). "
        f"Movement sums the absolute changes from quarter to quarter. {LEFT_OUT} Except for the "
        f"start, these skip probes with an option mass under {LOW_MASS}. Low mass counts the "
        "traces that then have none of them, and no middle those that have no rise."
    ),
    section="model",
    if_any=("low_mass", "no_middle"),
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
