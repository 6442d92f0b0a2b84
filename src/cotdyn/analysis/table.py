"""The declaration of a table, which holds all that is particular to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

import pandas as pd

from cotdyn.analysis.figures import FigureKind
from cotdyn.layout.text_table import TextTable


class HasFrames(Protocol):
    """What a table is computed from: a run's `Measured`, or a control's `ControlData`."""

    frames: dict[str, pd.DataFrame]  # The frames that were computed so far, by their table's name.


Source = TypeVar("Source", bound=HasFrames)


class Place(Enum):
    """Where a table stands on the report's page."""

    FIRST = auto()
    AMONG_THE_TABLES = auto()
    AGAINST_THE_PAPER = auto()  # This section is shown only if the run has cells of the paper's.


@dataclass(frozen=True)
class Table(Generic[Source]):
    # This names its files, and those of its figure.
    name: str
    # This returns the frame that becomes the CSV file.
    compute: Callable[[Source], pd.DataFrame]
    # A `Layout`, or another function from the name and the frame to the table's text.
    layout: Callable[[str, pd.DataFrame], TextTable]
    # This returns the notes that depend on the run. They follow the layout's own note.
    notes: Callable[[Source], list[str]] | None = None
    # A figure, or a function that returns the one for this run, or None for no figure.
    figure: FigureKind | Callable[[Source], FigureKind | None] | None = None

    # This tells whether a run has the table. Without it, every run does.
    applies: Callable[[Source], bool] | None = None
    omit_if_empty: bool = False
    # If so, the notes name the judge. A function decides that from the frame.
    rests_on_judge: bool | Callable[[pd.DataFrame], bool] = False

    # Its name in the paper, such as "Table 4", and the names of any of its parts.
    in_paper: str = ""
    parts_in_paper: Mapping[str, str] = field(default_factory=dict)
    # Whether it starts unfolded on the page. `cotdyn tables` prints those that are also `in_paper`.
    open: bool = False
    place: Place = Place.AMONG_THE_TABLES
    # If it only shows another table's frame in another way, this names that table. It then has
    # no files of its own.
    view_of: str = ""

    def frame(self, source: Source) -> pd.DataFrame:
        """Return the frame, which is computed only once. Callers must not change it."""
        if self.name not in source.frames:
            source.frames[self.name] = self.compute(source)
        return source.frames[self.name]

    def belongs_to(self, source: Source) -> bool:
        if self.applies and not self.applies(source):
            return False
        return not (self.omit_if_empty and self.frame(source).empty)

    def notes_for(self, source: Source) -> list[str]:
        return self.notes(source) if self.notes else []

    def figure_for(self, source: Source) -> FigureKind | None:
        return self.figure(source) if callable(self.figure) else self.figure

    def needs_judge(self, frame: pd.DataFrame) -> bool:
        if callable(self.rests_on_judge):
            return self.rests_on_judge(frame)
        return self.rests_on_judge
