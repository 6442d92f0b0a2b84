"""Stop a model whose first replies contradict its assumed reasoning format."""

from collections import Counter

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.models.resolve import Resolved
from cotdyn.store.store import Record
from cotdyn.text import contradictions

WATCHED, FEWEST = 8, 3


def in_generation_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Like lengths decode together, and the longest meet any shortage of memory first."""
    return rows.assign(size=-rows.message.str.len()).sort_values(["size", "trace_key"]).drop(columns="size")


class Watch:
    """Watches the first traces to start. Those first to end would mislead: a reply that skips its thinking is short."""

    def __init__(self, model: Resolved, rows: pd.DataFrame) -> None:
        self.keys = set(in_generation_order(rows).trace_key.drop_duplicates().head(WATCHED))
        self._model, self._faults = model, Counter[str]()

    def see(self, trace: Record) -> None:
        if trace["key"] in self.keys and (fault := contradictions.of_reply(trace, self._model)):
            self._faults[fault] += 1
            count = self._faults.total()
            if count >= FEWEST and 2 * count > len(self.keys):
                assumed = "to think" if self._model.thinking else "not to think"
                raise CotdynError(
                    f"It is taken {assumed}, but {count} of its first {len(self.keys)} replies "
                    f"{self._faults.most_common(1)[0][0]}."
                )
