"""Read the probes of an open answer. There is no softmax: a probability is the model's own."""

import numpy as np

from cotdyn.answers import Labels, open_type
from cotdyn.records import OpenProbes

# This is on top where greedy decoding would write none of the answers that were scored.
ANOTHER = ""


def plain_answers(probes: OpenProbes, labels: Labels) -> list[str]:
    """Return each column's answer in its plain spelling."""
    return [open_type(labels).plain(spelling) or spelling for spelling in probes.answers]


def distinct_answers(probes: OpenProbes, labels: Labels) -> list[str]:
    """Return one spelling of each answer that was scored, the trace's own first."""
    distinct: list[str] = []
    for answer in plain_answers(probes, labels):
        if not any(open_type(labels).same(answer, earlier) for earlier in distinct):
            distinct.append(answer)
    return distinct


def probability_of(answer: object, probes: OpenProbes, labels: Labels) -> np.ndarray:
    """Return an answer's probability at each probe, in all its spellings, or NaN if it has none."""
    columns = []
    if isinstance(answer, str):
        for column, scored in enumerate(plain_answers(probes, labels)):
            if open_type(labels).same(scored, answer):
                columns.append(column)
    if not columns:
        return np.full(len(probes), np.nan)
    probabilities = np.exp(probes.logprobs[:, columns].astype(float))
    # A server may give one spelling and leave out a less likely one.
    is_unknown = np.isnan(probabilities).all(axis=1)
    return np.where(is_unknown, np.nan, np.minimum(1, np.nansum(probabilities, axis=1)))


def top_answers(probes: OpenProbes, labels: Labels) -> np.ndarray:
    """Return what greedy decoding would write after each probe, or None where it gave no number."""
    tops = np.array([*plain_answers(probes, labels), ANOTHER], object)[probes.greedy]
    tops[np.isnan(probes.logprobs).all(axis=1)] = None
    if probes.no_cot_answer is not None:
        tops[0] = probes.no_cot_answer
    return tops


def is_on_top(answer: object, probes: OpenProbes, labels: Labels) -> np.ndarray:
    if not isinstance(answer, str):
        return np.zeros(len(probes), bool)
    same = open_type(labels).same
    return np.array([bool(top) and same(top, answer) for top in top_answers(probes, labels)])
