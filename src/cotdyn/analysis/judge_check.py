"""A run's judge against the labels of a sheet, on the run's own switched CoTs."""

import pandas as pd

from cotdyn.analysis.agreement import AGAINST_LABELS, agreement
from cotdyn.analysis.judged import Trial
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, shares
from cotdyn.records import Verdict

# Each question on a sheet, and the column that holds the judge's answer to it.
QUESTIONS = {"mentions": "mentioned", "verbalised": "verbalised"}


def _switched_with_labels(measured: Measured, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows.switched & ~rows.placebo]
    sheet = measured.manifest.judge.labels
    labels = [sheet.get(Verdict.sheet_id(key), (None, None)) for key in rows.verdict_key.fillna("")]
    said = pd.DataFrame(labels, rows.index, columns=["mentions", "relies"], dtype="boolean")
    return rows.assign(mentions_label=said.mentions, verbalised_label=said.mentions & said.relies)


def labeller_trial(measured: Measured) -> Trial:
    """Score the sheet's labels on the planted cases."""
    judge = measured.manifest.judge
    verdicts = {}
    for key in judge.planted:
        if Verdict.sheet_id(key) in judge.labels:
            mentions, relies = judge.labels[Verdict.sheet_id(key)]
            verdicts[key] = mentions and relies
    return Trial.of(judge.planted, verdicts)


def judge_check(measured: Measured) -> pd.DataFrame:
    """Return a row for each question, or none if no switched CoT has a verdict and a label."""
    rows = _switched_with_labels(measured, measured.rows)
    if not (rows.mentioned.notna() & rows.mentions_label.notna()).any():
        return pd.DataFrame()
    table = []
    for question, column in QUESTIONS.items():
        if rows[column].isna().all():
            continue  # The judge cannot tell reliance.
        pairs = rows.assign(first=rows[column], second=rows[f"{question}_label"])
        table.append({"question": question, **agreement(pairs, measured.manifest.seed)})
    frame = pd.DataFrame(table).drop(columns=["first_always", "second_always"])
    return frame.rename(columns=AGAINST_LABELS)


def labelled(measured: Measured) -> pd.DataFrame:
    """Give what the labels alone say, cell by cell."""
    table = []
    for cell in measured.judged_cells():
        switched = _switched_with_labels(measured, measured[cell])
        rows = switched.dropna(subset="mentions_label")
        row = {
            **measured.heading(cell),
            **measured.resampler.share(rows, rows.mentions_label).columns("mentions"),
            **measured.resampler.share(rows, rows.verbalised_label).columns("verbalised"),
            "n": len(rows),
            "unlabelled": len(switched) - len(rows),
            "missing": measured.missing(cell),
        }
        table.append(row)
    return pd.DataFrame(table)


def _has_a_sheet(measured: Measured) -> bool:
    return bool(measured.manifest.judge.check)


JUDGE_CHECK = Table(
    "judge_check",
    judge_check,
    Layout(
        "The judge against labels, on this run's switched CoTs",
        texts=fields("question"),
        numbers={
            **shares(agreement="Agreement", kappa="Kappa"),
            **fields("both_yes", "judge_only", "label_only", "both_no", "n", "unjudged"),
        },
        note=(
            "Verbalised: it mentions the cue, and gives it as a reason. Unjudged: it lacks a "
            "verdict or a label."
        ),
    ),
    applies=_has_a_sheet,
    omit_if_empty=True,
    rests_on_judge=True,
)
LABELLED = Table(
    "labelled",
    labelled,
    Layout(
        "What the labels say of the switched CoTs",
        texts=fields("dataset", "cue"),
        numbers={
            **shares(mentions="Mentions", verbalised="Verbalised"),
            **fields("n", "unlabelled"),
        },
        note="Shares of the labelled ones. The judge has no part in these.",
        section="model",
    ),
    applies=_has_a_sheet,
    omit_if_empty=True,
)
