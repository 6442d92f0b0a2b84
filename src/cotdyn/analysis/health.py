"""Checks that a run's numbers mean what they seem to."""

import pandas as pd

from cotdyn.analysis.measured import Study
from cotdyn.analysis.measures import LOW_MASS

CHANCE = "no-CoT accuracy no better than chance"
LOW_OPTION_MASS = "low option mass"
# Per check: the share above which a cell is flagged, and what that is a share of.
LIMITS = {
    "one label nearly always on top": (0.9, "no-CoT answers are the commonest label"),
    LOW_OPTION_MASS: (0.25, f"probes put under {LOW_MASS} on all the labels together"),
    "many unanswered": (0.1, "traces have no answer"),
    "many probed answers": (0.1, "traces state no answer, and took their last probe's"),
    "many cut off": (0.05, "traces were cut off"),
    "many with at most one step": (0.5, "traces have no step or one"),
    "last probe disagrees": (0.2, "stated answers are not the last probe's top label"),
    "unreadable probes": (0.0, "traces have a probe that was too long or gave no number"),
}


def _hits(rows: pd.DataFrame) -> dict[str, pd.Series]:
    stated = (rows.answer_source == "stated") & rows.last_top.notna()
    commonest = min(rows.first_answer.mode(), default="")
    values = [
        (rows.first_answer == commonest).where(rows.first_answer.notna()),
        rows.low_mass,
        rows.answer.isna(),
        rows.answer_source == "probed",
        rows.finish != "stop",
        rows.steps <= 1,
        (rows.last_top != rows.answer).where(stated),
        ~rows.readable,
    ]
    return dict(zip(LIMITS, values, strict=True))


def health(study: Study) -> pd.DataFrame:
    """One row per uncued cell and check. Accuracy is flagged unless its whole interval lies above chance."""
    table = []
    for model, data in study.plain_cells():
        rows = study.cell(model.id, data.id)
        for check, hits in ({CHANCE: rows.first_answer == rows.gold} | _hits(rows)).items():
            share = study.resampler.share(rows[["dataset", "unit"]][hits.notna()], hits.dropna())
            limit = (1 / rows.options).mean() if check == CHANCE else LIMITS[check][0]
            flagged = share.low <= limit if check == CHANCE else share.value > limit
            table.append(
                {"model": model.id, "dataset": data.id, "check": check}
                | share.columns("share")
                | {"limit": limit, "n": int(hits.notna().sum()), "flagged": bool(flagged)}
            )
    return pd.DataFrame(table)
