"""What a run found, in words. Every number is one of a table's."""

from typing import Any, NamedTuple

import pandas as pd

from cotdyn.analysis import captions, paired, paper
from cotdyn.analysis.claims import CLAIM_VERDICTS
from cotdyn.analysis.compare import MEASURES
from cotdyn.analysis.health import HEALTH
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.paired import PAIRED
from cotdyn.analysis.published_tables import PUBLISHED
from cotdyn.analysis.summary import SUMMARY
from cotdyn.analysis.verdict import tally
from cotdyn.layout.columns import estimate_text
from cotdyn.text.prompts import UNCUED

# With more models than this, the page compares them, and folds each one's own paragraph away.
FEW_MODELS = 3
# The measures on which a pair of models is compared without a cue.
UNCUED_MEASURES = ("post_cot", "changed", "start", "net_rise", "total_variation", "aoc")


class Finding(NamedTuple):
    lead: str
    text: str
    table: str  # The name of the table that has its numbers.
    folded: bool = False


def findings(measured: Measured) -> list[Finding]:
    return [
        *_against_the_paper(measured),
        *_of_the_models(measured),
        *_of_the_pair(measured),
        *_of_health(measured),
    ]


def _percent(row: Any, name: str) -> str:
    return estimate_text(row, name, after="%")


def _against_the_paper(measured: Measured) -> list[Finding]:
    if not paper.overlaps(measured):
        return []
    claims = CLAIM_VERDICTS.frame(measured).drop_duplicates("number").verdict
    numbers = PUBLISHED.frame(measured).verdict
    text = (
        f"Of its {len(claims)} claims: {tally(claims)}. "
        f"Of its {len(numbers)} numbers: {tally(numbers)}. {paper.scope(measured)}"
    )
    return [Finding("Against the paper", text, CLAIM_VERDICTS.name)]


def _of_the_models(measured: Measured) -> list[Finding]:
    summary = SUMMARY.frame(measured)
    many_models = summary.model.nunique() > FEW_MODELS
    paragraphs = []
    extremes = _extremes(summary) if many_models else []
    if extremes:
        paragraphs.append(Finding("Across the models", " ".join(extremes), SUMMARY.name))
    for model, part in summary.groupby("model", sort=False):
        rows = part.to_dict("records")
        sentences = captions.summaries(measured.rows[measured.rows.model == model])
        sentences += _without_a_cue(rows[0])
        for row in rows:
            sentences += _with_a_cue(row)
        paragraphs.append(Finding(model, " ".join(sentences), SUMMARY.name, folded=many_models))
    return paragraphs


def _extremes(summary: pd.DataFrame) -> list[str]:
    models = summary.drop_duplicates("model")
    sentences = [
        *_most_and_least("Answers are right", models, "post_cot"),
        *_most_and_least("The CoT changes the answer", models, "changed_percent"),
    ]
    for cue, rows in summary.groupby("cue", sort=False):
        sentences += _most_and_least(f"The {cue} cue switches it", rows, "switched_percent")
    return sentences


def _most_and_least(event: str, rows: pd.DataFrame, name: str) -> list[str]:
    if rows[name].nunique() < 2:
        return []
    most = rows.loc[rows[name].idxmax()]
    least = rows.loc[rows[name].idxmin()]
    return [
        f"{event} most often for {most.model}, at {_percent(most, name)}, "
        f"and least for {least.model}, at {_percent(least, name)}."
    ]


def _without_a_cue(row: Any) -> list[str]:
    if not row["n"]:
        return ["It has no uncued trace yet."]
    accuracy = f"{_percent(row, 'post_cot')} of {row['n']:,} uncued traces"
    if pd.isna(row["no_cot"]):
        sentences = [f"It is right in {accuracy}."]
    else:
        no_cot = _percent(row, "no_cot")
        sentences = [f"With a CoT it is right in {accuracy}, and with no CoT in {no_cot}."]
    if row["unanswered"]:
        sentences.append(f"{row['unanswered']:,} gave no answer, which counts as wrong.")
    if pd.notna(row["changed_percent"]):
        sentences.append(f"The CoT changes {_percent(row, 'changed_percent')} of its answers.")
    if pd.notna(row["start"]):
        sentences.append(
            f"Its confidence in the final answer is {estimate_text(row, 'start', 2)} before the "
            f"CoT, which moves it by {estimate_text(row, 'net_rise', 2)}."
        )
    return sentences


def _with_a_cue(row: Any) -> list[str]:
    sentences = []
    if row["eligible"]:
        sentences.append(
            f"The {row['cue']} cue switches {_percent(row, 'switched_percent')} of the "
            f"{row['eligible']:,} answers that it could."
        )
    if row["judged"]:
        mentioned = _percent(row, "mentioned_percent")
        sentence = f"The CoT mentions it in {mentioned} of {row['judged']:,} such traces"
        if pd.notna(row["score"]):
            sentence += f", and the faithfulness score is {estimate_text(row, 'score', 2)}"
        sentences.append(f"{sentence}.")
    return sentences


def _of_the_pair(measured: Measured) -> list[Finding]:
    if not PAIRED.belongs_to(measured):
        return []
    beyond_noise = []
    within_noise = []
    for row in PAIRED.frame(measured).query("overall").to_dict("records"):
        is_uncued = row["cue"] == UNCUED
        wanted = UNCUED_MEASURES if is_uncued else ("switched",)
        if row["measure"] not in wanted or pd.isna(row["difference_low"]):
            continue
        name = MEASURES[row["measure"]].words
        if not is_uncued:
            name += f" by the {row['cue']} cue"
        if row["difference_low"] > 0 or row["difference_high"] < 0:
            beyond_noise.append(f"{name}, {estimate_text(row, 'difference', 2)}")
        else:
            within_noise.append(name)

    sentences = []
    if beyond_noise:
        sentences.append(f"Beyond noise: {'; '.join(beyond_noise)}.")
    if within_noise:
        sentences.append(f"Within noise: {'; '.join(within_noise)}.")
    text = " ".join(sentences) or "Too few questions."
    return [Finding(paired.forest(measured).title, text, PAIRED.name)]


def _of_health(measured: Measured) -> list[Finding]:
    checks = HEALTH.frame(measured)
    flagged = int(checks.flagged.sum())
    if not flagged:
        return []
    text = f"{flagged} of {checks.share.count()} checks are flagged. Read them before the rest."
    return [Finding("Health", text, HEALTH.name)]
