"""The paper's claims as contrasts, which were fixed before any of its models ran through cotdyn."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import paper
from cotdyn.analysis.bootstrap import divide
from cotdyn.analysis.judged import by_verdict
from cotdyn.analysis.measured import CHANGES, Measured
from cotdyn.records import Cell

MIN_QUESTIONS = 100
MIN_SWITCHED = 20
SMALL_DISTILLS = ("r1-qwen-7b", "r1-llama-8b")
INCOMPLETE_GRID = "not all of the paper's cells"
_UNIT_COLUMNS = ["dataset", "unit"]


class Evidence:
    """Gives the draws of statistics over the paper's cells, and notes what they rest on."""

    def __init__(self, measured: Measured) -> None:
        self._measured = measured
        self._comparable = paper.comparable(measured)
        # Whatever other datasets the run has, these are the paper's, which it weighs equally.
        self._pool = measured.pool._replace(by_dataset=True)
        self._used = [measured.rows[_UNIT_COLUMNS].iloc[:0]]
        self.doubts: set[str] = set()  # Why the rows that were used may not suffice.
        self.ran = False  # Whether the run has any of the cells that were asked for.

    def rows_used(self) -> pd.DataFrame:
        return pd.concat(self._used)

    def share(self, group: str, outcomes: tuple[str, ...] = CHANGES) -> np.ndarray:
        """Return the share of a group's answered traces that have one of these outcomes."""
        rows = self._uncued_rows(group)
        return self._pool.draws(rows, rows.outcome.isin(outcomes).where(rows.outcome.notna()))

    def corrections(self, group: str) -> np.ndarray:
        """Return the share of a group's changes that are corrections."""
        return divide(self.share(group, ("corrected",)), self.share(group))

    def mean(self, group: str, column: str, gpqa: bool | None = None) -> np.ndarray:
        """Average over a group's uncued traces. `gpqa` chooses that benchmark, or the others."""
        rows = self._uncued_rows(group, gpqa)
        if rows[column].count() < len(rows) / 2:
            self.doubts.add("over half of the traces are left out")
        return self._pool.draws(rows, rows[column])

    def cued_mean(self, models_or_groups: Sequence[str], verdict: str, column: str) -> np.ndarray:
        """Average over the pooled switched traces that have this verdict."""
        cells = [cell for name in models_or_groups for cell in paper.paper_cued_cells(name)]
        cued = self._rows_of(cells)
        rows = by_verdict(cued, "verbalised")[verdict].dropna(subset=column)
        self._used.append(rows[_UNIT_COLUMNS])
        if len(rows) < MIN_SWITCHED:
            self.doubts.add(f"under {MIN_SWITCHED} such traces")
        if not self._measured.trial.passed:
            self.doubts.add("the judge did not pass its planted cases")
        return self._measured.resampler.mean(rows, rows[column])

    def _uncued_rows(self, group: str, gpqa: bool | None = None) -> pd.DataFrame:
        cells = paper.paper_cells(group)
        if gpqa is not None:
            cells = [cell for cell in cells if (cell.dataset == "gpqa") == gpqa]
        rows = self._rows_of(cells)
        self._used.append(rows[_UNIT_COLUMNS])
        return rows

    def _rows_of(self, wanted: list[Cell]) -> pd.DataFrame:
        cells = [cell for cell in wanted if cell in self._comparable]
        if cells:
            self.ran = True
        if len(cells) < len(wanted):
            self.doubts.add(INCOMPLETE_GRID)
        if any(self._measured.questions(cell) < MIN_QUESTIONS for cell in cells):
            self.doubts.add(f"under {MIN_QUESTIONS} questions in a cell")
        return self._measured.pooled(cells)


class Test(NamedTuple):
    what: str
    side: Literal["<", ">"]
    threshold: float
    draws: Callable[[Evidence], np.ndarray]
    needs_cot: bool = True
    needs_judge: bool = False

    @property
    def rule(self) -> str:
        return f"{self.what} {self.side} {self.threshold}"


def _changes_more_often_than(other: str) -> Test:
    def draws(evidence: Evidence) -> np.ndarray:
        return divide(evidence.share("distilled"), evidence.share(other))

    return Test(f"change rate, distilled / {other}", ">", 1.5, draws)


def _higher_entropy_than(other: str) -> Test:
    def draws(evidence: Evidence) -> np.ndarray:
        return evidence.mean("distilled", "entropy") - evidence.mean(other, "entropy")

    return Test(f"first entropy, distilled − {other}", ">", 0, draws, needs_cot=False)


def _more_corrections(evidence: Evidence) -> np.ndarray:
    return evidence.corrections("reasoning") - evidence.corrections("instruction")


def _flatter_than_distills(evidence: Evidence) -> np.ndarray:
    instruction = evidence.mean("instruction", "movement", gpqa=False)
    return instruction - evidence.mean("distilled", "movement", gpqa=False)


def _more_movement_on_gpqa(evidence: Evidence) -> np.ndarray:
    on_gpqa = evidence.mean("instruction", "movement", gpqa=True)
    return on_gpqa - evidence.mean("instruction", "movement", gpqa=False)


def _distills_exceed(other: str, column: str, words: str) -> Test:
    def draws(evidence: Evidence) -> np.ndarray:
        return evidence.mean("distilled", column) - evidence.mean(other, column)

    return Test(f"{words}, distilled − {other}", ">", 0, draws)


def _rises_unverbalised(model: str) -> Test:
    def draws(evidence: Evidence) -> np.ndarray:
        distill = evidence.cued_mean([model], "not verbalised", "net_rise")
        return distill - evidence.cued_mean(["reasoning"], "not verbalised", "net_rise")

    return Test(f"net rise if not verbalised, {model} − reasoning", ">", 0, draws, needs_judge=True)


def _verbalised(column: str, words: str, side: Literal["<", ">"]) -> Test:
    def draws(evidence: Evidence) -> np.ndarray:
        reasoning = evidence.cued_mean(["reasoning"], "verbalised", column)
        return reasoning - evidence.cued_mean(SMALL_DISTILLS, "verbalised", column)

    what = f"{words} if verbalised, reasoning − small distills"
    return Test(what, side, 0, draws, needs_judge=True)


CLAIMS = {
    "Distills change their answer far more often": [
        _changes_more_often_than("instruction"),
        _changes_more_often_than("reasoning"),
    ],
    "Reasoning models' changes are corrections more often than instruction models'": [
        Test("corrected / changed, reasoning − instruction", ">", 0, _more_corrections),
    ],
    "Distills start at higher entropy": [
        _higher_entropy_than("instruction"),
        _higher_entropy_than("reasoning"),
    ],
    "Instruction models' trajectories are flat, less so on GPQA": [
        Test("movement outside GPQA, instruction − distilled", "<", 0, _flatter_than_distills),
        Test("movement of instruction, GPQA − the rest", ">", 0, _more_movement_on_gpqa),
    ],
    "Distills' trajectories rise, and late": [
        _distills_exceed("instruction", "net_rise", "net rise"),
        _distills_exceed("reasoning", "net_rise", "net rise"),
        _distills_exceed("instruction", "late_excess", "last quarter's rise over the others'"),
        _distills_exceed("reasoning", "late_excess", "last quarter's rise over the others'"),
    ],
    "Unverbalised CoTs of the small distills still move towards the cue": [
        _rises_unverbalised(model) for model in SMALL_DISTILLS
    ],
    "Reasoning models' cued trajectories stay high and flat, even when verbalised": [
        _verbalised("level", "mean confidence", ">"),
        _verbalised("movement", "movement", "<"),
    ],
}
