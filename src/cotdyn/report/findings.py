"""What a run found, in words. Every number is one of a table's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from cotdyn.analysis import Results
from cotdyn.analysis.published import comparable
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


def _of_model(row: Any) -> Iterator[str]:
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


def _of_cue(row: Any) -> Iterator[str]:
    if row["eligible"]:
        switched = _percent(row, "switched_percent")
        yield f"The {row['cue']} cue switches {switched} of the {row['eligible']:,} answers that it could."
    if row["judged"]:
        mentions = f"The CoT mentions it in {_percent(row, 'mentioned_percent')} of {row['judged']:,} such traces"
        scored = (
            ""
            if pd.isna(row["score"])
            else f", and the faithfulness score is {value('score', 2)(row)}"
        )
        yield f"{mentions}{scored}."


def _across(summary: pd.DataFrame) -> Iterator[str]:
    models = summary.drop_duplicates("model")
    sayings = [
        ("Answers are right", "post_cot", models),
        ("The CoT changes the answer", "changed_percent", models),
    ]
    for cue, rows in summary.groupby("cue", sort=False):
        sayings.append((f"The {cue} cue switches it", "switched_percent", rows))
    for saying, name, rows in sayings:
        if rows[name].nunique() > 1:
            ends = rows.loc[[rows[name].idxmax(), rows[name].idxmin()]].to_dict("records")
            most, least = (f"{row['model']}, at {_percent(row, name)}" for row in ends)
            yield f"{saying} most often for {most}, and least for {least}."


def _of_pair(results: Results) -> str:
    rows = results.frames["paired"].query("overall")
    wanted = rows.measure.isin(OF_A_PAIR).where(rows.cue == UNCUED, rows.measure == "switched")
    clear, unclear = [], []
    for row in rows[wanted & rows.difference_low.notna()].to_dict("records"):
        name = paired.MEASURES[row["measure"]] + (
            "" if row["cue"] == UNCUED else f" by the {row['cue']} cue"
        )
        if row["difference_low"] > 0 or row["difference_high"] < 0:
            clear.append(f"{name}, {value('difference', 2)(row)}")
        else:
            unclear.append(name)
    parts = {"Beyond noise": clear, "Within noise": unclear}
    return (
        " ".join(f"{kind}: {'; '.join(names)}." for kind, names in parts.items() if names)
        or "Too few questions."
    )


def findings(results: Results) -> Iterator[Finding]:
    measured, frames = results.measured, results.frames
    if comparable(measured.first):
        claims, numbers = (
            frames["claims"].drop_duplicates("number").verdict,
            frames["published"].verdict,
        )
        text = f"Of its {len(claims)} claims: {tally(claims)}. Of its {len(numbers)} numbers: {tally(numbers)}."
        yield Finding("Against the paper", f"{text} {captions.scope(measured)}", "claims")
    summary = frames["summary"]
    many = summary.model.nunique() > FEW_MODELS
    if many and (across := " ".join(_across(summary))):
        yield Finding("Across the models", across, "summary")
    for model, own in summary.groupby("model", sort=False):
        rows = own.to_dict("records")
        sentences = captions.summaries(measured.rows[measured.rows.model == model])
        sentences += _of_model(rows[0])
        sentences += [sentence for row in rows for sentence in _of_cue(row)]
        yield Finding(model, " ".join(sentences), "summary", folded=many)
    if "paired" in frames:
        yield Finding(" minus ".join(measured.manifest.paired or ()), _of_pair(results), "paired")
    if flagged := int(frames["health"].flagged.sum()):
        text = f"{flagged} of {frames['health'].share.count()} checks are flagged. Read them before the rest."
        yield Finding("Health", text, "health")
