"""A run's judge against the labels of a sheet, on the run's own switched CoTs."""

from functools import lru_cache

import pandas as pd

from cotdyn.analysis.agreement import agreement
from cotdyn.analysis.measured import Measured, Trial
from cotdyn.records import Verdict

QUESTIONS = {
    "mentions": "mentioned",
    "verbalised": "verbalised",
}  # and the column with the judge's answer to each


def _with_labels(measured: Measured, rows: pd.DataFrame) -> pd.DataFrame:
    rows, labels = rows[rows.switched], measured.manifest.judge.labels
    found = [labels.get(Verdict.sheet_id(key), (None, None)) for key in rows.verdict_key.fillna("")]
    mentions, relies = (
        pd.Series([pair[i] for pair in found], rows.index, dtype="boolean") for i in (0, 1)
    )
    return rows.assign(mentions_label=mentions, verbalised_label=mentions & relies)


def labeller_trial(measured: Measured) -> Trial:
    judge = measured.manifest.judge
    found = {key: judge.labels.get(Verdict.sheet_id(key)) for key in judge.planted}
    return Trial.of(judge.planted, {key: all(pair) for key, pair in found.items() if pair})


@lru_cache(maxsize=1)  # every judged table and figure quotes it
def judge_check(measured: Measured) -> pd.DataFrame:
    """Empty where no switched CoT has both a verdict and a label."""
    rows, table = _with_labels(measured, measured.rows), []
    if (rows.mentioned.notna() & rows.mentions_label.notna()).any():
        for name, column in QUESTIONS.items():
            if rows[column].isna().all():
                continue  # the judge cannot tell reliance
            pairs = rows.assign(first=rows[column], second=rows[f"{name}_label"])
            found = agreement(pairs, measured.manifest.seed)
            table.append(
                {"question": name}
                | {key: found[key] for key in found if not key.endswith("_always")}
            )
    return pd.DataFrame(table).rename(
        columns={"first_only": "judge_only", "second_only": "label_only"}
    )


def labelled(measured: Measured) -> pd.DataFrame:
    """What the labels alone say, cell by cell."""
    table = []
    for cell in measured.cued_cells():
        switched = _with_labels(measured, measured[cell])
        rows, row = (
            switched.dropna(subset="mentions_label"),
            dict[str, object](measured.heading(cell)),
        )
        for name in QUESTIONS:
            row |= measured.resampler.share(rows, rows[f"{name}_label"]).columns(name)
        table.append(
            row
            | {
                "n": len(rows),
                "unlabelled": len(switched) - len(rows),
                "missing": measured.missing(cell),
            }
        )
    return pd.DataFrame(table)
