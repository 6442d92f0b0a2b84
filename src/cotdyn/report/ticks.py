"""The ticks of an axis in a narrow figure, and the room that their labels need, in inches."""

from typing import Any, NamedTuple, Self

from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from cotdyn.report.lettering import POINTS_PER_INCH, Lettering

MOST_INTERVALS = 4


class Ticks(NamedTuple):
    values: list[float]
    labels: list[str]
    lettering: Lettering
    offset: float  # The labels lie this far from the axis.
    shown: bool  # Whether the axis has its labels at the usual width.

    @classmethod
    def of(cls, axis: Axis) -> Self:
        """Keep ticks that were chosen, and thin out those that matplotlib would choose."""
        low, high = sorted(axis.get_view_interval())
        if isinstance(axis.get_major_locator(), MaxNLocator):
            sparse = MaxNLocator(MOST_INTERVALS, steps=[1, 2, 5, 10], min_n_ticks=3)
            values = [value for value in sparse.tick_values(low, high) if low <= value <= high]
        else:
            values = list(axis.get_majorticklocs())
        labels = axis.get_major_formatter().format_ticks(values)
        tick: Any = axis.majorTicks[0]  # matplotlib's stubs say that `get_pad` returns nothing.
        offset = (tick.get_pad() + tick.get_tick_padding()) / POINTS_PER_INCH
        return cls(values, labels, Lettering.like(tick.label1), offset, tick.label1.get_visible())

    @property
    def width(self) -> float:
        return self.lettering.width("\n".join(self.labels))

    @property
    def height(self) -> float:
        return max(map(self.lettering.height, self.labels), default=0)

    def wrapped(self, width: float) -> Self:
        return self._replace(labels=[self.lettering.wrapped(text, width) for text in self.labels])

    def apply(self, axis: Axis) -> None:
        axis.set_ticks(self.values, self.labels, **self.lettering.settings)
