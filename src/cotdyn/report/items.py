"""The tables and figures as the page shows them, and the notes that it gives once for them all."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cotdyn.analysis import captions, paper
from cotdyn.analysis.cautions import cautions
from cotdyn.analysis.findings import UNCORRECTED
from cotdyn.layout.columns import INTERVALS
from cotdyn.layout.text_table import TextTable
from cotdyn.plumbing import escape_controls
from cotdyn.report.figures import Figure
from cotdyn.report.results import Computed, Results
from cotdyn.report.saving import Saved
from cotdyn.report.tables import csv_of
from cotdyn.report.terms import Term, terms_in


class RunNotes:
    """What holds for the whole run. The page says it once, and leaves it out of every item."""

    def __init__(self, results: Results) -> None:
        measured = results.measured
        doubts = cautions(measured)
        # A caveat stands above the findings, and any other caution below them.
        self.caveats = [line for line in doubts if isinstance(line, captions.Caveat)]
        self.cautions = [line for line in doubts if line not in self.caveats]
        self.judge = captions.of_judge(measured)
        self.scope = paper.scope(measured)
        standing = paper.standing(measured)
        self.differences = standing.removeprefix(self.scope).strip()

        datasets = ", ".join(data.id for data in measured.manifest.datasets)
        lines = [f"Datasets: {datasets}.", *captions.of_pooling(measured), INTERVALS, UNCORRECTED]
        for text in results.texts:
            lines += text.provenance
        flagged = [*doubts, *self.judge]
        self.general = [line for line in dict.fromkeys(lines) if line not in flagged]
        # A figure's notes have their control characters spelled out.
        self._said = set(map(escape_controls, [*flagged, *self.general, standing]))

    def others(self, notes: Sequence[str]) -> list[str]:
        """Return the notes that are not among these."""
        return [note for note in notes if escape_controls(note) not in self._said]

    def names_judge(self, notes: Sequence[str]) -> bool:
        return any(line in notes for line in self.judge)


@dataclass
class Item:
    """A table or a figure."""

    anchor: str
    title: str
    in_paper: str  # This is empty unless the run has cells of the paper's.
    open: bool
    notes: list[str]
    rests_on_judge: bool
    terms: list[Term]
    file: str  # Its downloads have this name, before their suffix.
    csv: str  # This is in base 64, and so are `png` and `pdf`.

    # Only a table has these. `caveats` holds the label of each caveat.
    table: TextTable | None = None
    parts_in_paper: Mapping[str, str] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)

    # Only a figure has these.
    png: str = ""
    pdf: str = ""


def in_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def table_item(computed: Computed, run_notes: RunNotes, overlaps: bool) -> Item:
    """`overlaps` says whether the run has cells of the paper's."""
    table = computed.table
    text = computed.text
    notes = run_notes.others(text.notes)
    cells = [cell for row in text.rows for cell in row.cells]
    return Item(
        anchor=f"table-{table.name.replace('_', '-')}",
        title=text.title,
        in_paper=table.in_paper if overlaps else "",
        open=table.open,
        notes=notes,
        rests_on_judge=run_notes.names_judge(text.notes),
        terms=terms_in([text.title, *text.header, *notes, *cells]),
        file=table.view_of or table.name,
        csv=in_base64(csv_of(computed.frame, text)),
        table=text,
        parts_in_paper=table.parts_in_paper if overlaps else {},
        caveats=captions.caveat_labels(text.notes),
    )


def figure_item(figure: Figure, saved: Saved, run_notes: RunNotes, overlaps: bool) -> Item:
    """`overlaps` says whether the run has cells of the paper's."""
    notes = run_notes.others(saved.notes)
    columns = [column.replace("_", " ") for column in saved.columns]
    return Item(
        anchor=f"figure-{figure.name.replace('_', '-')}",
        title=saved.heading,
        in_paper=figure.in_paper if overlaps else "",
        open=figure.open,
        notes=notes if saved.bare else [],  # Otherwise the picture has them.
        rests_on_judge=run_notes.names_judge(saved.notes),
        terms=terms_in([saved.heading, *notes, *columns]),
        file=figure.name,
        csv=in_base64(saved.files["csv"]),
        png=in_base64(saved.files["png"]),
        pdf=in_base64(saved.files["pdf"]),
    )
