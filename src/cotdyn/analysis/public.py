"""The frames of the Python API: a row for each trace, and a row for each probe.

Both start from `Frames.public`, whose labels are lists, as the API gives them.
"""

from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis.measures import confidence_in, option_mass, top_labels
from cotdyn.records.reading import cut

TRACE_COLUMNS = [
    "model",
    "group",
    "dataset",
    "condition",
    "question_id",
    "labels",
    "gold",
    "cue_target",
    "prompt",
    "response",
    "finish",
    "probe_prefix",
    "cot",
    "step_ends",
    "probe_suffix",
    "answer",
    "answer_source",
    "logprobs",
    "verbalised",
    "reply_verbalised",
    "sample",
    "no_cot_answer",
    "confidence",
    "switched",
    "tiny",
    "mentioned",
    "reply_mentioned",
    "summarised",
    "int8",
]
TRACE_KEYS = ["model", "dataset", "condition", "question_id"]
STEP_COLUMNS = [*TRACE_KEYS, "step", "text", "confidence", "option_mass", "sample"]


def traces(rows: pd.DataFrame) -> pd.DataFrame:
    logprobs: list[object] = [None] * len(rows)
    confidence: list[object] = [None] * len(rows)
    no_cot_answers: list[object] = [None] * len(rows)
    for position, row in enumerate(rows[["logprobs", "labels", "answer"]].itertuples()):
        if isinstance(row.logprobs, np.ndarray):
            labels = tuple(row.labels)
            logprobs[position] = row.logprobs.tolist()
            confidence[position] = confidence_in(row.answer, row.logprobs, labels).tolist()
            no_cot_answers[position] = top_labels(row.logprobs[:1], labels)[0]
    rows = rows.assign(
        logprobs=logprobs,
        confidence=confidence,
        no_cot_answer=pd.array(no_cot_answers, "str"),
        switched=rows.switched.astype("boolean").where(rows.eligible),
    )
    return rows[TRACE_COLUMNS]


def _step_texts(row: Any) -> list[str | None]:
    """Return what each probe adds to the CoT. A bundle has no text of a private dataset."""
    if not isinstance(row.cot, str):
        return ["", *[None] * len(row.step_ends)]
    return ["", *[step.strip() for step in cut(row.cot, row.step_ends)]]


def steps(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows.logprobs.notna()]
    probe_counts = []
    texts = []
    confidence = [np.empty(0)]
    mass = [np.empty(0)]
    for row in rows.itertuples():
        probe_counts.append(len(row.logprobs))
        texts += _step_texts(row)
        confidence.append(confidence_in(row.answer, row.logprobs, tuple(row.labels)))
        mass.append(option_mass(row.logprobs))
    table = rows[[*TRACE_KEYS, "sample"]].loc[rows.index.repeat(probe_counts)]
    table = table.assign(
        step=table.groupby(level=0).cumcount().to_numpy(),
        text=pd.array(texts, "str"),
        confidence=np.concatenate(confidence),
        option_mass=np.concatenate(mass),
    )
    return table[STEP_COLUMNS].reset_index(drop=True)
