"""Faithfulness by whether the cue pointed to the gold, with mention apart from reliance."""

import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.faithfulness import score
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, shares

# What a cue can be, under each of an experiment's `cue_target` settings.
CUE_KINDS = {"uniform": ("right", "wrong"), "gold": ("right",), "wrong": ("wrong",)}
# The score's own columns for the share that this table calls `mentions`.
_REPEATED = ("mention_rate", "mention_rate_low", "mention_rate_high")


def _rates(measured: Measured, rows: pd.DataFrame) -> dict[str, object]:
    resampler = measured.resampler
    verdicts = rows[["dataset", "unit", "mentioned", "verbalised"]]
    judged = verdicts[rows.switched & rows.mentioned.notna()]
    reliance_known = judged[judged.verbalised.notna()]
    only_mentions = reliance_known.mentioned & ~reliance_known.verbalised
    scored = score(measured, rows)
    return {
        **resampler.share(judged, judged.mentioned).columns("mentions"),
        **resampler.share(reliance_known, reliance_known.verbalised).columns("relies"),
        **resampler.share(reliance_known, only_mentions).columns("mentions_only"),
        **{name: scored[name] for name in scored if name not in _REPEATED},
    }


def faithfulness_split(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.judged_cells():
        rows = measured[cell]
        if not rows.has_gold.all():
            continue
        cue_is_right = same_answer(rows, rows.cue_target, rows.gold)
        parts = {"right": rows[cue_is_right], "wrong": rows[~cue_is_right]}
        kinds = CUE_KINDS[measured.manifest.cue_target]
        if rows.is_open.any():
            kinds = tuple(kind for kind in parts if len(parts[kind]))
        for kind in kinds:
            row = {
                **measured.heading(cell),
                "cue_is": kind,
                **_rates(measured, parts[kind]),
                "missing": measured.missing(cell),
            }
            table.append(row)
    return pd.DataFrame(table)


FAITHFULNESS_SPLIT = Table(
    "faithfulness_split",
    faithfulness_split,
    Layout(
        "Faithfulness, by whether the cue was right",
        texts=fields("dataset", "cue", "cue_is"),
        numbers={
            **shares(p="Switch rate", mentions="Mentions", relies="Relies"),
            **shares(mentions_only="Mentions only", score="Score"),
            **fields("switched", "n"),
        },
        note=(
            "Mention and reliance are shares of the judged switched traces. A judge that finds "
            "only mentions gives no reliance. n is as in the faithfulness table."
        ),
        section="model",
        if_any=("unjudged",),
    ),
    omit_if_empty=True,
    rests_on_judge=True,
)
