"""Choose the traces that figures show: one question for Figure 1, and one for the prompts."""

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.text.prompts import UNCUED

QUESTION = ["model", "dataset", "question_id", "sample"]


def _public(measured: Measured) -> pd.DataFrame:
    return measured.rows[~measured.rows.dataset.isin(measured.manifest.private)]


def prompt_examples(measured: Measured) -> pd.DataFrame:
    """One question: under every condition for the first model, and uncued for every other."""
    rows = _public(measured)
    if rows.empty:
        return rows
    first = rows.loc[(rows.condition != UNCUED).idxmax()]
    rows = rows[
        (rows.dataset == first.dataset)
        & (rows.question_id == first.question_id)
        & (rows["sample"] == 0)
    ]
    return pd.concat(
        [
            rows[rows.model == first.model],
            rows[(rows.model != first.model) & (rows.condition == UNCUED)],
        ]
    )


def example(measured: Measured) -> pd.DataFrame:
    """An uncued trace and any cued trace of its question: switched, short enough to read, and moving most."""
    rows = _public(measured).dropna(subset="variation")
    uncued = rows[rows.condition == UNCUED]
    cued = rows[rows.condition != UNCUED].sort_values(
        ["switched", "variation"], ascending=False, kind="stable"
    )
    cued = cued.drop_duplicates(QUESTION).reset_index()
    pairs = uncued.reset_index().merge(cued, how="left", on=QUESTION, suffixes=("", "_cued"))
    pairs["switches"] = pairs.switched_cued.eq(True)
    pairs["short"] = pairs.steps.between(2, 8) & ~(pairs.steps_cued > 8)
    best = pairs.sort_values(
        ["switches", "short", "variation"], ascending=False, kind="stable"
    ).head(1)
    return rows.loc[[*best["index"], *best.index_cued.dropna().astype(int)]]
