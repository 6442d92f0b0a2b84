"""A table as a figure: a row for each of its rows, and estimates as dots with their intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis import captions, compare, paired
from cotdyn.analysis.figures import Dots, Forest, Panel
from cotdyn.report.canvas import Drawn, canvas, say_why_empty
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, palette, printable, size

BARS = "Bars are 95% intervals."
# Each series differs from the others in both colour and shape.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
SHAPES = ("o", "s", "^", "D")
MARGIN = 0.04  # An axis goes this share of its length beyond each of its limits.
STRIPE = "#F2F2F2"
PANEL_INCHES = 2.3
CHARACTER_INCHES = 0.058
MAX_FOREST_ROWS = 45  # More would not fit a page.


def draw(kind: Dots, computed: Computed) -> Drawn:
    frame = computed.frame
    if kind.rows and len(frame):
        frame = kind.rows(frame)
    notes = [
        *computed.laid_out.notes,
        *computed.notes,
        BARS,
        *computed.provenance(kind.names_judge),
    ]
    return _dots(computed.laid_out.title, notes, frame, kind.keys, kind.panels)


def draw_forest(kind: Forest, computed: Computed) -> Drawn:
    return forest(kind, [*computed.notes, *computed.provenance()], computed.frame)


def forest(kind: Forest, notes: list[str], frame: pd.DataFrame) -> Drawn:
    """Draw paired differences over all datasets, and those of each dataset if they fit."""
    rows = frame if len(frame) <= MAX_FOREST_ROWS else frame[frame.overall]
    note = f"{paired.NOTE} {BARS}"
    if len(rows) < len(frame):
        note = f"Over all datasets together. {note}"
    rows = compare.with_measures_in_words(rows).assign(cue=rows.cue.map(captions.cue_in_words))
    varying = [key for key in ("model", "cue", "dataset") if rows[key].nunique() > 1]

    widest = max(0.1, rows[["difference", "difference_low", "difference_high"]].abs().max().max())
    # The axis names the sides too, since a bare figure has no title.
    panel = Panel(f"{kind.first}\nminus {kind.second}", {"difference": ""}, (-widest, widest))
    return _dots(kind.title, [note, *notes], rows, [*varying, "measure"], [panel])


def _legend_entries(panel: Panel) -> int:
    """A panel with only one thing to name has no legend."""
    entries = len(panel.series) + (1 if panel.mark else 0)
    return entries if entries > 1 else 0


def _plotted(table: pd.DataFrame, keys: Sequence[str], panels: Sequence[Panel]) -> pd.DataFrame:
    columns = list(keys)
    for panel in panels:
        for name in panel.series:
            columns += [name, f"{name}_low", f"{name}_high"]
    columns += [panel.mark for panel in panels if panel.mark]
    return table[[name for name in (*columns, "n") if name in table]]


def _dots(
    title: str,
    notes: Sequence[str],
    table: pd.DataFrame,
    keys: Sequence[str],
    panels: Sequence[Panel],
) -> Drawn:
    row_names = []
    for row in table.to_dict("records"):
        name = printable(", ".join(str(row[key]) for key in keys))
        row_names.append(f"{name} (n = {row['n']:,})")

    names_inches = 0.25 + CHARACTER_INCHES * max(map(len, row_names), default=0)
    legend_inches = 0.1 + 0.15 * max(map(_legend_entries, panels))
    most_series = max(len(panel.series) for panel in panels)
    rows_inches = max(0.8, len(table) * (0.14 + 0.07 * most_series))
    figure, bottom, top = canvas(
        title,
        notes,
        width=names_inches + PANEL_INCHES * len(panels),
        height=legend_inches + rows_inches + 0.5,
    )
    figure.data.append(_plotted(table, keys, panels))

    width, height = figure.get_size_inches()
    box = {
        "left": names_inches / width,
        "right": 1 - 0.2 / width,
        "bottom": bottom + 0.5 / height,
        "top": top - legend_inches / height,
        "wspace": 0.15,
    }
    (all_axes,) = figure.subplots(1, len(panels), squeeze=False, gridspec_kw=box)
    for panel, axes in zip(panels, all_axes, strict=True):
        _draw_panel(axes, table, panel)
        axes.set_yticks(range(len(table)), row_names)
        axes.tick_params("y", labelleft=axes is all_axes[0], length=0)
    return figure


def _limits(table: pd.DataFrame, panel: Panel) -> tuple[float, float]:
    """Return the panel's limits, widened where an estimate or its interval would be cut off."""
    low, high = panel.limits
    if table.empty:
        return low, high
    columns = [f"{name}{end}" for name in panel.series for end in ("", "_low", "_high")]
    values = table[columns].to_numpy(float)
    margin = MARGIN * (high - low)
    outside = values[np.isfinite(values) & ((values < low - margin) | (values > high + margin))]
    return min([low, *outside]), max([high, *outside])


def _draw_panel(axes: Axes, table: pd.DataFrame, panel: Panel) -> None:
    low, high = _limits(table, panel)
    margin = MARGIN * (high - low)
    axes.set(
        xlim=(low - margin, high + margin), ylim=(max(1, len(table)) - 0.5, -0.5), xlabel=panel.axis
    )
    axes.locator_params("x", nbins=5)
    if table.empty:
        say_why_empty(axes, "Nothing to show")
        return

    rows = np.arange(len(table))
    for row in rows[::2]:
        axes.axhspan(row - 0.5, row + 0.5, color=STRIPE, linewidth=0, zorder=0)
    if low < 0:
        axes.axvline(0, color=GREY, linewidth=0.6)
    _draw_series(axes, table, panel)
    if panel.mark:
        axes.plot(table[panel.mark], rows, "|", color="black", markersize=9, label=panel.mark)

    no_value = table[list(panel.series)].isna().all(axis=1)
    no_interval = table[[f"{name}_low" for name in panel.series]].isna().all(axis=1)
    for text, lacking in (("n/a", no_value), ("no interval", no_interval & ~no_value)):
        for row in rows[lacking]:
            axes.text(low, row, text, va="center", color=GREY, fontsize=size(7))
    if _legend_entries(panel):
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderaxespad=0,
            labelspacing=0.25,
            handletextpad=0.2,
        )


def _draw_series(axes: Axes, table: pd.DataFrame, panel: Panel) -> None:
    count = len(panel.series)
    colours = palette(COLOURS)
    for index, (name, label) in enumerate(panel.series.items()):
        # The series lie one below another, within three quarters of the row's height.
        y = np.arange(len(table)) + 0.75 * (index - (count - 1) / 2) / count
        colour = colours[index]
        axes.hlines(y, table[f"{name}_low"], table[f"{name}_high"], colour, linewidth=0.9)
        axes.plot(table[name], y, SHAPES[index], color=colour, markersize=3.5, label=label)
