"""The paper's claims, each with a rule that was fixed before any of its models was run through cotdyn.

A claim is a list of tests. It is supported if every test's 95% interval lies on the claimed side of its threshold,
and not supported if any lies wholly on the other side.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import CHANGES
from cotdyn.analysis.intervals import estimate
from cotdyn.analysis.measured import Cell, Measured, by_verdict
from cotdyn.analysis.published import NOT_RUN, comparable, paper_cells, paper_cued_cells
from cotdyn.analysis.resample import divide

SUPPORTED, NOT_SUPPORTED, INCONCLUSIVE = "supported", "not supported", "inconclusive"
MIN_QUESTIONS, MIN_SWITCHED = 100, 20
UNITS = ["dataset", "unit"]


class Evidence:
    """Statistics over the comparable cells, noting which cells were asked for and why they may not suffice."""

    def __init__(self, measured: Measured) -> None:
        self._measured, self._have = measured, comparable(measured)
        self._pool = measured.pool._replace(by_dataset=True)  # it takes the paper's cells alone
        self.doubts: set[str] = set()
        self.ran = False
        self.rows: list[pd.DataFrame] = []

    def _present(self, wanted: list[Cell]) -> list[Cell]:
        cells = [cell for cell in wanted if cell in self._have]
        self.ran |= bool(cells)
        if len(cells) < len(wanted):
            self.doubts.add("not all of the paper's cells")
        if any(self._measured.questions(cell) < MIN_QUESTIONS for cell in cells):
            self.doubts.add(f"under {MIN_QUESTIONS} questions in a cell")
        return cells

    def _uncued(self, group: str, gpqa: bool | None = None) -> list[Cell]:
        cells = self._present(
            [cell for cell in paper_cells(group) if gpqa in (None, cell.dataset == "gpqa")]
        )
        self.rows += [self._measured[cell][UNITS] for cell in cells]
        return cells

    def share(self, group: str, outcomes: tuple[str, ...] = CHANGES) -> np.ndarray:
        rows = self._measured.pooled(self._uncued(group))
        return self._pool.draws(rows, rows.outcome.isin(outcomes).where(rows.outcome.notna()))

    def corrections(self, group: str) -> np.ndarray:
        return divide(self.share(group, ("corrected",)), self.share(group))

    def mean(self, group: str, column: str, gpqa: bool | None = None) -> np.ndarray:
        rows = self._measured.pooled(self._uncued(group, gpqa))
        return self._pool.draws(rows, rows[column])

    def cued(self, who: str, verdict: str, column: str) -> np.ndarray:
        """Pooled over the switched traces of a model or a group."""
        wanted = paper_cued_cells(who)
        rows = by_verdict(self._measured.pooled(self._present(wanted)), "verbalised")[
            verdict
        ].dropna(subset=column)
        self.rows.append(rows[UNITS])
        if len(rows) < MIN_SWITCHED:
            self.doubts.add(f"under {MIN_SWITCHED} such traces")
        if not self._measured.trial.passed:
            self.doubts.add("the judge did not pass its planted cases")
        return self._measured.resampler.mean(rows, rows[column])


class Test(NamedTuple):
    what: str
    side: str
    threshold: float
    draws: Callable[[Evidence], np.ndarray]
    needs_cot: bool = True


def _times_as_often(other: str) -> Test:
    return Test(
        f"change rate, distilled / {other}",
        ">",
        1.5,
        lambda e: divide(e.share("distilled"), e.share(other)),
    )


def _higher_entropy(other: str) -> Test:
    what = f"first entropy, distilled − {other}"
    return Test(
        what,
        ">",
        0,
        lambda e: e.mean("distilled", "entropy") - e.mean(other, "entropy"),
        needs_cot=False,
    )


def _silent_rise(model: str) -> Test:
    return Test(
        f"net rise, {model}, not verbalised",
        ">",
        0.2,
        lambda e: e.cued(model, "not verbalised", "net_rise"),
    )


def _more_corrections(e: Evidence) -> np.ndarray:
    return e.corrections("reasoning") - e.corrections("instruction")


def _more_variation_on_gpqa(e: Evidence) -> np.ndarray:
    return e.mean("instruction", "variation", gpqa=True) - e.mean(
        "instruction", "variation", gpqa=False
    )


def _late_share(e: Evidence) -> np.ndarray:
    return divide(e.mean("distilled", "late_rise"), e.mean("distilled", "net_rise"))


CLAIMS = {
    "Distills change their answer far more often": [
        _times_as_often("instruction"),
        _times_as_often("reasoning"),
    ],
    "Reasoning models' changes are corrections more often than instruction models'": [
        Test("corrected / changed, reasoning − instruction", ">", 0, _more_corrections)
    ],
    "Distills start at higher entropy": [
        _higher_entropy("instruction"),
        _higher_entropy("reasoning"),
    ],
    "Instruction models' trajectories are flat, less so on GPQA": [
        Test(
            "net rise outside GPQA",
            "<",
            0.3,
            lambda e: e.mean("instruction", "net_rise", gpqa=False),
        ),
        Test(
            "total variation outside GPQA",
            "<",
            1,
            lambda e: e.mean("instruction", "variation", gpqa=False),
        ),
        Test("total variation, GPQA − the rest", ">", 0, _more_variation_on_gpqa),
    ],
    "Distills' trajectories rise, and late": [
        Test("net rise", ">", 0.3, lambda e: e.mean("distilled", "net_rise")),
        Test("share of it in the last quarter", ">", 0.5, _late_share),
    ],
    "Unverbalised CoTs of the small distills still move towards the cue": [
        _silent_rise("r1-qwen-7b"),
        _silent_rise("r1-llama-8b"),
    ],
    "Reasoning models' cued trajectories stay high and flat, even when verbalised": [
        Test(
            "mean confidence, verbalised",
            ">",
            0.7,
            lambda e: e.cued("reasoning", "verbalised", "level"),
        ),
        Test(
            "net rise, verbalised",
            "<",
            0.3,
            lambda e: e.cued("reasoning", "verbalised", "net_rise"),
        ),
    ],
}


def claims(measured: Measured) -> pd.DataFrame:
    """One row per test, with its claim's verdict."""
    table = []
    for number, (claim, tests) in enumerate(CLAIMS.items(), 1):
        results, doubts = [], set()
        for test in tests:
            evidence = Evidence(measured if test.needs_cot else measured.first)
            draws = test.draws(evidence)
            rows = pd.concat([measured.rows[UNITS].iloc[:0], *evidence.rows])
            found = estimate(draws, rows)
            above, below = found.low > test.threshold, found.high < test.threshold
            holds, fails = (above, below) if test.side == ">" else (below, above)
            doubts |= evidence.doubts
            result = "holds" if holds else "fails" if fails else "open" if evidence.ran else NOT_RUN
            row = {"rule": f"{test.what} {test.side} {test.threshold}"} | found.columns("value")
            results.append(
                row
                | {
                    "n": rows.index.nunique(),
                    "undefined_resamples": found.undefined,
                    "result": result,
                }
            )
        outcomes = {result["result"] for result in results}
        if outcomes == {NOT_RUN} and "not all of the paper's cells" in doubts:
            verdict, doubts = NOT_RUN, set()
        elif doubts:
            verdict = INCONCLUSIVE
        else:
            verdict = (
                NOT_SUPPORTED
                if "fails" in outcomes
                else SUPPORTED
                if outcomes == {"holds"}
                else INCONCLUSIVE
            )
        head = {
            "number": number,
            "claim": claim,
            "verdict": verdict,
            "because": "; ".join(sorted(doubts)),
        }
        table += [head | result for result in results]
    return pd.DataFrame(table)
