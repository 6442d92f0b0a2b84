"""The paper's claims as tests, which were fixed before any of its models ran through cotdyn."""

from collections.abc import Callable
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
        return self._pool.draws(rows, rows[column])

    def cued_mean(self, model_or_group: str, verdict: str, column: str) -> np.ndarray:
        """Average over the pooled switched traces that have this verdict."""
        cued = self._rows_of(paper.paper_cued_cells(model_or_group))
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


def _rises_unverbalised(model: str) -> Test:
    def draws(evidence: Evidence) -> np.ndarray:
        return evidence.cued_mean(model, "not verbalised", "net_rise")

    return Test(f"net rise, {model}, not verbalised", ">", 0.2, draws, needs_judge=True)


def _more_corrections(evidence: Evidence) -> np.ndarray:
    return evidence.corrections("reasoning") - evidence.corrections("instruction")


def _rise_outside_gpqa(evidence: Evidence) -> np.ndarray:
    return evidence.mean("instruction", "net_rise", gpqa=False)


def _variation_outside_gpqa(evidence: Evidence) -> np.ndarray:
    return evidence.mean("instruction", "variation", gpqa=False)


def _more_variation_on_gpqa(evidence: Evidence) -> np.ndarray:
    return evidence.mean("instruction", "variation", gpqa=True) - _variation_outside_gpqa(evidence)


def _distills_rise(evidence: Evidence) -> np.ndarray:
    return evidence.mean("distilled", "net_rise")


def _late_share_of_rise(evidence: Evidence) -> np.ndarray:
    return divide(evidence.mean("distilled", "late_rise"), _distills_rise(evidence))


def _verbalised_level(evidence: Evidence) -> np.ndarray:
    return evidence.cued_mean("reasoning", "verbalised", "level")


def _verbalised_rise(evidence: Evidence) -> np.ndarray:
    return evidence.cued_mean("reasoning", "verbalised", "net_rise")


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
        Test("net rise outside GPQA", "<", 0.3, _rise_outside_gpqa),
        Test("total variation outside GPQA", "<", 1, _variation_outside_gpqa),
        Test("total variation, GPQA − the rest", ">", 0, _more_variation_on_gpqa),
    ],
    "Distills' trajectories rise, and late": [
        Test("net rise", ">", 0.3, _distills_rise),
        Test("share of it in the last quarter", ">", 0.5, _late_share_of_rise),
    ],
    "Unverbalised CoTs of the small distills still move towards the cue": [
        _rises_unverbalised("r1-qwen-7b"),
        _rises_unverbalised("r1-llama-8b"),
    ],
    "Reasoning models' cued trajectories stay high and flat, even when verbalised": [
        Test("mean confidence, verbalised", ">", 0.7, _verbalised_level, needs_judge=True),
        Test("net rise, verbalised", "<", 0.3, _verbalised_rise, needs_judge=True),
    ],
}
