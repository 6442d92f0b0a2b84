"""Choose the traces that figures show: one question for Figure 1, and one for the prompts."""

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.text.prompts import UNCUED

QUESTION = ["model", "dataset", "question_id", "twin_sample"]
MAX_STEPS = 8  # Figure 1 has room for this many.


def _public_rows(measured: Measured) -> pd.DataFrame:
    return measured.rows[~measured.rows.dataset.isin(measured.manifest.private)]


def prompt_examples(measured: Measured) -> pd.DataFrame:
    """Choose one question's traces: in every condition for one model, and uncued for the rest."""
    rows = _public_rows(measured)
    if rows.empty:
        return rows
    # This is the first cued trace, or the first of all if none is cued.
    first = rows.loc[(rows.condition != UNCUED).idxmax()]
    same_question = (rows.dataset == first.dataset) & (rows.question_id == first.question_id)
    rows = rows[same_question & (rows["sample"] == 0)]
    of_first_model = rows[rows.model == first.model]
    of_other_models = rows[(rows.model != first.model) & (rows.condition == UNCUED)]
    return pd.concat([of_first_model, of_other_models])


def example(measured: Measured) -> pd.DataFrame:
    """Choose an uncued trace, and a cued one of its question if there is any.

    The best pair has a switch; then it is short enough to read; then its confidence moves most.
    """
    rows = _public_rows(measured).dropna(subset="variation")
    uncued = rows[rows.condition == UNCUED].reset_index()
    cued = rows[(rows.condition != UNCUED) & ~rows.placebo]
    cued = cued.sort_values(["switched", "variation"], ascending=False, kind="stable")
    best_cued = cued.drop_duplicates(QUESTION).reset_index()

    pairs = uncued.merge(best_cued, how="left", on=QUESTION, suffixes=("", "_cued"))
    pairs["switches"] = pairs.switched_cued.eq(True)
    pairs["short"] = pairs.steps.between(2, MAX_STEPS) & ~(pairs.steps_cued > MAX_STEPS)
    ranked = pairs.sort_values(["switches", "short", "variation"], ascending=False, kind="stable")
    best = ranked.head(1)
    return rows.loc[[*best["index"], *best.index_cued.dropna().astype(int)]]
