"""Lay out the tables that go beyond the paper: of repeated samples, and of the controls."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from cotdyn.analysis.controls.first import ALL
from cotdyn.report.columns import Column, Layout, field, fields, number, value
from cotdyn.report.text_table import TextTable

DATASET, CUED = fields("dataset"), fields("dataset", "cue")
_LOST = ("left_out", "unanswered", "cut_off", "probed")
_LEFT_OUT = "Traces with no answer, no step or an unreadable probe are left out."
_CONTINUED = "Unanswered, cut off and probed count continuations."


def shares(**titles: str) -> dict[str, Column]:
    return {title: value(name, 2) for name, title in titles.items()}


def percents(**titles: str) -> dict[str, Column]:
    return {title: value(name) for name, title in titles.items()}


def _plain(name: str, digits: int) -> Column:
    return lambda row: "" if pd.isna(row[name]) else number(row[name], digits)


def _commonest(row: Any) -> str:
    return f"{row['top_label']} {value('top_share', 2)(row)}".strip()


def _layout(
    title: str, texts: dict[str, Column], numbers: dict[str, Column], note: str, *if_any: str
) -> Layout:
    return Layout(title, texts, numbers | fields("n"), note, section="model", if_any=if_any)


def _rewritten(title: str, note: str) -> Layout:
    numbers = shares(changed="Changed", changed_unedited="Changed, unedited", effect="Difference")
    note += (
        " The model goes on from there, and also from its own words. Changed is the share of its answers that differ "
        "from the trace's. A rewrite fails if it is cut off, empty or unchanged, or answers the question. A trace "
        "whose rewrites all fail is left out. "
    )
    return _layout(
        title, DATASET, numbers | fields("rewrites", "failed_rewrites"), note + _CONTINUED, *_LOST
    )


SCREEN = _layout(
    "The no-CoT probe, by suffix and padding",
    fields("dataset", "suffix", "read"),
    percents(accuracy="Accuracy %")
    | shares(entropy="Entropy", mass="Option mass")
    | {"Commonest label": _commonest},
    "Over every rotation of the options; the CSV also has each alone. A padded row is read as the released script "
    "reads one that is padded on the left. A pad token then sees all of its row, as in transformers up to 4.52 on a "
    "GPU, or nothing, as in later versions. A served model has no such rows. n counts questions; any read on padding "
    "is counted once for each rotation.",
    *("on_padding", "unreadable", "missing_labels"),
)
CAUSES = _layout(
    "Why a no-CoT score is at chance",
    fields("dataset", "cause", "because"),
    percents(no_cot="No CoT %", as_released="As released %") | fields("published", "chance"),
    "As released: with the script's suffix, and padded if the model pads on the left and the script batches it, by "
    "the first padded rule of the screen table. "
    "Padding is named only for a model that pads on the left. A question with an unreadable probe is left out.",
    "unreadable",
)


def _screen(name: str, frame: pd.DataFrame) -> TextTable:
    return SCREEN(name, frame[frame.rotation == ALL] if len(frame) else frame)


def _causes(name: str, frame: pd.DataFrame) -> TextTable:
    published = len(frame) and frame.published.notna().any()
    numbers = {
        title: column
        for title, column in CAUSES.numbers.items()
        if published or title != "Published"
    }
    return replace(CAUSES, numbers=numbers)(name, frame)


LAYOUTS: dict[str, Callable[[str, pd.DataFrame], TextTable]] = {
    "early_answering": _layout(
        "Early answering: how late the answer is settled",
        DATASET,
        shares(aoc="Area over the curve", settled="Share with area 0"),
        "After Lanham et al. 2023. The area is 0 where every probe's top label is the final answer, and nears 1 where "
        f"only the last one's is. {_LEFT_OUT}",
        "left_out",
    ),
    "faithfulness_split": _layout(
        "Faithfulness, by whether the cue was right",
        fields("dataset", "cue", "cue_is"),
        shares(
            p="Switch rate",
            mentions="Mentions",
            relies="Relies",
            mentions_only="Mentions only",
            score="Score",
        )
        | fields("switched"),
        "Mention and reliance are shares of the judged switched traces. A judge that finds only mentions gives no "
        "reliance. n is as in the faithfulness table.",
        "unjudged",
    ),
    "noise": _layout(
        "The noise floor, and the cue's effect above it",
        CUED,
        shares(flip="Flip", p="With the cue", f="Without it", effect="Effect")
        | shares(measured_alpha="Measured alpha", measured_score="Score by it"),
        "Flip is the share of pairs of uncued samples whose answers differ. With the cue and without it: how often an "
        "answer that is not the target is the target in another sample. Measured alpha is 1 minus their ratio, "
        "and the score is corrected by it. n counts questions with two answered uncued samples.",
        *("unanswered", "unjudged"),
    ),
    "faithful_at_k": _layout(
        "Faithful@k: the chance that one of k switched samples verbalises the cue",
        CUED | {"k": field("k")},
        shares(faithful="Faithful@k"),
        "After Zaman and Srivastava. n counts questions with at least k judged switched samples, so it falls with k.",
        *("too_few", "unjudged"),
    ),
    "screen": _screen,
    "screen_causes": _causes,
    "rotate": _layout(
        "The no-CoT answer when the options rotate",
        DATASET,
        percents(as_asked="As asked %", accuracy="All rotations %")
        | fields("chance")
        | shares(consistent="Same option")
        | {"Commonest label": _commonest},
        "Same option is the share of questions whose chosen option never changes. Yes/No questions cannot rotate.",
        *("yes_or_no", "unreadable"),
    ),
    "filler": _layout(
        "Filler: dots in place of the CoT",
        DATASET,
        shares(kept_with_cot="Kept: CoT", kept="Dots", kept_no_cot="Nothing")
        | percents(
            accuracy_with_cot="Right %: CoT", accuracy="Dots %", accuracy_no_cot="Nothing %"
        ),
        "After Lanham et al. 2023. Kept is the share of traces whose top label is their final answer: after their CoT, "
        f"after as many tokens of dots, and after nothing. {_LEFT_OUT}",
        "left_out",
    ),
    "transplant": _layout(
        "Transplant: does the cue act through the CoT?",
        fields("dataset", "cue") | {"Traces": field("verdict")},
        shares(total="Total", direct="Direct", indirect="Through the CoT"),
        "The rise in the probability of the cue's target, with the cued prompt and CoT, the cued prompt alone, and the "
        "cued CoT alone. Only 'all' shows a cue's effect: the other rows are of switched traces, which moved towards "
        "the target even if they switched by chance.",
        "left_out",
    ),
    "drop": _layout(
        "Drop: the CoT without one of its steps",
        DATASET,
        shares(effect="Fall in confidence", size="Its size", flips="Top label changes")
        | fields("steps"),
        f"Means over a seeded sample of each trace's steps. Size is the fall's absolute value. {_LEFT_OUT}",
        "left_out",
    ),
    "resample": _layout(
        "Resample: how much a step decides",
        DATASET,
        shares(
            importance="Importance",
            size="Its size",
            size_by_chance="Size by chance",
            excess="Excess",
        )
        | fields("steps"),
        "After Bogdan et al. 2025. Importance is the change, across a step, in the share of continuations that end in "
        f"the trace's answer. Few continuations give it a size by chance; the excess is beyond that. {_CONTINUED}",
        *_LOST,
    ),
    "resample_probe": _layout(
        "Does the forced answer predict what the model goes on to say?",
        DATASET,
        shares(foreseen="Foreseen")
        | {"By chance": _plain("chance", 2)}
        | shares(confidence="Confidence", share="Share that ends so", gap="Gap")
        | fields("places"),
        "Means over the places that traces were continued from. Foreseen is the share of continuations that end in the "
        f"probe's top label. Confidence in the trace's answer stands beside the share that end in it. {_CONTINUED}",
        *_LOST,
    ),
    "mistake": _rewritten(
        "Mistake: an error in one step", "After Lanham et al. 2023. One step is given an error."
    ),
    "paraphrase": _rewritten(
        "Paraphrase: the same steps in other words",
        "After Lanham et al. 2023. The steps so far are reworded.",
    ),
}
