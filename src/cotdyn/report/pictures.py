"""A finished figure as a PDF and a PNG. They have the same bytes whichever process makes them."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from cotdyn.plumbing.workers import Workers
from cotdyn.report import fonts
from cotdyn.report.looks import IRRELEVANT

FORMATS: dict[str, dict[str, Any]] = {
    # A PDF would otherwise hold the time at which it was made.
    "pdf": {"metadata": {"CreationDate": None}},
    # The usual level, 6, takes nearly twice as long, for files that are 2% smaller.
    "png": {"pil_kwargs": {"compress_level": 3}},
}


class Pictures(NamedTuple):
    files: dict[str, bytes]  # By their suffix.
    undrawn: list[str]  # The characters that no font has.


def make(figure: Figure, settings: dict[Any, Any]) -> Pictures:
    """Save a figure under these settings of matplotlib's."""
    files = {}
    with fonts.missing_glyphs() as undrawn, fonts.embedded_without_layout(), rc_context(settings):
        for suffix, keywords in FORMATS.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, **keywords)
            files[suffix] = buffer.getvalue()
    return Pictures(files, undrawn)


def start(
    figure: Figure, settings: dict[Any, Any], workers: Workers | None
) -> Callable[[], Pictures]:
    """Hand the figure to a worker, if there is one. Return a function that gives its pictures."""
    make_here = partial(make, figure, settings)
    if workers is None or not workers.count:
        return make_here
    # A worker knows neither the style, nor what a notebook has set, nor the fonts that it added.
    current = {name: rcParams[name] for name in rcParams if name not in IRRELEVANT}
    job = (figure, current | settings, fontManager.ttflist)
    return workers.start(job, otherwise=make_here)


def in_worker(figure: Figure, settings: dict[Any, Any], known_fonts: list[Any]) -> Pictures:
    """Do a job that `start` has handed over."""
    fontManager.ttflist = known_fonts
    return make(figure, settings)
