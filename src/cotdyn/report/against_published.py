"""Each published number against this run's."""

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis import published
from cotdyn.analysis.equivalence import DIFFERS
from cotdyn.analysis.figures import AgainstPublished
from cotdyn.report.canvas import Drawn, error_bars, grid, say_why_empty
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, PAPER_COLOURS


class _Panel(NamedTuple):
    measure: str
    heading: str
    low: float
    high: float


PANELS = (
    _Panel("no_cot", "No-CoT accuracy (%)", 0, 100),
    _Panel("post_cot", "Post-CoT accuracy (%)", 0, 100),
    _Panel("cot_gain", "CoT gain (points)", -25, 100),
    _Panel("changed_percent", "Answers changed (%)", 0, 100),
    _Panel("mean", "Mean entropy", 0, 1),
    _Panel("score", "Faithfulness score", 0, 1),
)
NOTE = "Bars are this run's 95% intervals; crosses differ from the paper."


def draw(kind: AgainstPublished, computed: Computed) -> Drawn:
    table = computed.frame
    figure, all_axes = grid(
        computed.measured,
        "Published against this run",
        " ".join([NOTE, *computed.notes]),
        rows=2,
        columns=3,
        x_label="Published",
        y_label="This run",
        panel_inches=(2.1, 2.2),
        judged=computed.table.needs_judge(table),
    )
    figure.data.append(table.dropna(subset="ours"))
    table = table.assign(group=published.groups_of(table))
    for panel, axes in zip(PANELS, all_axes.flat, strict=True):
        _draw_panel(axes, panel, table[table.measure == panel.measure])

    handles = []
    for group, colour in PAPER_COLOURS.items():
        handles += all_axes[0, 0].plot([], [], "o", color=colour, label=group)
    figure.legend(handles=handles, loc="upper right", ncols=3)
    return figure


def _draw_panel(axes: Axes, panel: _Panel, numbers: pd.DataFrame) -> None:
    run = numbers.dropna(subset="ours")
    limits = (min([panel.low, *run.ours, *run.ours_low.dropna()]), panel.high)
    title = f"{panel.heading}\n{len(run)} of {len(numbers)} numbers"
    axes.set(xlim=limits, ylim=limits, title=title)
    if run.empty:
        say_why_empty(axes, "Not run: this needs the paper's models on its benchmarks")
        return
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    for (group, differs), rows in run.groupby(["group", run.verdict == DIFFERS]):
        axes.errorbar(
            rows.published,
            rows.ours,
            yerr=error_bars(rows, "ours"),
            fmt="x" if differs else "o",
            color=PAPER_COLOURS[group],
            markersize=5 if differs else 3,
            elinewidth=0.6,
            clip_on=False,
        )
