"""What a run found, in words, cue by cue. Every number is one of a table's."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis import captions, hypotheses, paper, sentences
from cotdyn.analysis.cautions import cautions
from cotdyn.analysis.claims import CLAIM_VERDICTS
from cotdyn.analysis.compare import MAIN_CUED, MAIN_UNCUED, MEASURES
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.paired import PAIRED, beyond_noise
from cotdyn.analysis.published_tables import PUBLISHED_PARTS
from cotdyn.analysis.series import SERIES
from cotdyn.analysis.summary import SUMMARY
from cotdyn.analysis.verdict import on_the_numbers, tally
from cotdyn.layout.columns import INTERVALS, estimate_text, number
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.text.prompts import UNCUED

# One screen has room for this many accounts of a model under a condition. A larger run names its
# extremes, and the page folds the accounts away.
MAX_ACCOUNTS = 6
MAX_NAMED_DATASETS = 3
UNCORRECTED = "They are not corrected for their number."
UNCUED_TABLES = ("summary", "accuracy", "paired", "series")
CUED_TABLES = ("summary", "cue_timing", "faithfulness", "paired", "series")
# The extremes of these columns of the summary stand for a large run.
UNCUED_EXTREMES = {"post_cot": "Accuracy", "changed_percent": "Answers changed by the CoT"}
CUED_EXTREMES = {
    "switched_percent": "Answers that switch",
    "effect_before": "The target's gain before the CoT",
    "effect_after": "Its gain after the CoT",
    "mentioned_percent": "Switched CoTs that mention the cue",
}


class Finding(NamedTuple):
    topic: str
    lines: list[str]
    tables: tuple[str, ...] = ()  # The names of the tables that have its numbers.
    folded: tuple[str, ...] = ()  # Further lines, for which only the page has room.


def findings(measured: Measured) -> list[Finding]:
    summary = SUMMARY.frame(measured)
    cued = summary[summary.cue != UNCUED]
    models = summary.drop_duplicates("model")
    is_large = len(models) > 1 and len(models) + len(cued) > MAX_ACCOUNTS

    found = [_the_models(measured, is_large), *_against_the_paper(measured)]
    if measured.manifest.tests_hypotheses:
        # The accounts below would pool the two datasets that the hypotheses set apart.
        return [*found, _of_the_hypotheses(measured)]
    found.append(_of_a_condition(measured, UNCUED, models, is_large))
    for cue, rows in cued.groupby("cue", sort=False):
        found.append(_of_a_condition(measured, cue, rows, is_large))
    return found


def one_screen(measured: Measured) -> TextTable:
    """Return the findings and the cautions as a table of one column, which `cotdyn run` prints."""
    rows = [Row([line], one.topic) for one in findings(measured) for line in one.lines]
    doubts = cautions(measured)
    labels = captions.caveat_labels(doubts)
    has_verdicts = measured.rows.verdict_key.notna().any() or measured.manifest.monitorability
    if has_verdicts and measured.judged_cells():
        doubts.append(" ".join(captions.of_judge(measured)))
    rows += [Row([line], "What to distrust") for line in doubts]

    title = ". ".join([f"What {measured.manifest.name} found", *labels])
    note = " ".join([INTERVALS, UNCORRECTED, *captions.of_pooling(measured)])
    if measured.manifest.tests_hypotheses:
        note = "The table `hypotheses` has the intervals, and the rule for a verdict."
    return TextTable("findings", title, ["Finding"], rows, [note])


def _the_models(measured: Measured, is_large: bool) -> Finding:
    datasets = measured.manifest.datasets
    questions = sum(data.questions for data in datasets)
    names = ", ".join(data.id for data in datasets)
    if len(datasets) > MAX_NAMED_DATASETS:
        names = f"{len(datasets)} datasets"
    topic = f"The models, on {sentences.counted(questions, 'question')} of {names}"
    entries = [sentences.entry(model) for model in measured.manifest.models]
    if not is_large:
        return Finding(topic, entries)
    series = measured.manifest.series
    others = [model for model in measured.manifest.models if model not in series]
    groups = []
    for group in dict.fromkeys(model.group for model in others):
        members = [model.id for model in others if model.group == group]
        groups.append(f"{group}: {', '.join(members)}.")
    if series:
        groups.append(f"The series: {', '.join(model.id for model in series)}.")
    return Finding(topic, [" ".join(groups)], folded=tuple(entries))


def _against_the_paper(measured: Measured) -> list[Finding]:
    if not paper.overlaps(measured):
        return []
    claims = CLAIM_VERDICTS.frame(measured).drop_duplicates("number").verdict
    lines = [
        f"Its numbers: {on_the_numbers(measured)}. Its {len(claims)} claims: {tally(claims)}.",
        paper.scope(measured),
    ]
    return [
        Finding("Against the paper", [" ".join(lines)], (PUBLISHED_PARTS.name, CLAIM_VERDICTS.name))
    ]


def _of_the_hypotheses(measured: Measured) -> Finding:
    lines = []
    for _, rows in hypotheses.HYPOTHESES.frame(measured).groupby("hypothesis"):
        parts = [hypotheses.verdict_in_words(rows.iloc[0])]
        names_measures = rows.measure.nunique() > 1
        for row in rows[rows.p.notna()].itertuples():
            measure = hypotheses.MEASURES[str(row.measure)]
            name = f"{row.model}, {measure}" if names_measures else row.model
            parts.append(f"{name}: {number(row.a, 2)} against {number(row.b, 2)}")
        lines.append(". ".join(parts) + ".")
    return Finding("The five hypotheses", lines, (hypotheses.HYPOTHESES.name,))


def _topic(measured: Measured, condition: str) -> str:
    if condition == UNCUED:
        return "Without a cue"
    if condition in measured.manifest.placebos:
        return f"With the {condition}, which names no target, and so gives the cues a floor"
    target = "one answer, its target" if measured.manifest.open_datasets else "a target option"
    return f"With the {condition} cue, which points to {target}"


def _of_a_condition(
    measured: Measured, condition: str, rows: pd.DataFrame, is_large: bool
) -> Finding:
    account = sentences.without_a_cue if condition == UNCUED else sentences.with_a_cue
    accounts = [f"{row['model']}: {account(row)}" for row in rows.to_dict("records")]
    topic = _topic(measured, condition)
    pairs = [line for frame in _pairs(measured) for line in _of_a_pair(frame, condition)]
    tables = UNCUED_TABLES if condition == UNCUED else CUED_TABLES
    if not is_large:
        return Finding(topic, [*accounts, *pairs], tables)
    extremes = _extremes(rows, UNCUED_EXTREMES if condition == UNCUED else CUED_EXTREMES)
    if measured.manifest.series:
        # A range between two checkpoints would be read as a trend.
        extremes = f"Lowest to highest, whatever their steps. {extremes}"
    return Finding(topic, [extremes, *pairs], tables, folded=tuple(accounts))


def _extremes(rows: pd.DataFrame, columns: dict[str, str]) -> str:
    """Give the range of each column over the models, and name the models at its ends."""
    ranges = []
    for name, words in columns.items():
        if rows[name].isna().all():
            continue
        least = rows.loc[rows[name].idxmin()]
        most = rows.loc[rows[name].idxmax()]
        unit = " points" if name.startswith("effect") else "%"
        ends = [f"{estimate_text(end, name, after=unit)} ({end.model})" for end in (least, most)]
        ranges.append(f"{words}: {' to '.join(dict.fromkeys(ends))}.")
    return " ".join(ranges) or "There is nothing to compare yet."


def _pairs(measured: Measured) -> Iterator[pd.DataFrame]:
    """Yield the differences of the paired models, and those of a series' last checkpoint."""
    if PAIRED.belongs_to(measured):
        yield PAIRED.frame(measured)
    if SERIES.belongs_to(measured):
        frame = SERIES.frame(measured)
        yield frame[frame.step == frame.step.max()]


def _of_a_pair(frame: pd.DataFrame, condition: str) -> list[str]:
    """Name the paired differences whose intervals exclude 0."""
    wanted = MAIN_UNCUED if condition == UNCUED else MAIN_CUED
    rows = frame[frame.overall & (frame.cue == condition) & frame.measure.isin(wanted)]
    rows = rows.dropna(subset="difference_low")
    if rows.empty:
        return []
    first = rows.model.iloc[0]
    second = rows.model_b.iloc[0]
    clear = []
    for row in beyond_noise(rows).to_dict("records"):
        gap = estimate_text(row, "difference", 2)
        clear.append(
            f"{MEASURES[row['measure']].words}, {gap} on {sentences.counted(row['n'], 'question')}"
        )
    if not clear:
        compared = ", ".join(MEASURES[name].words for name in rows.measure)
        return [f"{first} and {second} do not clearly differ in: {compared}."]
    return [f"{first} minus {second}, beyond noise: {'; '.join(clear)}."]
