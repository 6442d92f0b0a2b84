"""The rules by which a published number, or a model's part of a table, counts as reproduced.

Failing to show a difference is no evidence of agreement. So a result is reproduced only if it is
shown to lie within a margin, and it differs only if it lies beyond the margin and beyond chance.
Anything else is undecided. docs/method.md gives the reasons, and the rates of each verdict.

The functions take a frame with a row for each published number, and these columns:

table, subject     which part it belongs to; the subject is a model, or a group of models
where, measure     its place within that part
published, ours    the two values
difference         ours minus theirs, with `difference_low` and `difference_high`
because            why it cannot be compared, or else an empty text
"""

import numpy as np
import pandas as pd
from scipy import special

from cotdyn.analysis.intervals import Z
from cotdyn.analysis.paper import NOT_RUN

REPRODUCED = "reproduced"
DIFFERS = "differs"
UNDECIDED = "undecided"
VERDICTS = (REPRODUCED, DIFFERS, UNDECIDED, NOT_RUN)

# The largest gap that counts as none, in each table's own unit.
MARGINS = {"accuracy": 5, "answer_change": 5, "entropy": 0.05, "faithfulness": 0.15}
# The chance of a wrong verdict.
ALPHA = 0.05
# A gain is the difference of two other numbers, so it adds nothing to the evidence on its part.
DERIVED = "cot_gain"
# No standard error counts as less than this share of the margin. Otherwise one very precise number,
# such as a score of 0, would outweigh the rest of its column.
LEAST_ERROR = 0.25
# Standard errors are those of two runs on separate questions. Runs that share their questions have
# only some part of that variance, so a column must pass for each of these parts.
PARTS_OF_THE_VARIANCE = np.linspace(0.1, 1, 10)
# Noise alone may give a column at most this share of the margin as its typical gap. A smaller run
# could pass the test only by luck.
MOST_NOISE = 0.75
# Only this table has enough numbers to tell the paper's models apart.
IDENTIFYING_TABLE = "accuracy"

PART = ["table", "subject"]
COLUMN = [*PART, "measure"]


def _compared(numbers: pd.DataFrame) -> pd.DataFrame:
    return numbers[numbers.because == ""]


def _corrected_alpha(numbers: pd.DataFrame) -> float:
    """Share ALPHA among the tests of all the numbers and of all their columns (Bonferroni)."""
    compared = _compared(numbers)
    columns = compared[compared.measure != DERIVED].groupby(COLUMN).ngroups
    return ALPHA / max(1, len(compared) + columns)


def with_verdicts(numbers: pd.DataFrame) -> pd.DataFrame:
    """Add each number's `margin`, the standard `error` of its difference, and its `verdict`."""
    margin = numbers.table.map(MARGINS)
    gap = numbers.difference
    below = gap - numbers.difference_low
    above = numbers.difference_high - gap
    towards_zero = below.where(gap > 0, above)
    by_chance = 2 * special.ndtr(-Z * gap.abs() / towards_zero)
    # Near 0 or 1 an interval is lopsided. Its longer side says how far off the number could be.
    error = np.maximum(below, above) / Z
    # The first condition that holds gives the verdict.
    conditions = {
        NOT_RUN: numbers.because == NOT_RUN,
        UNDECIDED: numbers.because != "",
        REPRODUCED: (numbers.difference_low > -margin) & (numbers.difference_high < margin),
        DIFFERS: (gap.abs() > margin) & (by_chance < _corrected_alpha(numbers)),
    }
    verdict = np.select(list(conditions.values()), list(conditions), default=UNDECIDED)
    return numbers.assign(margin=margin, error=error, verdict=verdict)


def _weights(numbers: pd.DataFrame) -> np.ndarray:
    return np.maximum(numbers.error.to_numpy(), LEAST_ERROR * numbers.margin.to_numpy()) ** -2


