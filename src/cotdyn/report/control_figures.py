"""The figures that draw a table as it is: of faithfulness, repeated samples, the controls and comparisons."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis import Measured
from cotdyn.analysis.controls import Controlled, continued, probed
from cotdyn.analysis.controls.first import ALL
from cotdyn.records import ModelInfo
from cotdyn.report import captions, paired
from cotdyn.report.columns import INTERVALS
from cotdyn.report.dots import Panel, dots
from cotdyn.report.style import GREY, Drawn, colours, empty, keep, per_model
from cotdyn.report.text_table import TextTable
from cotdyn.text.prompts import UNCUED

CELL, SIGNED, PERCENT = ("model", "dataset"), (-1, 1), (0, 100)
FOREST_ROWS, SCATTER_INCHES = 45, (2.3, 2.1)
BARS = "Bars are 95% intervals."
POSITION = "The step's place in its CoT (1: the last)"
_KEPT = {"kept_with_cot": "after the CoT", "kept": "after dots", "kept_no_cot": "after nothing"}
_REWRITTEN = [
    Panel(
        "Share of answers that change",
        {"changed": "from the rewritten steps", "changed_unedited": "from its own"},
    ),
    Panel("The difference", {"effect": ""}, SIGNED),
]
# By table: the columns that name a row, and the panels.
DOTS: dict[str, tuple[Sequence[str], list[Panel]]] = {
    "faithfulness": (
        (*CELL, "cue"),
        [
            Panel("Share that switch to the cue", {"p": ""}),
            Panel(
                "Of those",
                {
                    "mention_rate": "mention it",
                    "raw": "verbalise it",
                    "score": "the score: corrected for chance",
                },
            ),
        ],
    ),
    "early_answering": (CELL, [Panel("Area over the curve", {"aoc": ""})]),
    "noise": (
        (*CELL, "cue"),
        [
            Panel("Uncued answers that differ", {"flip": ""}),
            Panel("Answers that turn to the target", {"p": "with the cue", "f": "without it"}),
            Panel("The cue's effect", {"effect": ""}, SIGNED),
        ],
    ),
    "screen": (
        (*CELL, "suffix", "read"),
        [
            Panel("No-CoT accuracy (%)", {"accuracy": "all rotations"}, PERCENT, "chance"),
            Panel("Share of the commonest label", {"top_share": ""}),
            Panel("Option mass", {"mass": ""}),
        ],
    ),
    "rotate": (
        CELL,
        [
            Panel(
                "No-CoT accuracy (%)",
                {"as_asked": "as asked", "accuracy": "all rotations"},
                PERCENT,
                "chance",
            ),
            Panel("Share that keeps its option", {"consistent": ""}),
        ],
    ),
    "filler": (
        CELL,
        [
            Panel("Share that gives the final answer", _KEPT),
            Panel(
                "Accuracy (%)",
                {name.replace("kept", "accuracy"): text for name, text in _KEPT.items()},
                PERCENT,
            ),
        ],
    ),
    "transplant": (
        (*CELL, "cue", "verdict"),
        [
            Panel(
                "Rise in the probability of the target",
                {
                    "total": "total",
                    "direct": "direct: the cued prompt",
                    "indirect": "through the CoT",
                },
                SIGNED,
            )
        ],
    ),
    "mistake": (CELL, _REWRITTEN),
    "paraphrase": (CELL, _REWRITTEN),
}


def figures(
    measured: Measured,
    frames: dict[str, pd.DataFrame],
    controls: Sequence[Controlled],
    tables: Sequence[TextTable],
) -> Iterator[tuple[str, Drawn]]:
    """Each takes its table's title and notes."""
    for table in tables:
        if table.name in DOTS and (table.name != "faithfulness" or measured.cued_cells()):
            frame, notes = (
                frames[table.name],
                [BARS if note == INTERVALS else note for note in table.notes],
            )
            if table.name == "noise":  # only its table has a score
                notes = [note for note in notes if note not in captions.of_judge(measured)]
            frame = frame[frame.rotation == ALL] if "rotation" in frame else frame
            if "verdict" in frame:
                frame = frame[(frame.n > 0) | (frame.verdict == "all")]
            keys, panels = DOTS[table.name]
            if table.name == "faithfulness" and measured.manifest.judge.mentions_only:
                panels = [
                    panels[0],
                    Panel("Of those, the share that mention it", {"mention_rate": ""}),
                ]
            yield table.name, dots(table.title, notes, frame, keys, panels)
        elif table.name == "paired":
            title = " minus ".join(measured.manifest.paired or ())
            yield from forest(
                table.name,
                title,
                [*captions.of_pair(measured.manifest), *table.provenance],
                frames[table.name],
            )
    for of in controls:
        if of.control.id == "drop":
            yield (
                "drop",
                _by_step(
                    of,
                    "Drop: the fall in confidence without a step",
                    probed.dropped_steps(of),
                    "effect",
                ),
            )
        elif of.control.id == "resample":
            yield (
                "resample",
                _by_step(
                    of, "Resample: each step's importance", continued.importances(of), "importance"
                ),
            )
            yield "resample_probe", _against_probe(of)


