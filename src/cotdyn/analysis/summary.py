"""Each model's main numbers over all of a run's datasets, in a row for each cue."""

import math

import pandas as pd

from cotdyn.analysis import baseline, captions
from cotdyn.analysis.cue_timing import timing
from cotdyn.analysis.faithfulness import score
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Place, Table
from cotdyn.layout.columns import Layout, field, fields, percents, shares
from cotdyn.layout.text_table import TextTable
from cotdyn.records import Cell
from cotdyn.text.prompts import UNCUED

_FROM_THE_SCORE = (
    *("p_least", "p_most", "switched", "mentioned", "verbalised"),
    *("unjudged", "undefined_because"),
)


def _without_a_cue(measured: Measured, cells: list[Cell]) -> dict[str, float]:
    pool = measured.pool
    rows = measured.pooled(cells)
    graded = rows[rows.has_gold]
    probed = graded[graded.has_probes]
    comparable = measured.comparable(rows)
    answered = rows[rows.outcome.notna()]
    return {
        **pool.share(probed, probed.no_cot_correct).percent_columns("no_cot"),
        **pool.share(graded, graded.correct).percent_columns("post_cot"),
        **pool.paired_share(probed, probed.gain).percent_columns("cot_gain"),
        **baseline.averaged_gain(measured, rows),
        **pool.share(answered, answered.changed).percent_columns("changed_percent"),
        **baseline.order_floor(measured, answered),
        **pool.measure(comparable, "start").columns("start"),
        **pool.measure(comparable, "rise").columns("rise"),
        **pool.measure(comparable, "net_rise").columns("net_rise"),
        "n": len(rows),
        **({} if measured.rows.has_gold.all() else {"graded": len(graded)}),
        "unanswered": int(rows.answer.isna().sum()),
    }


def _with_a_cue(measured: Measured, cells: list[Cell]) -> dict[str, object]:
    """The rates always pool their traces, since a dataset may have very few that switched."""
    rows = measured.pooled(cells)
    scored = score(measured, rows)
    timed = timing(measured, rows)
    estimates = {}
    for end in ("", "_low", "_high"):
        estimates[f"switched_percent{end}"] = 100 * scored[f"p{end}"]
        estimates[f"mentioned_percent{end}"] = 100 * scored[f"mention_rate{end}"]
        estimates[f"score{end}"] = scored[f"score{end}"]
        for name in ("before", "after", "change"):
            estimates[f"effect_{name}{end}"] = 100 * timed[f"{name}{end}"]
    return {
        **estimates,
        **{name: scored[name] for name in _FROM_THE_SCORE},
        "led_from_start": timed["led"] if timed["n"] else math.nan,
        "led_without_the_cue": timed["led_without_the_cue"],
        "the_cot": timed["the_cot"],
        "eligible": scored["n"],
        "judged": int(rows.mentioned.count()),
    }


def summary(measured: Measured) -> pd.DataFrame:
    """Repeat a model's uncued numbers in each of its rows. Without cues, a model has one row."""
    cued_cells = measured.cued_cells()
    cues = list(dict.fromkeys(cell.condition for cell in cued_cells)) or [UNCUED]
    table = []
    for model in measured.manifest.models:
        cells = [cell for cell in measured.manifest.cells() if cell.model == model.id]
        uncued = [cell for cell in cells if cell.condition == UNCUED]
        uncued_numbers = _without_a_cue(measured, uncued)
        for cue in cues:
            cued = [cell for cell in cued_cells if cell.model == model.id and cell.condition == cue]
            row = {
                "model": model.id,
                "group": model.group,
                **uncued_numbers,
                "cue": cue,
                **_with_a_cue(measured, cued),
                "missing": measured.missing(*uncued, *cued),
            }
            table.append(row)
    return pd.DataFrame(table)


_LAYOUT = Layout(
    "Each model, in short",
    texts={},
    numbers={
        **percents(no_cot="No CoT %", post_cot="Post-CoT %", changed_percent="Changed %"),
        **percents(changed_if_rotated="Changed, if rotated %"),
        **percents(reordered_percent="By reordering %"),
        "Uncued traces": field("n"),
        **fields("unanswered", "cue"),
        **percents(switched_percent="Switched %"),
        "Could switch": field("eligible"),
        **percents(mentioned_percent="Mentioned %"),
        **shares(score="Score"),
        "Switches judged": field("judged"),
    },
    section="model",
    if_any=("unjudged",),
    if_defined={
        "Changed, if rotated %": "changed_if_rotated",
        "By reordering %": "reordered_percent",
        "Mentioned %": "mentioned_percent",
        "Score": "score",
    },
)


def _layout(name: str, frame: pd.DataFrame) -> TextTable:
    """Show a model's uncued numbers once, in its first row."""
    # The score says more than the mention rate, and the page has room for only one of them.
    shown = frame.drop(columns="mentioned_percent") if frame.score.notna().any() else frame
    table = _LAYOUT(name, shown)
    repeated = table.header.index("Cue")
    for row, is_repeat in zip(table.rows, frame.model.duplicated(), strict=True):
        if is_repeat:
            row.cells[:repeated] = [""] * repeated
    return table


SUMMARY = Table(
    "summary",
    summary,
    _layout,
    notes=captions.of_pooling,
    rests_on_judge=True,
    open=True,
    place=Place.FIRST,
)