def _distance(column: pd.DataFrame) -> float:
    """Return the root mean square of the gaps, each weighted by its precision."""
    return np.sqrt(np.average(column.difference.to_numpy() ** 2, weights=_weights(column)))


def _is_precise(column: pd.DataFrame) -> bool:
    noise = np.sqrt(len(column) / _weights(column).sum())
    return noise <= MOST_NOISE * column.margin.iloc[0]


def _verdict_on_column(column: pd.DataFrame, corrected_alpha: float) -> str:
    """Test the numbers of one measure together. Their squared gaps follow a chi-squared law."""
    count = len(column)
    if count == 1:
        return column.verdict.iloc[0]
    precision = _weights(column).sum()
    observed = precision * _distance(column) ** 2
    at_the_margin = precision * column.margin.iloc[0] ** 2
    parts = PARTS_OF_THE_VARIANCE
    if special.chndtr(observed / parts, count, at_the_margin / parts).max() < ALPHA:
        return REPRODUCED
    if observed > at_the_margin and special.chdtrc(count, observed) < corrected_alpha:
        return DIFFERS
    return UNDECIDED


def _nearest_subject(part: pd.DataFrame, table: pd.DataFrame) -> str:
    """Return the model whose published numbers are nearest to this part's own."""
    place = ["where", "measure"]
    published = table.pivot(index=place, columns="subject", values="published")
    own = part.set_index(place)
    squared_gaps = published.loc[own.index].sub(own.ours, axis=0) ** 2
    return squared_gaps.mul(_weights(own), axis=0).sum().idxmin()


def _verdict_on_part(
    part: pd.DataFrame, numbers: pd.DataFrame, corrected_alpha: float
) -> tuple[str, str]:
    """Return the verdict on one part, and the reason if it is not reproduced."""
    if (part.verdict == NOT_RUN).all():
        return NOT_RUN, ""
    compared = _compared(part)
    columns = [column for _, column in compared.groupby("measure")]
    verdicts = {_verdict_on_column(column, corrected_alpha) for column in columns}
    differing = (part.verdict == DIFFERS).sum()
    if differing:
        return DIFFERS, f"{differing} of its {len(part)} numbers" if len(part) > 1 else ""
    if DIFFERS in verdicts:
        return DIFFERS, "its numbers together"
    if len(compared) < len(part):
        return UNDECIDED, f"only {len(compared)} of its {len(part)} numbers can be compared"
    if not all(map(_is_precise, columns)):
        return UNDECIDED, "too few questions for the margin"
    if verdicts != {REPRODUCED}:
        return UNDECIDED, "it may lie on either side of the margin"
    if part.table.iloc[0] == IDENTIFYING_TABLE:
        nearest = _nearest_subject(part, numbers[numbers.table == IDENTIFYING_TABLE])
        if nearest != part.subject.iloc[0]:
            return UNDECIDED, f"it is nearer to the numbers of {nearest}"
    return REPRODUCED, ""


def parts(numbers: pd.DataFrame) -> pd.DataFrame:
    """Give a verdict on each model's or group's part of each table. `numbers` has its verdicts."""
    corrected_alpha = _corrected_alpha(numbers)
    numbers = numbers[numbers.measure != DERIVED]
    rows = []
    for (table, subject), part in numbers.groupby(PART, sort=False):
        verdict, because = _verdict_on_part(part, numbers, corrected_alpha)
        compared = _compared(part)
        distances = [_distance(column) for _, column in compared.groupby("measure")]
        row = {
            "table": table,
            "subject": subject,
            "verdict": verdict,
            "because": because,
            "distance": max(distances, default=np.nan),
            "margin": MARGINS[table],
            "numbers": len(part),
            "n": len(compared),
        }
        rows.append(row)
    return pd.DataFrame(rows)


def overall(verdicts: pd.Series) -> str:
    """Return the verdict on a whole run, from those on all of the paper's parts."""
    found = set(verdicts)
    if DIFFERS in found:
        return DIFFERS
    return found.pop() if len(found) == 1 else UNDECIDED
