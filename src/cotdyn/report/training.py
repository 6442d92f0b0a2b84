"""Each measure's change across training, in a panel of its own."""

import math
from itertools import groupby, zip_longest
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from cotdyn.analysis import paired, series
from cotdyn.analysis.compare import MEASURES
from cotdyn.analysis.figures import AcrossTraining
from cotdyn.layout.columns import number
from cotdyn.report.canvas import Drawn, grid, keep, nothing_to_draw
from cotdyn.report.dots import COLOURS
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, palette
from cotdyn.text.prompts import UNCUED

COLUMNS = 3
NOTE = (
    "Each dot is a checkpoint's paired difference from the first, whose own value is in the "
    "panel's title. Each panel has its own scale. Bars are 95% intervals, and a dot is filled if "
    "its interval excludes 0. A cross has too few questions for an interval."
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
    title = computed.laid_out.title
    steps = computed.frame.step
    drawable, empty = _curves(computed.frame)
    if not drawable:
        why = "No question has a measure both at the first checkpoint and at a later one."
        return nothing_to_draw(computed.measured, title, why)

    notes = [NOTE, series.NOTE, *computed.notes]
    if empty:
        notes.append(f"With no question to pair, these are only in the table: {'; '.join(empty)}.")
    places = _places(drawable)
    figure, panels = grid(
        computed.measured,
        title,
        " ".join(notes),
        rows=math.ceil(len(places) / COLUMNS),
        columns=COLUMNS,
        x_label="Training step",
        y_label=f"Change from step {steps.min()}",
        panel_inches=(2.3, 1.55),
        left_inches=0.75,
        column_gap=0.28,
        judged=computed.table.needs_judge(computed.frame),
    )
    for axes, rows in zip_longest(panels.flat, places):
        if rows is None:
            axes.set_axis_off()
        else:
            _frame(axes, steps)
            _draw_curve(axes, rows)
    for above, below in zip(panels[:-1].flat, panels[1:].flat, strict=True):
        above.tick_params(labelbottom=not below.axison)
    return figure


def _curves(frame: pd.DataFrame) -> tuple[list[pd.DataFrame], list[str]]:
    """Return the rows of each main measure that has a difference, and the names of the others."""
    drawable = []
    empty = []
    for _, rows in series.main(frame).groupby(["cue", "measure"], sort=False):
        if rows.difference[rows.step != rows.step_b].notna().any():
            drawable.append(rows)
        else:
            empty.append(_name(rows))
    return drawable, empty


def _places(curves: list[pd.DataFrame]) -> list[pd.DataFrame | None]:
    """Return what each place of the grid holds, row by row. Each cue starts a new row."""
    places: list[pd.DataFrame | None] = []
    for _, of_cue in groupby(curves, lambda rows: rows.cue.iloc[0]):
        places.extend([None] * (-len(places) % COLUMNS))
        places.extend(of_cue)
    return places


def _frame(axes: Axes, steps: pd.Series) -> None:
    margin = 0.06 * max(1, steps.max() - steps.min())
    axes.set_xlim(steps.min() - margin, steps.max() + margin)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _name(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    words = MEASURES[first.measure].words
    return words if first.cue == UNCUED else f"{first.cue}: {words}"


def _title(rows: pd.DataFrame) -> str:
    """Name the measure, the first checkpoint's value, and the number of questions in a dot."""
    start = number(rows.a.iloc[0], 2)
    counts = rows.n.iloc[1:]
    ends = dict.fromkeys(f"{count:,}" for count in (counts.min(), counts.max()))
    return f"{_name(rows)}\nfrom {start}, n = {' to '.join(ends)}"


def _draw_curve(axes: Axes, rows: pd.DataFrame) -> None:
    keep(axes, rows[PLOTTED])
    axes.set_title(_title(rows))
    drawn = rows[["difference", "difference_low", "difference_high"]].stack().dropna()
    low = min(-LEAST_REACH, drawn.min())
    high = max(LEAST_REACH, drawn.max())
    margin = 0.08 * (high - low)
    bottom, top = axes.set_ylim(low - margin, high + margin)
    # Each further tick would make a panel taller in one column.
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(bottom, top)
    axes.set_yticks([tick for tick in ticks if bottom <= tick <= top])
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
    # A lone dot without a bar would look like the surest of all.
    is_unsure = rows.difference_low.isna() & (rows.step != rows.step_b)
    joined = rows.difference.mask(is_unsure)
    axes.plot(rows.step, joined, "o-", linewidth=1, markerfacecolor="white", **dots)
    unsure = rows[is_unsure]
    axes.plot(unsure.step, unsure.difference, "x", color=GREY, markersize=dots["markersize"])
    clear = paired.beyond_noise(rows)
    axes.plot(clear.step, clear.difference, "o", **dots)
