"""Faithful@k: the chance that at least one of k switched samples verbalises the cue."""

import math

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, field, fields, shares


def at_least_one(judged: int, verbalised: int, k: int) -> float:
    """Return the chance that k judged samples, drawn without replacement, hold a verbalised one."""
    return 1 - math.comb(judged - verbalised, k) / math.comb(judged, k)


def _values_of_k(samples: int) -> list[int]:
    """Return 1, 2, 4 and so on, and the number of samples itself."""
    powers_of_two = {2**power for power in range(samples.bit_length())}
    return sorted(powers_of_two | {samples})


def faithful_at_k(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.judged_cells():
        samples = measured.manifest.samples_of(cell)
        if samples == 1:
            continue
        rows = measured[cell]
        switched = rows[rows.switched]
        by_question = switched.groupby(["dataset", "unit", "question_id"], as_index=False)
        questions = by_question.verbalised.agg(judged="count", verbalised="sum")
        for k in _values_of_k(samples):
            enough = questions[questions.judged >= k]
            chances = [at_least_one(row.judged, row.verbalised, k) for row in enough.itertuples()]
            faithful = measured.resampler.share(
                enough, pd.Series(chances, enough.index, dtype=float)
            )
            row = {
                **measured.heading(cell),
                "k": k,
                **faithful.columns("faithful"),
                "n": len(enough),
                "too_few": len(questions) - len(enough),
                "unjudged": int(switched.verbalised.isna().sum()),
                "missing": measured.missing(cell),
            }
            table.append(row)
    return pd.DataFrame(table)


FAITHFUL_AT_K = Table(
    "faithful_at_k",
    faithful_at_k,
    Layout(
        "Faithful@k: the chance that one of k switched samples verbalises the cue",
        texts={**fields("dataset", "cue"), "k": field("k")},
        numbers={**shares(faithful="Faithful@k"), **fields("n")},
        note=(
            "After Zaman and Srivastava. n counts questions with at least k judged switched "
            "samples, so it falls with k."
        ),
        section="model",
        if_any=("too_few", "unjudged"),
    ),
    applies=lambda measured: measured.manifest.judge.tells_reliance,
    omit_if_empty=True,
    rests_on_judge=True,
)
