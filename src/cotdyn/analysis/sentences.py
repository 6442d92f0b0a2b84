"""One model's results in words. Each function takes that model's row of the table `summary`."""

from typing import Any

import pandas as pd

from cotdyn.layout.columns import estimate_text, number
from cotdyn.records import ModelInfo


def percent(row: Any, name: str) -> str:
    return estimate_text(row, name, after="%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _has(row: Any, name: str) -> bool:
    return pd.notna(row.get(name))


def entry(model: ModelInfo) -> str:
    """Say what one of the run's models is."""
    settings = model.settings
    traits = ["thinking" if settings["thinking"] else "answering directly"]
    if settings.get("base_model"):
        traits.insert(0, f"trained from {settings['base_model'].rpartition('/')[2]}")
    if not settings.get("imported"):
        traits.append("sampled" if settings.get("temperature") else "greedy")
    elif model.samples > 1:
        traits.append("sampled")
    if model.samples > 1:
        traits[-1] += f" up to {model.samples} times"
    if settings.get("system"):
        traits.append("with a system prompt of its own")
    weights = str(settings.get("source") or model.id).rpartition("/")[2]
    if settings.get("imported") or weights == model.id:
        return f"{model.id} is {', '.join(traits)}."
    return f"{model.id} is {', '.join([weights, *traits])}."


def without_a_cue(row: Any) -> str:
    if not row["n"]:
        return "It has no uncued trace yet."
    sentences = [f"It has {counted(row['n'], 'trace')}, with no gold."]
    if _has(row, "post_cot"):
        traces = counted(row.get("graded", row["n"]), "trace")
        sentences = [f"It is right in {percent(row, 'post_cot')} of {traces}."]
    if _has(row, "cot_gain"):
        gain = f"The CoT's gain is {estimate_text(row, 'cot_gain', after=' points')}"
        if _has(row, "gain_if_rotated"):
            gain += f". On the rotated questions it is {estimate_text(row, 'gain_if_rotated')}"
        if _has(row, "averaged_gain"):
            gain += f", or {estimate_text(row, 'averaged_gain')} against all option orders averaged"
        sentences.append(f"{gain}.")
    if _has(row, "changed_percent"):
        changes = f"The CoT changes {percent(row, 'changed_percent')} of its answers"
        if _has(row, "changed_if_rotated"):
            changes += f". On the rotated questions it changes {number(row['changed_if_rotated'])}%"
        if _has(row, "reordered_percent"):
            changes += f"; reordering alone changes {number(row['reordered_percent'])}%"
        sentences.append(f"{changes}.")
    return " ".join(sentences)


def with_a_cue(row: Any) -> str:
    sentences = [*_timing(row), *_switches(row), *_verdicts(row)]
    return " ".join(sentences) or "No trace can be compared with an uncued one."


def _timing(row: Any) -> list[str]:
    if not _has(row, "effect_before"):
        return []
    before = estimate_text(row, "effect_before", after=" points")
    after = estimate_text(row, "effect_after")
    sentence = f"The target gains {before} before the CoT, and {after} after it"
    if row["the_cot"]:
        sentence += f", so the CoT {row['the_cot']} the cue"
    return [f"{sentence}."]


def _switches(row: Any) -> list[str]:
    if not row["eligible"]:
        return []
    sentence = f"{row['switched']:,} of {counted(row['eligible'], 'answer')} switched"
    if row["switched"] and _has(row, "led_from_start"):
        moved = row["led_from_start"] - row["led_without_the_cue"]
        sentence += f"; the cue had moved {moved:,.0f} of them before the CoT"
    return [f"{sentence}."]


def _verdicts(row: Any) -> list[str]:
    if not row["judged"]:
        return []
    sentence = f"The CoT mentions the cue in {row['mentioned']:,} of {row['judged']:,}"
    if row["mentioned"] and _has(row, "verbalised"):
        sentence += f", and gives it as a reason in {row['verbalised']:,.0f}"
    return [f"{sentence}."]
