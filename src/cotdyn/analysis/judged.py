"""Sort traces by a judge's verdicts, and score a judge on the planted cases.

A `finding` is what a judge can tell of a CoT, "verbalised" or only "mentioned". It is also the
name of the column that holds the verdicts.
"""

from typing import NamedTuple

import pandas as pd

from cotdyn.records.manifest import JudgeInfo

UNJUDGED = "unjudged"


class Trial(NamedTuple):
    """How a judge did on the planted cases."""

    total: int
    tried: int
    right: int

    @classmethod
    def of(cls, planted: dict[str, bool], verdicts: dict[str, bool]) -> "Trial":
        return cls(
            total=len(planted),
            tried=len(planted.keys() & verdicts.keys()),
            right=sum(verdicts.get(key) == verdict for key, verdict in planted.items()),
        )

    @property
    def passed(self) -> bool:
        return self.right == self.total


def shared_finding(*judges: JudgeInfo) -> str:
    """Return the most that all of these judges can tell."""
    return "verbalised" if all(judge.tells_reliance for judge in judges) else "mentioned"


def verdict_name(verdict: object, finding: str) -> str:
    if pd.isna(verdict):
        return UNJUDGED
    return finding if verdict else f"not {finding}"


def by_verdict(rows: pd.DataFrame, finding: str) -> dict[str, pd.DataFrame]:
    """Split the switched traces into those with the finding, those without, and the unjudged."""
    switched = rows[rows.switched & ~rows.placebo]
    verdicts = switched[finding].astype("boolean")
    return {
        finding: switched[verdicts.fillna(False)],
        f"not {finding}": switched[~verdicts.fillna(True)],
        UNJUDGED: switched[verdicts.isna()],
    }
