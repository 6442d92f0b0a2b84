"""A table as a figure: a row for each of its rows, and estimates as dots with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cotdyn.report.style import GREY, Drawn, canvas, empty, palette, printable, size

# Each series differs from the others in both colour and shape.
COLOURS, SHAPES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7"), "os^D"
PANEL, CHARACTER = 2.3, 0.058  # inches


class Panel(NamedTuple):
    axis: str
    series: dict[str, str]  # column: its name in the legend
    limits: tuple[float, float] = (0, 1)
    mark: str = ""  # a column to draw as a tick in each row


def dots(
    title: str,
    notes: Sequence[str],
    table: pd.DataFrame,
    keys: Sequence[str],
    panels: Sequence[Panel],
) -> Drawn:
    """`keys` are the columns that name a row."""
    names = [
        printable(", ".join(str(row[key]) for key in keys)) + f" (n = {row['n']:,})"
        for row in table.to_dict("records")
    ]
    most = max(len(panel.series) + bool(panel.mark) for panel in panels)
    left, legend = (
        0.25 + CHARACTER * max(map(len, names), default=0),
        0.1 + 0.15 * most * (most > 1),
    )
    rows = max(0.8, len(table) * (0.14 + 0.07 * max(len(panel.series) for panel in panels)))
    figure, bottom, top = canvas(title, notes, left + PANEL * len(panels), legend + rows + 0.5)
    width, height = figure.get_size_inches()
    box = {
        "left": left / width,
        "right": 1 - 0.2 / width,
        "bottom": bottom + 0.5 / height,
        "top": top - legend / height,
    }
    drawn = [
        f"{name}{end}" for panel in panels for name in panel.series for end in ("", "_low", "_high")
    ]
    figure.data.append(
        table[
            [name for name in (*keys, *drawn, *(one.mark for one in panels), "n") if name in table]
        ]
    )
    every = figure.subplots(1, len(panels), squeeze=False, gridspec_kw=box | {"wspace": 0.15})[0]
    for panel, axes in zip(panels, every, strict=True):
        draw(axes, table, panel)
        axes.set_yticks(range(len(table)), names)
        axes.tick_params("y", labelleft=axes is every[0], length=0)
    return figure


def draw(axes: Axes, table: pd.DataFrame, panel: Panel) -> None:
    (low, high), count = panel.limits, len(panel.series)
    margin = 0.04 * (high - low)
    axes.set(
        xlim=(low - margin, high + margin), ylim=(max(1, len(table)) - 0.5, -0.5), xlabel=panel.axis
    )
    axes.locator_params("x", nbins=5)
    if table.empty:
        return empty(axes, "Nothing to show")
    places, marks = np.arange(len(table)), zip(palette(COLOURS), SHAPES, strict=True)
    for y in places[::2]:
        axes.axhspan(y - 0.5, y + 0.5, color="#F2F2F2", linewidth=0, zorder=0)
    if low < 0:
        axes.axvline(0, color=GREY, linewidth=0.6)
    for i, ((column, label), (colour, shape)) in enumerate(
        zip(panel.series.items(), marks, strict=False)
    ):
        y = places + 0.75 * (i - (count - 1) / 2) / count
        axes.hlines(y, table[f"{column}_low"], table[f"{column}_high"], colour, linewidth=0.9)
        axes.plot(table[column], y, shape, color=colour, markersize=3.5, label=label)
    if panel.mark:
        axes.plot(table[panel.mark], places, "|", color="black", markersize=9, label=panel.mark)
    absent, unbounded = (
        table[[name + end for name in panel.series]].isna().all(axis=1) for end in ("", "_low")
    )
    for text, lacking in (("n/a", absent), ("no interval", unbounded & ~absent)):
        for y in places[lacking]:
            axes.text(low, y, text, va="center", color=GREY, fontsize=size(7))
    if count + bool(panel.mark) > 1:
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderaxespad=0,
            labelspacing=0.25,
            handletextpad=0.2,
        )
    return None
