"""A table as a figure: a row for each of its rows, and estimates as dots with their intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotdyn.analysis import captions, compare, paired
from cotdyn.analysis.figures import Dots, Forest, Panel
from cotdyn.report import column, legends
from cotdyn.report.canvas import Drawn, canvas, say_why_empty
from cotdyn.report.dot_rows import Rows, named_rows
from cotdyn.report.lettering import Lettering
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, palette, printable, size
from cotdyn.report.ticks import Ticks

BARS = "Bars are 95% intervals."
# Each series differs from the others in both colour and shape.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
SHAPES = ("o", "s", "^", "D")
MARGIN = 0.04  # An axis goes this share of its length beyond each of its limits.
STRIPE = "#F2F2F2"
PANEL_INCHES = 2.3
CHARACTER_INCHES = 0.058
MAX_FOREST_ROWS = 45  # More would not fit a page.
REMARK_SHARE = 0.45  # A remark in a row may need this share of the axis.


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
    frame = paired.shown(frame)
    rows = frame if len(frame) <= MAX_FOREST_ROWS else frame[frame.overall]
    note = f"{paired.NOTE} {BARS}" if rows.difference_low.notna().any() else paired.NOTE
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
    row_words = []
    for row in table.to_dict("records"):
        words = [printable(str(row[key])) for key in keys]
        words[-1] += f" (n = {row['n']:,})"
        row_words.append(words)
    row_names = [", ".join(words) for words in row_words]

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
        if len(table) and _legend_entries(panel):
            axes.legend(
                loc="lower left",
                bbox_to_anchor=(0, 1),
                borderaxespad=0,
                labelspacing=0.25,
                handletextpad=0.2,
            )
    figure.in_column = lambda room: _stacked(table, row_words, panels, all_axes)
    return figure


def _stacked(
    table: pd.DataFrame, row_words: list[list[str]], panels: Sequence[Panel], all_axes: list[Axes]
) -> list[column.Block]:
    """Return the panels one below another, each with the names of the rows."""
    blocks = [column.cleared()]
    for panel, usual in zip(panels, all_axes, strict=True):
        blocks += [*_narrow_panel(table, row_words, panel, usual), column.space(2 * column.GAP)]
    return blocks[:-1]


def _narrow_panel(
    table: pd.DataFrame, row_words: list[list[str]], panel: Panel, usual: Axes
) -> list[column.Block]:
    name = Lettering.of(6.5)
    heading = Lettering.of(6.5, weight="bold")
    named = named_rows(row_words, len(panel.series), name, heading)
    ticks = Ticks.of(usual.xaxis)
    left = column.MARGIN + max(ticks.width / 2, name.width("\n".join(named.names))) + column.GAP
    width = column.RIGHT - ticks.width / 2 - left

    def place(figure: Figure, top: float) -> None:
        axes = figure.add_subplot()
        column.put(axes, left=left, top=top, width=width, height=named.height)
        _draw_panel(axes, table, panel, named.rows)
        ticks.apply(axes.xaxis)
        axes.set_xlabel("")
        axes.set_yticks(named.rows.middles, named.names, **name.settings)
        axes.tick_params("y", length=0, pad=3)
        # A heading may reach across the axis, which would strike it through.
        axes.spines.left.set_visible(False)
        backing = {"fc": figure.get_facecolor(), "ec": "none", "pad": 0}
        for y, text in named.headings:
            column.write(figure, (column.MARGIN, top - y), text, heading, va="top", bbox=backing)

    label = Lettering.like(usual.xaxis.label)
    legend = usual.get_legend()
    return [
        *([legends.block(legend)] if legend else []),
        column.Block(named.height + ticks.offset + ticks.height + column.GAP / 2, place),
        column.paragraph(panel.axis.replace("\n", " "), label, about=left + width / 2),
    ]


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


def _draw_panel(axes: Axes, table: pd.DataFrame, panel: Panel, rows: Rows | None = None) -> None:
    rows = rows or Rows.even(len(table))
    low, high = _limits(table, panel)
    margin = MARGIN * (high - low)
    axes.set(xlim=(low - margin, high + margin), ylim=rows.limits, xlabel=panel.axis)
    axes.locator_params("x", nbins=5)
    if table.empty:
        say_why_empty(axes, "Nothing to show")
        return

    for y, height in zip(rows.middles[::2], rows.heights[::2], strict=True):
        axes.axhspan(y - height / 2, y + height / 2, color=STRIPE, linewidth=0, zorder=0)
    if low < 0:
        axes.axvline(0, color=GREY, linewidth=0.6)
    _draw_series(axes, table, panel, rows)
    if panel.mark:
        marks = table[panel.mark]
        axes.plot(marks, rows.middles, "|", color="black", markersize=9, label=panel.mark)
    _remark_on_gaps(axes, table, panel, rows)


def _remark_on_gaps(axes: Axes, table: pd.DataFrame, panel: Panel, rows: Rows) -> None:
    """Say which rows have no estimate or no interval, at an end that their dots leave free."""
    low, high = _limits(table, panel)
    estimates = table[list(panel.series)].to_numpy(float)
    no_interval = table[[f"{name}_low" for name in panel.series]].isna().all(axis=1)
    for y, values, lacks_interval in zip(rows.middles, estimates, no_interval, strict=True):
        dots = values[np.isfinite(values)]
        if dots.size and not lacks_interval:
            continue
        room_at_left = dots.min(initial=high) - low
        room_at_right = high - dots.max(initial=low)
        at_left = room_at_left >= min(REMARK_SHARE * (high - low), room_at_right)
        axes.text(
            low if at_left else high,
            y,
            "no interval" if dots.size else "n/a",
            ha="left" if at_left else "right",
            va="center",
            color=GREY,
            fontsize=size(7),
        )


def _draw_series(axes: Axes, table: pd.DataFrame, panel: Panel, rows: Rows) -> None:
    count = len(panel.series)
    colours = palette(COLOURS)
    for index, (name, label) in enumerate(panel.series.items()):
        # The series lie one below another, within three quarters of the row's height.
        y = rows.middles + rows.heights * 0.75 * (index - (count - 1) / 2) / count
        colour = colours[index]
        axes.hlines(y, table[f"{name}_low"], table[f"{name}_high"], colour, linewidth=0.9)
        axes.plot(table[name], y, SHAPES[index], color=colour, markersize=3.5, label=label)
