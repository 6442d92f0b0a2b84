"""Checks that a run's numbers mean what they seem to."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import LOW_MASS

CHANCE = "no-CoT accuracy no better than chance"
LOW_OPTION_MASS = "low option mass"


class Check(NamedTuple):
    limit: float  # the share above which a cell is flagged
    of: str
    hits: Callable[[pd.DataFrame], pd.Series]  # null where a trace does not count


def _commonest(rows: pd.DataFrame) -> pd.Series:
    return (rows.first_answer == min(rows.first_answer.mode(), default="")).where(
        rows.first_answer.notna()
    )


def _disagrees(rows: pd.DataFrame) -> pd.Series:
    return (rows.last_top != rows.answer).where(
        (rows.answer_source == "stated") & rows.last_top.notna()
    )


CHECKS = {
    "one label nearly always on top": Check(
        0.9, "no-CoT answers are the commonest label", _commonest
    ),
    LOW_OPTION_MASS: Check(
        0.25, f"probes put under {LOW_MASS} on all the labels together", lambda r: r.low_mass
    ),
    "many unanswered": Check(0.1, "traces have no answer", lambda r: r.answer.isna()),
    "many probed answers": Check(
        0.1,
        "traces state no answer, and took their last probe's",
        lambda r: r.answer_source == "probed",
    ),
    "many cut off": Check(0.05, "traces were cut off", lambda r: r.finish != "stop"),
    "many with at most one step": Check(0.5, "traces have no step or one", lambda r: r.steps <= 1),
    "last probe disagrees": Check(
        0.2, "stated answers are not the last probe's top label", _disagrees
    ),
    "unreadable probes": Check(
        0.0,
        "traces have a probe that was too long, or lacked a number",
        lambda r: (~r.readable).where(r.has_probes),
    ),
}


def health(measured: Measured) -> pd.DataFrame:
    """One row per uncued cell and check. Accuracy is flagged unless its whole interval lies above chance."""
    table = []
    for cell in measured.uncued_cells():
        rows = measured[cell]
        chance = Check(
            (1 / rows.options).mean(), "", lambda r: (r.first_answer == r.gold).where(r.has_probes)
        )
        for name, check in ({CHANCE: chance} | CHECKS).items():
            hits = check.hits(rows)
            share = measured.resampler.share(rows[["dataset", "unit"]][hits.notna()], hits.dropna())
            flagged = share.low <= check.limit if name == CHANCE else share.value > check.limit
            row = {"model": cell.model, "dataset": cell.dataset, "check": name} | share.columns(
                "share"
            )
            table.append(
                row | {"limit": check.limit, "n": int(hits.notna().sum()), "flagged": bool(flagged)}
            )
    return pd.DataFrame(table)