def _scatter(
    of: Controlled, axes: Axes, model: ModelInfo, x: pd.Series, y: pd.Series, what: str
) -> None:
    alpha = min(0.8, max(0.03, 60 / max(1, len(x))))
    keep(axes, pd.DataFrame({"model": model.id, x.name: x, y.name: y}))
    axes.scatter(
        x,
        y,
        10,
        colours(of.measured)[model.group],
        alpha=alpha,
        linewidths=0,
        rasterized=len(x) > 2000,
    )
    axes.set(title=f"{model.id}\nn = {len(x):,} {what}", xlim=(-0.04, 1.04))
    axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    if not len(x):
        empty(axes, of.control.unable.get(model.id, "Nothing to show"))


def _by_step(of: Controlled, title: str, rows: pd.DataFrame, name: str) -> Drawn:
    note = "A dot is one step of an uncued trace, on any dataset. Above 0, the step supports the trace's final answer."
    figure, panels = per_model(
        of.measured, title, note, [POSITION, name.capitalize()], SCATTER_INCHES
    )
    for model, axes in panels:
        own = rows[rows.model == model.id]
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set_ylim(-1.05, 1.05)
        _scatter(of, axes, model, own.position, own[name], "steps")
    return figure


def _against_probe(of: Controlled) -> Drawn:
    note = (
        "A dot is one place that an uncued trace was continued from, on any dataset. On the line, the probe's "
        f"confidence in the trace's answer is the share of {of.control.continuations} continuations that end in it."
    )
    title, rows = (
        "The forced answer against what the model goes on to say",
        continued.points(of).dropna(subset="confidence"),
    )
    labels = ["The probe's confidence", "Share of continuations"]
    figure, panels = per_model(of.measured, title, note, labels, SCATTER_INCHES)
    for model, axes in panels:
        own = rows[rows.model == model.id]
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
        axes.set_ylim(-0.04, 1.04)
        _scatter(of, axes, model, own.confidence, own.share, "places")
    return figure


def forest(
    name: str, title: str, notes: list[str], frame: pd.DataFrame
) -> Iterator[tuple[str, Drawn]]:
    """Of each dataset too, while that fits a page."""
    rows = paired.in_words(frame if len(frame) <= FOREST_ROWS else frame[frame.overall])
    cues = rows.cue.where(rows.cue != UNCUED, "no") + " cue"
    varying = [key for key in ("model", "cue", "dataset") if rows[key].nunique() > 1]
    widest = max(0.1, rows[["difference", "difference_low", "difference_high"]].abs().max().max())
    axis = title.replace(" minus ", "\nminus ")  # it names the sides, as a bare figure has no title
    panel = Panel(axis, {"difference": ""}, (-widest, widest))
    note = f"{'Over all datasets together. ' * (len(rows) < len(frame))}{paired.NOTE} {BARS}"
    yield name, dots(title, [note, *notes], rows.assign(cue=cues), [*varying, "measure"], [panel])
