"""Each measure's change across training, in a panel of its own."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from cotdyn.analysis import paired, series
from cotdyn.analysis.compare import MEASURES
from cotdyn.analysis.figures import AcrossTraining
from cotdyn.layout.columns import number
from cotdyn.report.canvas import Drawn, grid, keep, say_why_empty
from cotdyn.report.dots import COLOURS
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, palette
from cotdyn.text.prompts import UNCUED

COLUMNS = 4
NOTE = (
    "Each dot is a checkpoint's paired difference from the first, whose own value is in the "
    "panel's title. Each panel has its own scale. Bars are 95% intervals, which a dot of too few "
    "questions lacks. A dot is filled if its interval excludes 0."
)
PLOTTED = [
    "model",
    "step",
    "cue",
    "measure",
    "a",
    "difference",
    "difference_low",
    "difference_high",
    "n",
]
# An axis reaches at least this far from 0, so that a trifle does not fill its panel.
LEAST_REACH = 0.05
# With more checkpoints than this, the dots and the bars are drawn finer.
MANY = 12


def draw(kind: AcrossTraining, computed: Computed) -> Drawn:
    steps = computed.frame.step
    curves = [
        rows for _, rows in series.shown(computed.frame).groupby(["cue", "measure"], sort=False)
    ]
    figure, panels = grid(
        computed.measured,
        computed.laid_out.title,
        " ".join([NOTE, paired.NOTE, *computed.notes]),
        rows=math.ceil(len(curves) / COLUMNS),
        columns=COLUMNS,
        x_label="Training step",
        y_label=f"Change from step {steps.min()}",
        panel_inches=(2.3, 1.55),
        left_inches=0.75,
        column_gap=0.28,
        judged=computed.table.needs_judge(computed.frame),
    )
    for rows, axes in zip(curves, panels.flat, strict=False):
        _frame(axes, steps)
        _draw_curve(axes, rows)
    for above_another in panels.flat[: max(0, len(curves) - COLUMNS)]:
        above_another.tick_params(labelbottom=False)
    for spare in panels.flat[len(curves) :]:
        spare.set_axis_off()
    return figure


def _frame(axes: Axes, steps: pd.Series) -> None:
    margin = 0.06 * max(1, steps.max() - steps.min())
    axes.set_xlim(steps.min() - margin, steps.max() + margin)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _title(rows: pd.DataFrame) -> str:
    """Name the measure, the first checkpoint's value, and the number of questions in a dot."""
    first = rows.iloc[0]
    name = MEASURES[first.measure].words
    if first.cue != UNCUED:
        name = f"{first.cue}: {name}"
    start = "n/a" if pd.isna(first.a) else number(first.a, 2)
    counts = rows.n.iloc[1:] if len(rows) > 1 else rows.n
    ends = dict.fromkeys(f"{count:,}" for count in (counts.min(), counts.max()))
    return f"{name}\nfrom {start}, n = {' to '.join(ends)}"


def _draw_curve(axes: Axes, rows: pd.DataFrame) -> None:
    keep(axes, rows[PLOTTED])
    axes.set_title(_title(rows))
    later = rows.iloc[1:]
    if later.difference.isna().all():
        axes.set_yticks([])
        say_why_empty(axes, "No question has it on both sides. The table has the values.")
        return

    drawn = rows[["difference", "difference_low", "difference_high"]].stack().dropna()
    low = min(-LEAST_REACH, drawn.min())
    high = max(LEAST_REACH, drawn.max())
    margin = 0.08 * (high - low)
    axes.set_ylim(low - margin, high + margin)
    axes.axhline(0, color=GREY, linewidth=0.6)

    uncued_colour, cued_colour = palette(COLOURS[:2])
    colour = uncued_colour if rows.cue.iloc[0] == UNCUED else cued_colour
    scale = 0.6 if len(rows) > MANY else 1
    axes.vlines(rows.step, rows.difference_low, rows.difference_high, colour, linewidth=0.9 * scale)
    dots: dict[str, Any] = {
        "color": colour,
        "markersize": 3.5 * scale,
        "markeredgewidth": 0.8 * scale,
    }
    axes.plot(rows.step, rows.difference, "o-", linewidth=1, markerfacecolor="white", **dots)
    clear = paired.beyond_noise(rows)
    axes.plot(clear.step, clear.difference, "o", **dots)
