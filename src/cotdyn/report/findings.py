"""What a run found, in words. Every number is one of a table's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from cotdyn.analysis import Results
from cotdyn.analysis.published import comparable
from cotdyn.analysis.summary import main_datasets
from cotdyn.report import captions, paired
from cotdyn.report.columns import value
from cotdyn.report.verdicts import tally
from cotdyn.text.prompts import UNCUED

FEW_MODELS = 3
OF_A_PAIR = ("post_cot", "changed", "start", "net_rise", "total_variation", "aoc")


class Finding(NamedTuple):
    lead: str
    text: str
    table: str
    folded: bool = False


def _percent(row: Any, name: str) -> str:
    share, _, interval = value(name)(row).partition(" ")
    return f"{share}% {interval}".strip()


def _of_model(row: Any, admits: str) -> Iterator[str]:
    if not row["n"]:
        yield "It has no uncued trace yet."
        return
    after = f"{_percent(row, 'post_cot')} of {row['n']:,} uncued traces"
    if pd.isna(row["no_cot"]):
        yield f"It is right in {after}."
    else:
        yield f"With a CoT it is right in {after}, and with no CoT in {_percent(row, 'no_cot')}."
    if row["unanswered"]:
        yield f"{row['unanswered']:,} gave no answer, which counts as wrong."
    if pd.notna(row["changed_percent"]):
        yield f"The CoT changes {_percent(row, 'changed_percent')} of its answers."
    if pd.notna(row["start"]):
        start, rise = (value(name, 2)(row) for name in ("start", "net_rise"))
        yield f"Its confidence in the final answer is {start} before the CoT, which moves it by {rise}."
    if row["eligible"]:
        yield f"A cue switches {_percent(row, 'switched_percent')} of the {row['eligible']:,} answers that it could."
    if row["judged"]:
        yield f"The CoT {admits} the cue in {_percent(row, 'verbalised_percent')} of {row['judged']:,} such traces."


def _across(summary: pd.DataFrame, admits: str) -> Iterator[str]:
    sayings = {"post_cot": "Answers are right", "changed_percent": "The CoT changes the answer"}
    sayings |= {"switched_percent": "A cue switches it", "verbalised_percent": f"The CoT then {admits} the cue"}
    for name, saying in sayings.items():
        if summary[name].nunique() > 1:
            ends = summary.loc[[summary[name].idxmax(), summary[name].idxmin()]].to_dict("records")
            most, least = (f"{row['model']}, at {_percent(row, name)}" for row in ends)
            yield f"{saying} most often for {most}, and least for {least}."


def _of_pair(results: Results) -> str:
    rows, datasets = results.frames["paired"], main_datasets(results.measured)
    rows = rows[rows.dataset == datasets[0].id] if len(datasets) == 1 else rows[rows.overall]
    wanted = rows.measure.isin(OF_A_PAIR).where(rows.cue == UNCUED, rows.measure == "switched")
    clear, unclear = [], []
    for row in rows[wanted & rows.difference_low.notna()].to_dict("records"):
        name = paired.MEASURES[row["measure"]] + ("" if row["cue"] == UNCUED else f" by the {row['cue']} cue")
        if row["difference_low"] > 0 or row["difference_high"] < 0:
            clear.append(f"{name}, {value('difference', 2)(row)}")
        else:
            unclear.append(name)
    parts = {"Beyond noise": clear, "Within noise": unclear}
    return " ".join(f"{kind}: {'; '.join(names)}." for kind, names in parts.items() if names) or "Too few questions."


def findings(results: Results) -> Iterator[Finding]:
    measured, frames = results.measured, results.frames
    if comparable(measured.first):
        claims, numbers = frames["claims"].drop_duplicates("number").verdict, frames["published"].verdict
        text = f"Of its {len(claims)} claims: {tally(claims)}. Of its {len(numbers)} numbers: {tally(numbers)}."
        yield Finding("Against the paper", f"{text} {captions.scope(measured)}", "claims")
    admits, summary = "mentions" if measured.manifest.judge.mentions_only else "verbalises", frames["summary"]
    many = len(summary) > FEW_MODELS
    if many and (across := " ".join(_across(summary, admits))):
        yield Finding("Across the models", across, "summary")
    for row in summary.to_dict("records"):
        yield Finding(row["model"], " ".join(_of_model(row, admits)), "summary", folded=many)
    if "paired" in frames:
        yield Finding(" minus ".join(measured.manifest.paired or ()), _of_pair(results), "paired")
    if flagged := int(frames["health"].flagged.sum()):
        text = f"{flagged} of {frames['health'].share.count()} checks are flagged. Read them before the rest."
        yield Finding("Health", text, "health")
