"""What the CoT does to the answer, as bars: the paper's Figure 2."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis import Measured
from cotdyn.analysis.answer_change import HEADINGS
from cotdyn.analysis.figures import OutcomeBars
from cotdyn.layout.columns import number
from cotdyn.report.canvas import Drawn, error_bars, grid
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, group_colours, size

# These are in percent. A bar whose interval ends beyond the first has its number inside it.
ROOM_FOR_A_NUMBER = 78
NUMBER_GAP = 3


def draw(kind: OutcomeBars, computed: Computed) -> Drawn:
    measured = computed.measured
    table = computed.frame
    notes = [
        "Uncued traces, with 95% intervals.",
        "Changed is the sum of corrected, broken and wrong to wrong.",
        *computed.notes,
    ]
    has_floor = "reordered_percent" in table and not table.not_rotated.any()
    if has_floor:
        notes.append("A triangle marks that share.")
    longest_name = max(10, *map(len, table[kind.key]))
    figure, (panels,) = grid(
        measured,
        f"What the CoT does to the answer, by {kind.key}",
        " ".join(notes),
        rows=1,
        columns=len(HEADINGS),
        x_label="Share of answered traces (%)",
        panel_inches=(1.0, 0.3 + 0.36 * len(table)),
        left_inches=0.35 + 0.062 * longest_name,
    )
    figure.data.append(table)

    colours = table.group.map(group_colours(measured.groups))
    bar_names = [f"{row[kind.key]}\nn = {row.n:,}" for _, row in table.iterrows()]
    for (name, heading), axes in zip(HEADINGS.items(), panels, strict=True):
        axes.barh(
            table.index,
            table[name].fillna(0),
            height=0.62,
            xerr=error_bars(table, name),
            color=colours,
            error_kw={"lw": 0.8},
        )
        for y, row in table.iterrows():
            if row.n and pd.isna(row[name]):
                axes.text(NUMBER_GAP, y, "no gold", va="center", color=GREY, fontsize=size(7))
            elif row.n:
                _write_number(axes, y, row, name)
            else:
                why = _why_no_bar(measured, kind.key, row)
                axes.text(NUMBER_GAP, y, why, va="center", color=GREY, fontsize=size(7))
        axes.set(xlim=(0, 100), xticks=[0, 50, 100], ylim=(len(table) - 0.5, -0.5))
        axes.set_yticks(table.index, bar_names)
        # The first panel is the total.
        axes.set_title(heading, weight="bold" if axes is panels[0] else "normal")
        axes.get_xticklabels()[0].set_ha("left")
        axes.get_xticklabels()[-1].set_ha("right")
        axes.label_outer()
    if has_floor:
        above_the_bars = table.index - 0.4
        panels[0].plot(table.reordered_percent, above_the_bars, "v", color="black", markersize=3)
    return figure


def _write_number(axes: Axes, y: int, row: Any, name: str) -> None:
    text = number(row[name])
    end = row[f"{name}_high"]
    if end < ROOM_FOR_A_NUMBER:
        axes.text(end + NUMBER_GAP, y, text, va="center", fontsize=size(7))
    else:
        backing = {"fc": "white", "ec": "none", "pad": 1}
        axes.text(NUMBER_GAP, y, text, va="center", fontsize=size(7), bbox=backing)


def _why_no_bar(measured: Measured, key: str, row: Any) -> str:
    if row.missing:
        return "missing"
    traces = measured.rows[measured.rows[key] == row[key]]
    if row.left_out and not traces.has_probes.any():
        return "no probes"
    return "no answers"
