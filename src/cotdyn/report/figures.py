"""A run's figures: those that have no table, and a drawer for each kind that tables declare."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from cotdyn.analysis import figures as kinds
from cotdyn.analysis.answer_change import ANSWER_CHANGE, ANSWER_CHANGE_BY_MODEL
from cotdyn.analysis.audit import AUDIT
from cotdyn.analysis.cue_timing import CUE_TIMING
from cotdyn.analysis.published_tables import PUBLISHED
from cotdyn.analysis.series import SERIES
from cotdyn.analysis.table import Table
from cotdyn.report import (
    against_published,
    bars,
    cue_effect,
    curves,
    dots,
    overview,
    prompts,
    readouts,
    scatter,
    training,
)
from cotdyn.report.canvas import Drawn
from cotdyn.report.results import Computed, Results, declared_tables


class Figure(NamedTuple):
    name: str
    draw: Callable[[Results], Drawn]
    in_paper: str = ""
    open: bool = True  # Whether it starts unfolded on the page.
    needs_options: bool = False


# This is the order of the page. A table is listed only to put its figure in the paper's order:
# the figures of all other tables follow these.
FIGURES: tuple[Figure | Table[Any], ...] = (
    SERIES,
    CUE_TIMING,
    Figure("overview", overview.draw, "Figure 1"),
    ANSWER_CHANGE,
    ANSWER_CHANGE_BY_MODEL,
    Figure("trajectories", curves.chosen_trajectories, "Figure 3"),
    Figure("trajectories_all", curves.all_trajectories, "Appendix F", open=False),
    Figure("trajectories_by_change", curves.by_change),
    Figure("entropy", curves.entropy, "Appendix E", needs_options=True),
    Figure("cued_trajectories", curves.chosen_cued_trajectories, "Figure 4"),
    Figure("cued_trajectories_all", curves.all_cued_trajectories, "Appendix I", open=False),
    Figure("prompts", prompts.draw, "Appendix G"),
    PUBLISHED,
    AUDIT,
)

DRAWERS: dict[type, Callable[[Any, Computed], Drawn]] = {
    kinds.Dots: dots.draw,
    kinds.Forest: dots.draw_forest,
    kinds.Scatter: scatter.draw,
    kinds.OutcomeBars: bars.draw,
    kinds.AgainstPublished: against_published.draw,
    kinds.ReadoutsSideBySide: readouts.draw,
    kinds.EffectCurves: cue_effect.draw,
    kinds.AcrossTraining: training.draw,
}


def _figure_of(computed: Computed) -> Figure:
    drawer = DRAWERS[type(computed.figure)]
    table = computed.table
    return Figure(table.name, lambda _: drawer(computed.figure, computed), table.in_paper)


def of_tables(results: Results) -> list[Figure]:
    return [_figure_of(computed) for computed in results.tables if computed.figure]


def of_run(results: Results) -> Iterator[Figure]:
    """Yield the figures in the page's order. The first come before most tables are computed."""
    has_options = any(not data.is_open for data in results.measured.manifest.datasets)
    for entry in FIGURES:
        if isinstance(entry, Figure):
            if has_options or not entry.needs_options:
                yield entry
            continue
        computed = results.of_measure(entry)
        if computed and computed.figure:
            yield _figure_of(computed)
    placed = {entry.name for entry in FIGURES}
    yield from (figure for figure in of_tables(results) if figure.name not in placed)


def figures(results: Results, chosen: Iterable[Figure]) -> Iterator[tuple[str, Drawn]]:
    """Draw each figure only when it is asked for, so that it takes the caller's style."""
    for figure in chosen:
        yield figure.name, figure.draw(results)


def reserved_names() -> set[str]:
    """Return the name of every table and figure that any run could have."""
    return {entry.name for entry in (*FIGURES, *declared_tables())}
