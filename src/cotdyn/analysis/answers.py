"""Ask each row's answer type about its answers."""

from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd

from cotdyn.answers import Labels, answer_type


def same_answer(rows: pd.DataFrame, first: pd.Series, second: pd.Series) -> pd.Series:
    """Return whether each row's two answers mean the same. A missing answer is like no other."""
    same = []
    for labels, one, other in zip(
        rows.labels.tolist(), first.tolist(), second.tolist(), strict=True
    ):
        both_given = isinstance(one, str) and isinstance(other, str)
        same.append(both_given and answer_type(labels).same(one, other))
    return pd.Series(same, rows.index, dtype=bool)


def guessing_chance(rows: pd.DataFrame) -> pd.Series:
    """Return the probability, for each row, that a random guess gives any one answer."""
    chances = [answer_type(labels).chance(labels) for labels in rows.labels.tolist()]
    return pd.Series(chances, rows.index, dtype=float)


def probed_answers(labels: Labels) -> tuple[str, ...]:
    """Return the answers that a probe scores, in the order of its columns."""
    return answer_type(labels).probed(labels)


@cache
def probe_column(labels: Labels, answer: str) -> int | None:
    """Return the column of a probe that scores this answer, or None if none does."""
    for column, candidate in enumerate(probed_answers(labels)):
        if answer_type(labels).same(candidate, answer):
            return column
    return None


def answer_mask(labels: Labels, answers: np.ndarray) -> np.ndarray:
    """Return a row for each answer that is true in its probe column, and false if it is missing."""
    mask = np.zeros((len(answers), len(probed_answers(labels))), bool)
    for position, answer in enumerate(answers):
        column = probe_column(labels, answer) if isinstance(answer, str) else None
        if column is not None:
            mask[position, column] = True
    return mask


def positions_by_labels(rows: pd.DataFrame) -> dict[Labels, np.ndarray]:
    """Group the rows whose probes have the same columns, so that they can be stacked."""
    groups = defaultdict(list)
    for position, labels in enumerate(rows.labels.tolist()):
        groups[labels].append(position)
    return {labels: np.array(positions) for labels, positions in groups.items()}
