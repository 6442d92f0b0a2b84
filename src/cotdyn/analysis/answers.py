"""Ask each row's answer type about its answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cotdyn.answers import Labels, answer_type, open_type


def same_answer(rows: pd.DataFrame, first: pd.Series, second: pd.Series) -> pd.Series:
    """Return whether each row's two answers mean the same. A missing answer is like no other."""
    same = []
    for labels, one, other in zip(
        rows.labels.tolist(), first.tolist(), second.tolist(), strict=True
    ):
        both_given = isinstance(one, str) and isinstance(other, str) and one != "" and other != ""
        same.append(both_given and answer_type(labels).same(one, other))
    return pd.Series(same, rows.index, dtype=bool)


def guessing_chance(rows: pd.DataFrame) -> pd.Series:
    """Return the probability, for each row, that a random guess gives any one answer."""
    chances = [answer_type(labels).chance(labels) for labels in rows.labels.tolist()]
    return pd.Series(chances, rows.index, dtype=float)


def could_not_compare(rows: pd.DataFrame, first: pd.Series, second: pd.Series) -> pd.Series:
    """Return whether each row's two open answers took too long to compare, and so differ."""
    both_given = rows.is_open & first.notna() & second.notna()
    pairs = zip(rows.labels[both_given], first[both_given], second[both_given], strict=True)
    gave_up = [open_type(labels).could_not_compare(one, other) for labels, one, other in pairs]
    return pd.Series(gave_up, rows.index[both_given], dtype=bool).reindex(
        rows.index, fill_value=False
    )


def agreeing_pairs(labels: Labels, answers: Iterable[object]) -> int:
    """Count the ordered pairs of one question's answers that are given, and mean the same."""
    counts = Counter(answer for answer in answers if isinstance(answer, str))
    same = answer_type(labels).same
    pairs = sum(
        counts[one] * counts[other] for one in counts for other in counts if same(one, other)
    )
    return pairs - counts.total()


def answer_mask(labels: Labels, answers: np.ndarray) -> np.ndarray:
    """Return a row for each answer that is true at its label, and false if it is missing."""
    return answers[:, None] == np.array(labels, object)


def positions_by_labels(rows: pd.DataFrame) -> dict[Labels, np.ndarray]:
    """Group the rows whose probes have the same columns, so that they can be stacked."""
    groups = defaultdict(list)
    for position, labels in enumerate(rows.labels.tolist()):
        groups[labels].append(position)
    return {labels: np.array(positions) for labels, positions in groups.items()}
