"""A run's verdict on each of the paper's claims.

A claim is a list of tests. It is supported if every test's 95% interval lies on the claimed side
of its threshold, and not supported if any lies wholly on the other side.
"""

from typing import NamedTuple

import pandas as pd

from cotdyn.analysis import paper
from cotdyn.analysis.claim_rules import CLAIMS, INCOMPLETE_GRID, Evidence, Test
from cotdyn.analysis.intervals import Estimate, estimate
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.paper import NOT_RUN
from cotdyn.analysis.table import Place, Table
from cotdyn.layout.columns import Layout, fields, shares

# The verdicts on a claim.
SUPPORTED = "supported"
NOT_SUPPORTED = "not supported"
INCONCLUSIVE = "inconclusive"
# The results of a test.
HOLDS = "holds"
FAILS = "fails"
OPEN = "open"


class _Outcome(NamedTuple):
    test: Test
    value: Estimate
    n: int
    result: str
    doubts: set[str]


def _result(test: Test, value: Estimate, ran: bool) -> str:
    if value.low > test.threshold:
        return HOLDS if test.side == ">" else FAILS
    if value.high < test.threshold:
        return HOLDS if test.side == "<" else FAILS
    return OPEN if ran else NOT_RUN


def _run(test: Test, measured: Measured) -> _Outcome:
    evidence = Evidence(measured if test.needs_cot else measured.with_screened)
    draws = test.draws(evidence)
    rows = evidence.rows_used()
    value = estimate(draws, rows)
    result = _result(test, value, evidence.ran)
    return _Outcome(test, value, rows.index.nunique(), result, evidence.doubts)


def _verdict(outcomes: list[_Outcome]) -> tuple[str, str]:
    """Return the verdict on a claim, and any reasons for which the evidence cannot decide it."""
    results = {outcome.result for outcome in outcomes}
    doubts = {doubt for outcome in outcomes for doubt in outcome.doubts}
    if results == {NOT_RUN} and INCOMPLETE_GRID in doubts:
        return NOT_RUN, ""
    if doubts:
        return INCONCLUSIVE, "; ".join(sorted(doubts))
    if FAILS in results:
        return NOT_SUPPORTED, ""
    if results == {HOLDS}:
        return SUPPORTED, ""
    return INCONCLUSIVE, ""


def claims(measured: Measured) -> pd.DataFrame:
    """Return a row for each test, with the verdict on its claim."""
    table = []
    for number, (claim, tests) in enumerate(CLAIMS.items(), start=1):
        outcomes = [_run(test, measured) for test in tests]
        verdict, because = _verdict(outcomes)
        for outcome in outcomes:
            row = {
                "number": number,
                "claim": claim,
                "verdict": verdict,
                "because": because,
                "rule": outcome.test.rule,
                **outcome.value.columns("value"),
                "n": outcome.n,
                "undefined_resamples": outcome.value.undefined,
                "result": outcome.result,
            }
            table.append(row)
    return pd.DataFrame(table)


def _rests_on_judge(frame: pd.DataFrame) -> bool:
    judged_rules = [test.rule for tests in CLAIMS.values() for test in tests if test.needs_judge]
    return bool((frame.n[frame.rule.isin(judged_rules)] > 0).any())


def _each_claim_once(frame: pd.DataFrame) -> pd.DataFrame:
    """Show a claim and its verdict only in the row of its first test."""
    is_first = ~frame.number.duplicated()
    numbered = frame.number.astype(str) + ". " + frame.claim
    explained = frame.verdict + frame.because.map(lambda why: f" ({why})" if why else "")
    return frame.assign(claim=numbered.where(is_first), verdict=explained.where(is_first))


CLAIM_VERDICTS = Table(
    "claims",
    claims,
    Layout(
        "The paper's claims",
        texts=fields("claim", "verdict", "rule"),
        numbers={**shares(value="Evidence"), **fields("n", "result")},
        if_any=("undefined_resamples",),
        prepare=_each_claim_once,
    ),
    notes=paper.notes,
    rests_on_judge=_rests_on_judge,
    open=True,
    place=Place.AGAINST_THE_PAPER,
)
