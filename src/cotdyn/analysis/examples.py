"""Choose the traces to show: one question for Figure 1, and a seeded sample for the explorer."""

import pandas as pd

from cotdyn.analysis.measured import Study
from cotdyn.models.entry import PLAIN
from cotdyn.plumbing.hashing import draw

QUESTION = ["model", "dataset", "question_id"]
EXPLORER_TRACES = 600


def _public(study: Study) -> pd.DataFrame:
    return study.rows[study.rows.dataset.isin([data.id for data in study.manifest.datasets if not data.private])]


def prompt_examples(study: Study) -> pd.DataFrame:
    """One question: under every condition for the first model, and plain for every other."""
    rows = _public(study)
    if rows.empty:
        return rows
    first = rows.loc[(rows.condition != PLAIN).idxmax()]
    rows = rows[(rows.dataset == first.dataset) & (rows.question_id == first.question_id)]
    return pd.concat([rows[rows.model == first.model], rows[(rows.model != first.model) & (rows.condition == PLAIN)]])


def example(study: Study) -> pd.DataFrame:
    """A plain trace and any cued trace of its question: switched, short enough to read, and moving most."""
    rows = _public(study).dropna(subset="variation")
    plain = rows[rows.condition == PLAIN]
    cued = rows[rows.condition != PLAIN].sort_values(["switched", "variation"], ascending=False, kind="stable")
    pairs = plain.reset_index().merge(
        cued.drop_duplicates(QUESTION).reset_index(), how="left", on=QUESTION, suffixes=("", "_cued")
    )
    pairs = pairs.assign(
        switches=pairs.switched_cued.eq(True), short=pairs.steps.between(2, 8) & ~(pairs.steps_cued > 8)
    )
    best = pairs.sort_values(["switches", "short", "variation"], ascending=False, kind="stable").head(1)
    return rows.loc[[*best["index"], *best.index_cued.dropna().astype(int)]]


def explorer_sample(study: Study) -> pd.DataFrame:
    """Whole questions, taken in turn from each model and dataset, and in turn from those that switched and the rest."""
    rows = study.rows
    if len(rows) <= EXPLORER_TRACES:
        return rows
    questions = rows.groupby(QUESTION, as_index=False).agg(switched=("switched", "any"), traces=("switched", "size"))
    rank = {name: draw(study.manifest.seed, "explorer", name) for name in questions.question_id.unique()}
    questions = questions.assign(rank=questions.question_id.map(rank)).sort_values("rank", kind="stable")
    questions["turn"] = questions.groupby(["model", "dataset", "switched"]).cumcount()
    questions = questions.sort_values("turn", kind="stable")
    chosen = questions[questions.traces.cumsum() <= EXPLORER_TRACES]
    return rows[pd.MultiIndex.from_frame(rows[QUESTION]).isin(pd.MultiIndex.from_frame(chosen[QUESTION]))]
