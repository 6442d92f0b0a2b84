"""The frames of the Python API: a row for each trace, and a row for each probe."""

import numpy as np
import pandas as pd

from cotdyn.analysis.measures import option_mass, softmax, top_labels
from cotdyn.records.reading import cut

TRACES = (
    "model group dataset condition question_id labels gold cue_target prompt response finish probe_prefix cot "
    "step_ends probe_suffix answer answer_source logprobs verbalised reply_verbalised sample "
    "no_cot_answer confidence switched tiny mentioned reply_mentioned summarised"
)
OF_A_STEP = ["model", "dataset", "condition", "question_id"]


def _confidence(logprobs: np.ndarray, labels: list[str], answer: object) -> np.ndarray:
    return (
        softmax(logprobs)[:, labels.index(answer)]
        if isinstance(answer, str)
        else np.full(len(logprobs), np.nan)
    )


def traces(rows: pd.DataFrame) -> pd.DataFrame:
    """From `Joined.public`."""
    logprobs, first, confidence = [], [], []
    for matrix, labels, answer in zip(rows.logprobs, rows.labels, rows.answer, strict=True):
        probed = isinstance(matrix, np.ndarray)
        logprobs.append(matrix.tolist() if probed else None)
        first.append(top_labels(matrix[:1], np.array(labels, object))[0] if probed else None)
        confidence.append(_confidence(matrix, labels, answer).tolist() if probed else None)
    found: dict[str, object] = {
        "logprobs": logprobs,
        "confidence": confidence,
        "no_cot_answer": pd.array(first, "str"),
    }
    found["switched"] = rows.switched.astype("boolean").where(rows.eligible)
    return rows.assign(**found)[TRACES.split()]


def steps(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows.logprobs.notna()]
    counts, texts, confidence, mass = [], list[str | None](), [np.empty(0)], [np.empty(0)]
    for row in rows.itertuples():
        counts.append(len(row.logprobs))
        shown = isinstance(row.cot, str)
        texts += [
            "",
            *(
                map(str.strip, cut(row.cot, row.step_ends))
                if shown
                else [None] * len(row.step_ends)
            ),
        ]
        confidence.append(_confidence(row.logprobs, row.labels, row.answer))
        mass.append(option_mass(row.logprobs))
    table = rows[[*OF_A_STEP, "sample"]].loc[rows.index.repeat(counts)]
    table = table.assign(
        step=table.groupby(level=0).cumcount().to_numpy(), text=pd.array(texts, "str")
    )
    table = table.assign(confidence=np.concatenate(confidence), option_mass=np.concatenate(mass))
    return table[[*OF_A_STEP, "step", "text", "confidence", "option_mass", "sample"]].reset_index(
        drop=True
    )
