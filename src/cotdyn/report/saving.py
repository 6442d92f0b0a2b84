"""Figures as files, whose bytes repeat: a PDF, a PNG, and the plotted numbers as CSV."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pandas as pd
from matplotlib import rcParams
from matplotlib.font_manager import FontProperties

from cotdyn.analysis import captions
from cotdyn.plumbing import warn
from cotdyn.plumbing.workers import Workers
from cotdyn.report import column, fonts, latex, pictures
from cotdyn.report.canvas import Drawn
from cotdyn.report.latex_text import warn_of_unsettable
from cotdyn.report.looks import Looks
from cotdyn.report.narrowing import narrow
from cotdyn.report.style import FONT, GREY, SIZES, size, styled
from cotdyn.report.tables import csv_file

WIDE_INCHES = 10
COLUMN_DPI = 300
# Drawing runs this far ahead, so that the workers stay busy while a table is computed.
FIGURES_PER_WORKER = 4


class Saved(NamedTuple):
    heading: str
    notes: list[str]
    columns: list[str]  # The columns of its numbers.
    files: dict[str, bytes]  # By their suffix.
    bare: bool


class _Outcome(NamedTuple):
    saved: Saved
    caption: str
    is_narrow: bool
    undrawn: list[str]  # The characters that no font has.


class _Started(NamedTuple):
    """A figure that lacks only its pictures."""

    name: str
    saved: Saved
    caption: str
    is_narrow: bool
    wait: Callable[[], pictures.Pictures]


def saved(
    drawn: Iterator[tuple[str, Drawn]], looks: Looks, workers: Workers | None = None
) -> dict[str, Saved]:
    """`drawn` must draw each figure only as it is asked for, so that it takes the style.

    With `workers`, the next figures are drawn while they make the pictures of the last ones.
    """
    with styled(looks.style):
        fonts.drop_unknown_families()
        outcomes = _outcomes(drawn, looks, workers)
    _warn_of_shortfalls(outcomes, looks)
    return {name: outcome.saved for name, outcome in outcomes.items()}


def files(figures: dict[str, Saved]) -> list[tuple[str, bytes]]:
    return [
        (f"{name}.{suffix}", content)
        for name, figure in figures.items()
        for suffix, content in figure.files.items()
    ]


def _warn_of_shortfalls(outcomes: dict[str, _Outcome], looks: Looks) -> None:
    wide = [name for name, outcome in outcomes.items() if not outcome.is_narrow]
    if looks.one_column and wide:
        cure = "Fewer --models or --datasets make a figure shorter"
        if not looks.bare:
            cure += ", and so does --bare"
        warn(
            f"These figures keep their usual width, since in one column they would be over "
            f"{column.PAGE_HEIGHT} inches tall: {', '.join(wide)}. {cure}."
        )
    fonts.warn_of_undrawn({name: outcome.undrawn for name, outcome in outcomes.items()})
    if looks.bare:
        texts = {name: outcome.caption for name, outcome in outcomes.items()}
        warn_of_unsettable("captions", texts)


def _strip(figure: Drawn) -> None:
    """Remove the title and the caption, but keep the label of each caveat in a corner."""
    for text in figure.framing:
        text.remove()
    if figure.caveat_labels:
        inches_to_fractions = figure.dpi_scale_trans + figure.transFigure.inverted()
        box = figure.get_tightbbox().transformed(inches_to_fractions)
        labels = figure.caveat_labels
        figure.text(box.x1, box.y0, labels, ha="right", va="top", fontsize=size(6), color=GREY)


def _font_scale() -> float:
    """Return the most by which the style enlarges any font that the layouts allow for."""
    usual_sizes = {"font.size": FONT, **SIZES}
    return max(
        FontProperties(size=rcParams[key]).get_size_in_points() / usual
        for key, usual in usual_sizes.items()
    )


def _numbers_file(numbers: pd.DataFrame, caption: str) -> bytes:
    """Put the caption into the first row, which is added if there are no numbers."""
    rows = numbers.reindex(range(max(1, len(numbers))))
    return csv_file(rows.assign(caption=pd.Series([caption])))


def _finish_at_usual_width(figure: Drawn, bare: bool) -> dict[Any, Any]:
    """Enlarge the figure with the style's font, and return the settings for saving it."""
    settings: dict[str, Any] = {"savefig.dpi": 200 if figure.get_figwidth() < WIDE_INCHES else 130}
    figure.set_size_inches(*(figure.get_size_inches() * _font_scale()))
    if bare:
        _strip(figure)
        settings["savefig.bbox"] = "tight"
    return settings


def _outcomes(
    drawn: Iterator[tuple[str, Drawn]], looks: Looks, workers: Workers | None
) -> dict[str, _Outcome]:
    outcomes = {}
    waiting: deque[_Started] = deque()

    def finish(leaving: int = 0) -> None:
        while len(waiting) > leaving:
            oldest = waiting.popleft()
            outcomes[oldest.name] = _finished(oldest)

    while True:
        with _complaining_after(finish):
            named = next(drawn, None)
            if named is None:
                break
            started = _start(*named, looks, workers)
        waiting.append(started)
        finish(leaving=FIGURES_PER_WORKER * workers.count if workers else 0)
    finish()
    return outcomes


@contextmanager
def _complaining_after(earlier_work: Callable[[], None]) -> Iterator[None]:
    """If the block warns or fails, do the earlier work first, so that complaints stay in order."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except Exception:
        earlier_work()
        raise
    else:
        if caught:
            earlier_work()
    finally:
        for warning in caught:
            warnings.showwarning(
                warning.message, warning.category, warning.filename, warning.lineno
            )


def _start(name: str, figure: Drawn, looks: Looks, workers: Workers | None) -> _Started:
    caption = captions.caption(figure.heading, figure.notes)
    numbers = pd.concat(figure.data or [pd.DataFrame()], ignore_index=True)
    contents = {"csv": _numbers_file(numbers, caption)}

    # Text that is only measured may never be drawn, so its missing glyphs do not count.
    with fonts.missing_glyphs():
        is_narrow = looks.one_column and narrow(figure, bare=looks.bare)
        if is_narrow:
            # A style that crops the figure would change its width.
            settings = {"savefig.dpi": COLUMN_DPI, "savefig.bbox": "standard"}
        else:
            settings = _finish_at_usual_width(figure, looks.bare)
    if rcParams["savefig.dpi"] != "figure":  # The user has chosen one.
        settings["savefig.dpi"] = rcParams["savefig.dpi"]
    if looks.bare:
        contents["txt"] = f"{caption}\n".encode()
        environment = latex.figure(name, caption, one_column=is_narrow)
        contents["tex"] = environment.encode()
    encoded = Saved(figure.heading, figure.notes, list(numbers), contents, looks.bare)
    return _Started(name, encoded, caption, is_narrow, pictures.start(figure, settings, workers))


def _finished(started: _Started) -> _Outcome:
    made = started.wait()
    started.saved.files.update(made.files)
    return _Outcome(started.saved, started.caption, started.is_narrow, made.undrawn)
