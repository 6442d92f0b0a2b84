"""Figures as files, whose bytes repeat: a PDF, a PNG, and the plotted numbers as CSV."""

import gc
import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from matplotlib import rcParams
from matplotlib.font_manager import FontProperties

from cotdyn.report.canvas import Drawn
from cotdyn.report.looks import Looks
from cotdyn.report.style import FONT, GREY, SIZES, size, styled
from cotdyn.report.tables import csv_file

# A PDF would otherwise hold the time at which it was made.
METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "png": {}}
WIDE_INCHES = 10


class Saved(NamedTuple):
    heading: str
    notes: list[str]
    columns: list[str]  # The columns of its numbers.
    files: dict[str, bytes]  # By their suffix.
    bare: bool


def saved(drawn: Iterator[tuple[str, Drawn]], looks: Looks) -> dict[str, Saved]:
    """`drawn` must draw each figure only as it is asked for, so that it takes the style."""
    # Embedding a PDF's fonts sets off full collections. Each would walk all that torch imported.
    gc.freeze()
    try:
        with styled(looks.style):
            return {name: _encoded(figure, looks.bare) for name, figure in drawn}
    finally:
        gc.unfreeze()


def files(figures: dict[str, Saved]) -> list[tuple[str, bytes]]:
    return [
        (f"{name}.{suffix}", content)
        for name, figure in figures.items()
        for suffix, content in figure.files.items()
    ]


def _strip(figure: Drawn) -> None:
    """Remove the title and the caption, but keep the label of each caveat in a corner."""
    for text in figure.framing:
        text.remove()
    if figure.caveats:
        inches_to_fractions = figure.dpi_scale_trans + figure.transFigure.inverted()
        box = figure.get_tightbbox().transformed(inches_to_fractions)
        labels = "; ".join(dict.fromkeys(figure.caveats))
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


def _encoded(figure: Drawn, bare: bool) -> Saved:
    caption = " ".join([f"{figure.heading}.", *figure.notes])
    numbers = pd.concat(figure.data or [pd.DataFrame()], ignore_index=True)
    contents = {"csv": _numbers_file(numbers, caption)}

    options: dict[str, Any] = {}
    if rcParams["savefig.dpi"] == "figure":  # The user has not chosen one.
        options["dpi"] = 200 if figure.get_figwidth() < WIDE_INCHES else 130
    figure.set_size_inches(*(figure.get_size_inches() * _font_scale()))
    with warnings.catch_warnings():
        # A model may write in any script. The empty box in the figure is warning enough.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if bare:
            _strip(figure)
            contents["txt"] = f"{caption}\n".encode()
            options["bbox_inches"] = "tight"
        for suffix, metadata in METADATA.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, metadata=metadata, **options)
            contents[suffix] = buffer.getvalue()
    return Saved(figure.heading, figure.notes, list(numbers), contents, bare)
