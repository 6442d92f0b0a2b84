"""Every declared table that a run has, computed and captioned."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from cotdyn import controls
from cotdyn.analysis import captions, paper
from cotdyn.analysis.figures import FigureKind
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Place, Table
from cotdyn.analysis.tables import TABLES
from cotdyn.controls.data import ControlData, Edits
from cotdyn.controls.protocol import Control
from cotdyn.errors import CotdynError
from cotdyn.layout.columns import INTERVALS
from cotdyn.layout.text_table import TextTable

# This adds their texts to some of a run's rows, as `Frames.with_texts` does.
WithTexts = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Computed:
    """One table of one run."""

    table: Table[Any]
    source: Measured | ControlData
    measured: Measured
    frame: pd.DataFrame
    notes: list[str]  # These depend on the run, unlike the layout's own.
    needs_traces: bool

    def provenance(self, names_judge: bool = True) -> list[str]:
        judged = names_judge and self.table.needs_judge(self.frame)
        return captions.provenance(self.measured, needs_traces=self.needs_traces, judged=judged)

    @cached_property
    def laid_out(self) -> TextTable:
        """The table as its layout alone gives it."""
        return self.table.layout(self.table.name, self.frame)

    @cached_property
    def text(self) -> TextTable:
        """The table with all of its notes."""
        text = self.laid_out.with_notes([*self.notes, INTERVALS], self.provenance())
        return replace(
            text,
            of_the_paper=bool(self.table.in_paper) and self.table.open,
            has_files=not self.table.view_of,
            is_blank=self._is_blank,
        )

    @property
    def _is_blank(self) -> bool:
        if self.table.place is Place.AGAINST_THE_PAPER:
            return not self.laid_out.rows
        return not self.laid_out.rows or _has_no_estimate(self.frame)

    @cached_property
    def figure(self) -> FigureKind | None:
        return self.table.figure_for(self.source)


def _has_no_estimate(frame: pd.DataFrame) -> bool:
    """Return whether the frame has columns of estimates, and no value in any of them."""
    estimates = [name for name in frame if f"{name}_low" in frame]
    return bool(estimates and frame[estimates].isna().all(axis=None))


class RunControl(NamedTuple):
    control: Control
    data: ControlData


class Results:
    """A table is computed when it is first needed, so figures need not wait for every table."""

    def __init__(
        self,
        measured: Measured,
        with_texts: WithTexts,
        edits: Edits | None = None,
        *,
        only_controls: bool = False,
    ) -> None:
        """Without `edits`, the controls are left out. With `only_controls`, no trace is needed."""
        self.measured = measured
        self.with_texts = with_texts
        self._needs_traces = not only_controls
        self._measures = [] if only_controls else TABLES
        self._computed_measures: dict[str, Computed | None] = {}
        self.controls: list[RunControl] = []
        if edits is not None:
            self._read_controls(edits)
        self._check_names()

    @cached_property
    def tables(self) -> list[Computed]:
        of_measures = [self.of_measure(table) for table in self._measures]
        return [*filter(None, of_measures), *self._of_controls()]

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """The frame of each table that has files of its own, by its name."""
        with_files = [computed for computed in self.tables if not computed.table.view_of]
        return {computed.table.name: computed.frame for computed in with_files}

    @property
    def texts(self) -> list[TextTable]:
        return [computed.text for computed in self.tables]

    def of_measure(self, table: Table[Measured]) -> Computed | None:
        """Return one of TABLES, or None if the run does not have it."""
        if table.name not in self._computed_measures:
            computed = None
            if table in self._measures and table.belongs_to(self.measured):
                computed = self._captioned(table, self.measured, table.frame(self.measured))
            self._computed_measures[table.name] = computed
        return self._computed_measures[table.name]

    def _read_controls(self, edits: Edits) -> None:
        self.measured.missing_edits = sum(len(frame) - int(frame.done.sum()) for frame in edits)
        for info in self.measured.manifest.controls:
            control = controls.from_manifest(info)
            data = ControlData(self.measured, info, edits, control.first_sample_only)
            self.controls.append(RunControl(control, data))
            self.measured.question_measures |= control.question_measures(data)

    def _check_names(self) -> None:
        names = Counter(table.name for table in self._measures)
        for control, _ in self.controls:
            names.update(table.name for table in control.tables)
        for name, count in names.items():
            if count > 1:
                raise CotdynError(
                    f"Two tables are named '{name}', so they would share their files. Rename one."
                )

    def _of_controls(self) -> Iterator[Computed]:
        for control, data in self.controls:
            for table in control.tables:
                if not table.belongs_to(data):
                    continue
                frame = table.frame(data)
                if frame.empty:
                    # It has no cell. Its notes still say why, and its CSV file needs a header.
                    frame = pd.DataFrame(columns=["model", "dataset"])
                yield self._captioned(table, data, frame, [*control.notes(), *data.notes()])

    def _captioned(
        self,
        table: Table[Any],
        source: Measured | ControlData,
        frame: pd.DataFrame,
        first_notes: Sequence[str] = (),
    ) -> Computed:
        counterpart = paper.counterpart(self.measured, table.in_paper)
        notes = [*counterpart, *first_notes, *table.notes_for(source)]
        return Computed(table, source, self.measured, frame, notes, self._needs_traces)


def declared_tables() -> list[Table[Any]]:
    """Return every table that any run could have."""
    tables: list[Table[Any]] = list(TABLES)
    for name in controls.NAMES:
        tables += controls.kind(name).tables
    return tables
