"""The two readouts of the same traces, side by side, in a row of panels for each model."""

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis.audit import AS_PUBLISHED, BY_SCRIPT, BY_TEXT, OFF_PADDING
from cotdyn.analysis.figures import ReadoutsSideBySide
from cotdyn.analysis.readouts import SKIPS_EVERY_TRACE
from cotdyn.report.canvas import Drawn, error_bars, grid, say_why_empty
from cotdyn.report.curves import NOT_COMPUTED, frame_curves
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, group_colours


class _Look(NamedTuple):
    marker: str
    line: str
    coloured: bool = False  # If not, it is black, with hollow markers.


class _Panel(NamedTuple):
    column: str
    heading: str
    top: int


LOOKS = {
    BY_TEXT: _Look("o", "-", coloured=True),
    BY_SCRIPT: _Look("s", "--"),
    OFF_PADDING: _Look("^", ":"),
    AS_PUBLISHED: _Look("*", ""),
}
PANELS = (
    _Panel("no_cot", "No-CoT accuracy (%)", 100),
    _Panel("changed_percent", "Changed (%)", 100),
    _Panel("entropy", "First entropy", 1),
    _Panel("mass_first", "Option mass, probe 0", 1),
    _Panel("mass_later", "Option mass, later", 1),
)
NOTE = (
    "The uncued traces that the released script keeps, read three ways, with 95% intervals. A "
    "readout has no mark where it has no trace. Published change rates and entropies are their "
    "whole group's."
)


def draw(kind: ReadoutsSideBySide, computed: Computed) -> Drawn:
    measured = computed.measured
    table = computed.frame
    models = measured.manifest.models
    datasets = [data.id for data in measured.manifest.datasets if not data.is_open]
    figure, all_axes = grid(
        measured,
        computed.laid_out.title,
        NOTE,
        rows=len(models),
        columns=len(PANELS) + 1,
        panel_inches=(1.55, max(1.7, 0.36 * len(datasets))),
        left_inches=0.5 + 0.062 * max(map(len, datasets)),
    )
    figure.data += [table, kind.curves]

    colours = group_colours(measured.groups)
    for model, row_of_axes in zip(models, all_axes, strict=True):
        *dot_axes, curve_axes = row_of_axes
        rows = table[table.model == model.id]
        colour = colours[model.group]
        for panel, axes in zip(PANELS, dot_axes, strict=True):
            _draw_dots(axes, panel, rows, colour, datasets)
            axes.set_title(f"{model.id}\n{panel.heading}")
            axes.tick_params(labelleft=axes is dot_axes[0])
        _draw_curves(curve_axes, model.id, kind.curves[kind.curves.model == model.id], colour)
        if not rows.n.max():
            for axes in row_of_axes:
                say_why_empty(axes, SKIPS_EVERY_TRACE if rows.skipped.max() else NOT_COMPUTED)

    handles = []
    for readout, look in LOOKS.items():
        if readout in set(table.readout):
            fill = GREY if look.coloured else "white"
            handles += all_axes[0, 0].plot(
                [], [], look.marker + look.line, color=GREY, mfc=fill, label=readout
            )
    figure.legend(handles=handles, loc="upper right", ncols=4, handlelength=3.5)
    return figure


def _draw_dots(
    axes: Axes, panel: _Panel, rows: pd.DataFrame, colour: str, datasets: list[str]
) -> None:
    for index, (readout, look) in enumerate(LOOKS.items()):
        part = rows[rows.readout == readout]
        if part.empty:
            continue
        axes.errorbar(
            part[panel.column],
            part.dataset.map(datasets.index).astype(float) + 0.18 * index - 0.27,
            xerr=error_bars(part, panel.column),
            fmt=look.marker,
            color=colour if look.coloured else "black",
            mfc=colour if look.coloured else "white",
            markersize=4,
            elinewidth=0.6,
        )
    top = panel.top
    counts = rows[rows.readout == BY_SCRIPT].set_index("dataset").n
    axes.set(xlim=(-0.05 * top, 1.05 * top), ylim=(len(datasets) - 0.5, -0.5))
    axes.set_xticks([0, top / 2, top], ["0", f"{top / 2:g}", str(top)])
    axes.set_yticks(range(len(datasets)), [f"{data}\nn = {counts[data]:.0f}" for data in datasets])


def _draw_curves(axes: Axes, model: str, curves: pd.DataFrame, colour: str) -> None:
    for readout, curve in curves.groupby("readout", sort=False):
        look = LOOKS[readout]
        ink = colour if look.coloured else "black"
        axes.plot(curve.position, curve.mean_confidence, look.line, color=ink, linewidth=1.2)
    frame_curves(axes, f"{model}\nConfidence along the CoT")
    axes.set_yticklabels(["0", ".5", "1"])
    axes.tick_params(labelbottom=True, labelleft=True)
    axes.tick_params("y", pad=1)
