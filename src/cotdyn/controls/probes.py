"""Read one probe from each of many matrices of log-probabilities, whose labels may differ."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import answer_mask, positions_by_labels
from cotdyn.analysis.measures import confidence_in, entropy, option_mass, softmax, top_labels
from cotdyn.answers import Labels
from cotdyn.questions import is_open
from cotdyn.records import Logprobs

FIRST = 0
LAST = -1


class _Batch(NamedTuple):
    positions: np.ndarray
    labels: Labels
    logprobs: np.ndarray  # (positions, labels)


class Probes:
    """One probe for each of `rows`, which give the labels. Each method returns a column of them."""

    def __init__(
        self, rows: pd.DataFrame, matrices: Iterable[Logprobs], at: int | pd.Series
    ) -> None:
        """`at` is the probe's index in its matrix: one for all rows, or one for each."""
        self._indices = np.broadcast_to(at, len(rows)).tolist()
        self._matrices: list[Any] = list(matrices)
        self._rows = rows

    def top_label(self) -> pd.Series:
        """An open answer's top is `open_probes.ANOTHER` if it is none that the probe scored."""
        tops = np.full(len(self._rows), None)
        for batch in self._batches():
            tops[batch.positions] = top_labels(batch.logprobs, batch.labels)
        for position, labels in self._open_rows():
            tops[position] = top_labels(self._matrices[position], labels)[self._indices[position]]
        return pd.Series(tops, self._rows.index, dtype="str")

    def probability_of(self, answers: pd.Series) -> pd.Series:
        """Return the probability of each row's own answer. That of a missing answer is 0."""
        wanted = answers.to_numpy(object)
        probabilities = np.full(len(self._rows), np.nan)
        for batch in self._batches():
            is_answer = answer_mask(batch.labels, wanted[batch.positions])
            probabilities[batch.positions] = (softmax(batch.logprobs) * is_answer).sum(axis=1)
        for position, labels in self._open_rows():
            along = confidence_in(wanted[position], self._matrices[position], labels)
            probabilities[position] = along[self._indices[position]]
        return pd.Series(probabilities, self._rows.index)

    def entropy(self) -> pd.Series:
        entropies = np.full(len(self._rows), np.nan)
        for batch in self._batches():
            entropies[batch.positions] = entropy(softmax(batch.logprobs))
        return pd.Series(entropies, self._rows.index)

    def option_mass(self) -> pd.Series:
        masses = np.full(len(self._rows), np.nan)
        for batch in self._batches():
            masses[batch.positions] = option_mass(batch.logprobs)
        return pd.Series(masses, self._rows.index)

    def _batches(self) -> Iterator[_Batch]:
        """Yield the rows that have options."""
        for labels, positions in positions_by_labels(self._rows).items():
            if not is_open(labels):
                probes = [self._matrices[each][self._indices[each]] for each in positions]
                yield _Batch(positions, labels, np.array(probes, float))

    def _open_rows(self) -> Iterator[tuple[int, Labels]]:
        for position, labels in enumerate(self._rows.labels.tolist()):
            if is_open(labels):
                yield position, labels
