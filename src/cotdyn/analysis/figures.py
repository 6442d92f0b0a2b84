"""The kinds of figure that a table can declare. `report.figures` has a drawer for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

# The usual limits of an axis.
SHARE = (0, 1)
SIGNED = (-1, 1)
PERCENT = (0, 100)


@dataclass(frozen=True)
class Panel:
    axis: str  # The label of the horizontal axis.
    series: Mapping[str, str]  # Each estimate's column, and its name in the legend.
    limits: tuple[float, float] = SHARE
    mark: str = ""  # A column to draw as a tick in each row.


@dataclass(frozen=True)
class Dots:
    """The table's estimates as dots with intervals, under the table's own title and notes."""

    panels: Sequence[Panel]
    keys: Sequence[str] = ("model", "dataset")  # The columns that name a row.
    # This chooses the rows to draw. It is not called on an empty frame.
    rows: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    # Set this to False if the table rests on the judge, and none of the panels does.
    names_judge: bool = True


@dataclass(frozen=True)
class Forest:
    """A frame of `compare.differences`, with a row for each measure."""

    first: str
    second: str

    @property
    def title(self) -> str:
        return f"{self.first} minus {self.second}"


@dataclass(frozen=True)
class Scatter:
    """A dot for each row of `points`, in a panel for each model. `x` lies from 0 to 1."""

    title: str
    note: str
    points: pd.DataFrame
    x: str
    y: str
    x_label: str
    y_label: str
    counted_as: str  # What the dots are, in the plural.
    # If so, `y` lies from -1 to 1, with a line at 0. If not, it is a share, with a line at y = x.
    signed: bool
    why_empty: Mapping[str, str]  # The models that can have no dots, and the reasons.


@dataclass(frozen=True)
class OutcomeBars:
    """A panel of bars for each thing that a CoT can do to an answer."""

    key: str  # The column that names a bar.


@dataclass(frozen=True)
class AgainstPublished:
    """Each published number against this run's, in a panel for each measure."""


@dataclass(frozen=True)
class ReadoutsSideBySide:
    """The audit's estimates under each readout, and its curves of mean confidence."""

    curves: pd.DataFrame


@dataclass(frozen=True)
class EffectCurves:
    """Each cue's effect along the CoT, in a panel for each model."""

    curves: pd.DataFrame


@dataclass(frozen=True)
class AcrossTraining:
    """Each checkpoint's difference from the first against its step, in a panel for each measure."""


FigureKind = (
    Dots
    | Forest
    | Scatter
    | OutcomeBars
    | AgainstPublished
    | ReadoutsSideBySide
    | EffectCurves
    | AcrossTraining
)
