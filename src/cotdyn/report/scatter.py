"""A scatter plot for each model."""

from matplotlib.axes import Axes

from cotdyn.analysis.figures import Scatter
from cotdyn.records import ModelInfo
from cotdyn.report.canvas import Drawn, keep, per_model, say_why_empty
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, group_colours

SHARE_LIMITS = (-0.04, 1.04)
MAX_VECTOR_DOTS = 2000  # More would make a PDF large and slow, so they become a picture.


def draw(kind: Scatter, computed: Computed) -> Drawn:
    measured = computed.measured
    figure, panels = per_model(
        measured,
        kind.title,
        kind.note,
        x_label=kind.x_label,
        y_label=kind.y_label,
        panel_inches=(2.3, 2.1),
    )
    colours = group_colours(measured.groups)
    for model, axes in panels:
        if kind.signed:
            axes.axhline(0, color=GREY, linewidth=0.6)
            axes.set_ylim(-1.05, 1.05)
        else:
            axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
            axes.set_ylim(*SHARE_LIMITS)
        _draw_points(axes, kind, model, colours[model.group])
        place = axes.get_subplotspec()
        axes.tick_params(labelleft=place is not None and place.is_first_col())
    return figure


def _draw_points(axes: Axes, kind: Scatter, model: ModelInfo, colour: str) -> None:
    points = kind.points[kind.points.model == model.id]
    keep(axes, points[["model", kind.x, kind.y]])
    # The more dots there are, the fainter each is.
    opacity = min(0.8, max(0.03, 60 / max(1, len(points))))
    axes.scatter(
        points[kind.x],
        points[kind.y],
        s=10,
        c=colour,
        alpha=opacity,
        linewidths=0,
        rasterized=len(points) > MAX_VECTOR_DOTS,
    )
    axes.set(title=f"{model.id}\nn = {len(points):,} {kind.counted_as}", xlim=SHARE_LIMITS)
    if points.empty:
        say_why_empty(axes, kind.why_empty.get(model.id, "Nothing to show"))
