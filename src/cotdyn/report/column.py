"""A figure that is one column wide, as a stack of blocks. All lengths are in inches.

Each block is measured before any is placed, so that a figure too tall for a page is left as it is.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotdyn.report.lettering import Lettering

WIDTH = 3.3
PAGE_HEIGHT = 9
MARGIN = 0.03
INNER_WIDTH = WIDTH - 2 * MARGIN
RIGHT = WIDTH - MARGIN
GAP = 0.06


class Block(NamedTuple):
    height: float
    # This puts the block on the figure, given the height of its top above the figure's bottom.
    place: Callable[[Figure, float], object]


def space(height: float = GAP) -> Block:
    return Block(height, lambda figure, top: None)


def cleared() -> Block:
    """Return a block that removes the usual panels, for a figure that draws narrow ones anew."""

    def place(figure: Figure, top: float) -> None:
        for axes in figure.axes:
            axes.remove()

    return Block(0, place)


def paragraph(text: str, lettering: Lettering, about: float | None = None, **looks: Any) -> Block:
    """Return text that is wrapped to the column. It is centred as near to `about` as it can be."""
    lines = lettering.wrapped(text, INNER_WIDTH)
    x = MARGIN if about is None else min(about, RIGHT - lettering.width(lines) / 2)
    alignment = "left" if about is None else "center"

    def place(figure: Figure, top: float) -> None:
        write(figure, (x, top), lines, lettering, ha=alignment, va="top", **looks)

    return Block(lettering.height(lines), place)


def write(
    figure: Figure, at: tuple[float, float], text: str, lettering: Lettering, **looks: Any
) -> None:
    x, y = at
    figure.text(x / WIDTH, y / figure.get_figheight(), text, **lettering.settings, **looks)


def put(axes: Axes, *, left: float, top: float, width: float, height: float) -> None:
    total = axes.figure.bbox.height / axes.figure.dpi
    axes.set_position((left / WIDTH, (top - height) / total, width / WIDTH, height / total))


def height_of(blocks: Sequence[Block]) -> float:
    return sum(block.height for block in blocks)


def stack(figure: Figure, blocks: Sequence[Block]) -> None:
    """Resize the figure, and place the blocks from its top downwards."""
    top = height_of(blocks) + MARGIN
    figure.set_size_inches(WIDTH, top + MARGIN)
    for block in blocks:
        block.place(figure, top)
        top -= block.height
