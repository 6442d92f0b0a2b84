"""The rows of a dot panel in one column: their names, headings and heights, in inches."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cotdyn.report.column import INNER_WIDTH
from cotdyn.report.lettering import Lettering

MOST_NAME_WIDTH = 1.75
PAD = 0.025
SERIES_HEIGHT = 0.07
BREAK_COST = 0.08


class Rows(NamedTuple):
    """Where the rows lie on the vertical axis, which runs downwards."""

    middles: np.ndarray
    heights: np.ndarray
    limits: tuple[float, float]

    @classmethod
    def even(cls, count: int) -> Self:
        return cls(np.arange(count), np.ones(count), (max(1, count) - 0.5, -0.5))


class NamedRows(NamedTuple):
    rows: Rows
    names: list[str]
    headings: list[tuple[float, str]]  # Each has the place of its top.

    @property
    def height(self) -> float:
        return self.rows.limits[0]

    @property
    def cost(self) -> float:
        """A little more height is worth it if it keeps names on one line."""
        return self.height + BREAK_COST * sum(name.count("\n") for name in self.names)


def named_rows(
    words: Sequence[list[str]], series: int, name: Lettering, heading: Lettering
) -> NamedRows:
    """Name each row by its words. Leading words become headings if that is tidier."""
    depths = range(max(map(len, words), default=1))
    # The choice ignores the series, so that all the panels of a figure have the same headings.
    best = min(depths, key=lambda depth: _with_headings(words, depth, 1, name, heading).cost)
    return _with_headings(words, best, series, name, heading)


def _with_headings(
    words: Sequence[list[str]], depth: int, series: int, name: Lettering, heading: Lettering
) -> NamedRows:
    names = []
    headings = []
    middles = []
    heights = []
    section: list[str] = []
    y = 0.0
    for row in words:
        if row[:depth] != section:
            section = row[:depth]
            lines = heading.wrapped(", ".join(section), INNER_WIDTH)
            headings.append((y + PAD, lines))
            y += heading.height(lines) + PAD
        names.append(name.wrapped(", ".join(row[depth:]), MOST_NAME_WIDTH))
        height = PAD + max(name.height(names[-1]), SERIES_HEIGHT * series)
        middles.append(y + height / 2)
        heights.append(height)
        y += height
    rows = Rows(np.array(middles), np.array(heights), (y or 2 * name.height("Empty"), 0))
    return NamedRows(rows, names, headings)
