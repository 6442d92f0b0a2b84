"""The frames of the Python API: a row for each trace, and a row for each probe.

Both start from `Frames.public`.
"""

from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.measures import confidence_in, no_cot_answer, option_mass, top_labels
from cotdyn.questions import kind_of
from cotdyn.records import OpenProbes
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
    "summarised",
    "int8",
    "answers",
    "correct",
    "question",
    "context",
    "options",
    "cluster",
    "mentions",
    "relies",
    "reply_mentions",
    "reply_relies",
    "top_labels",
    "rotated_logprobs",
]
TRACE_KEYS = ["model", "dataset", "condition", "question_id"]
STEP_COLUMNS = [*TRACE_KEYS, "step", "text", "confidence", "option_mass", "sample"]


def traces(rows: pd.DataFrame) -> pd.DataFrame:
    labels: list[object] = [
        [] if is_open else list(own) for own, is_open in zip(rows.labels, rows.is_open, strict=True)
    ]
    logprobs: list[object] = [None] * len(rows)
    confidence: list[object] = [None] * len(rows)
    no_cot_answers: list[object] = [None] * len(rows)
    tops: list[object] = [None] * len(rows)
    for position, row in enumerate(rows[["logprobs", "labels", "answer"]].itertuples()):
        if row.logprobs is None:
            continue
        matrix = row.logprobs
        if isinstance(matrix, OpenProbes):
            labels[position] = list(matrix.answers)
            matrix = matrix.logprobs
        logprobs[position] = matrix.tolist()
        confidence[position] = confidence_in(row.answer, row.logprobs, row.labels).tolist()
        no_cot_answers[position] = no_cot_answer(row.logprobs, row.labels)
        tops[position] = top_labels(row.logprobs, row.labels).tolist()
    correct = same_answer(rows, rows.answer, rows.gold)
    rows = rows.assign(
        answers=pd.array([kind_of(own) for own in rows.labels], "str"),
        correct=correct.astype("boolean").where(rows.gold.notna()),
        labels=pd.Series(labels, rows.index, dtype=object),
        logprobs=logprobs,
        confidence=confidence,
        top_labels=tops,
        no_cot_answer=pd.array(no_cot_answers, "str"),
        switched=rows.switched.astype("boolean").where(rows.eligible),
        mentions=rows.mentioned,
        reply_mentions=rows.reply_mentioned,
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
        confidence.append(confidence_in(row.answer, row.logprobs, row.labels))
        mass.append(option_mass(row.logprobs))
    table = rows[[*TRACE_KEYS, "sample"]].loc[rows.index.repeat(probe_counts)]
    table = table.assign(
        step=table.groupby(level=0).cumcount().to_numpy(),
        text=pd.array(texts, "str"),
        confidence=np.concatenate(confidence),
        option_mass=np.concatenate(mass),
    )
    return table[STEP_COLUMNS].reset_index(drop=True)
