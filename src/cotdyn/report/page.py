"""The report: one offline HTML page of findings, tables, figures and a trace explorer."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment
from markupsafe import Markup

from cotdyn.analysis import Measured, captions, paper
from cotdyn.analysis.findings import findings
from cotdyn.analysis.table import Place
from cotdyn.layout.columns import INTERVALS
from cotdyn.layout.text_table import TextTable
from cotdyn.plumbing import escape_controls
from cotdyn.report import BESIDE_THE_PAGE, explorer, figures, terms
from cotdyn.report.results import Computed, Results
from cotdyn.report.saving import Saved
from cotdyn.report.style import group_colours
from cotdyn.report.tables import csv_of

WEB = Path(__file__).parent / "web"
SCRIPTS = ("page.js", "trace.js", "explorer.js")
# If the traces take more than this, all of them go to files that the page loads as it needs them.
INSIDE_BYTES = 8 << 20


@dataclass
class Item:
    """A table or a figure, as the page shows it."""

    anchor: str
    in_paper: str
    title: str
    open: bool
    file: str  # The name under which its numbers are downloaded.
    csv: str  # In base 64, like `png`.
    terms: dict[str, str]
    notes: list[str]
    table: TextTable | None = None
    parts_in_paper: Mapping[str, str] = field(default_factory=dict)
    png: str = ""


@dataclass
class _Chunks:
    """Where the explorer's traces are: as JSON inside the page, or in files beside it."""

    counts: list[int] = field(default_factory=list)
    inside: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def files(
    results: Results, saved: Mapping[str, Saved], quotations: pd.Series
) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. The page comes last, so all that it names is there."""
    chunks = _Chunks()
    for chunk in explorer.chunks(results, quotations):
        chunks.counts.append(chunk.traces)
        chunks.inside.append(chunk.json)
        if chunks.files or sum(map(len, chunks.inside)) > INSIDE_BYTES:
            for traces in chunks.inside:
                script = f"document.currentScript.traces = {traces};".encode()
                name = f"{BESIDE_THE_PAGE}/{hashlib.sha256(script).hexdigest()[:24]}.js"
                chunks.files.append(name)
                yield name, script
            chunks.inside.clear()
    yield "report.html", escape_controls(_render(results, saved, chunks)).encode()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _web_file(name: str) -> str:
    return (WEB / name).read_text("utf-8")


def _table_item(computed: Computed) -> Item:
    table = computed.table
    text = computed.text
    cells = [cell for row in text.rows for cell in row.cells]
    return Item(
        anchor=f"table-{table.name.replace('_', '-')}",
        in_paper=table.in_paper,
        title=text.title,
        open=table.open,
        file=f"{table.view_of or table.name}.csv",
        csv=_base64(csv_of(computed.frame, text)),
        terms=terms.explained(" ".join([text.title, *text.header, *text.notes, *cells])),
        notes=text.notes,
        table=text,
        parts_in_paper=table.parts_in_paper,
    )


def _figure_item(figure: figures.Figure, saved: Saved) -> Item:
    words = " ".join([saved.heading, *saved.notes, *saved.columns]).replace("_", " ")
    return Item(
        anchor=f"figure-{figure.name.replace('_', '-')}",
        in_paper=figure.in_paper,
        title=saved.heading,
        open=figure.open,
        file=f"{figure.name}-figure.csv",
        csv=_base64(saved.files["csv"]),
        terms=terms.explained(words),
        notes=saved.notes if saved.bare else [],  # Otherwise the picture has them.
        png=_base64(saved.files["png"]),
    )


def _tables_in(place: Place, results: Results) -> list[Computed]:
    return [computed for computed in results.tables if computed.table.place is place]


def _against_the_paper(results: Results) -> list[Item]:
    if not paper.overlaps(results.measured):
        return []
    tables = _tables_in(Place.AGAINST_THE_PAPER, results)
    return [_table_item(computed) for computed in tables if computed.text.rows]


def _explorer_data(measured: Measured, chunks: _Chunks) -> dict[str, Any]:
    manifest = measured.manifest
    colours = group_colours(measured.groups)
    return {
        **explorer.index(measured),
        "counts": chunks.counts,
        "files": chunks.files,
        "sampled": manifest.samples > 1,
        "withheld": manifest.private,
        "colours": {model.id: colours[model.group] for model in manifest.models},
    }


def _render(results: Results, saved: Mapping[str, Saved], chunks: _Chunks) -> str:
    measured = results.measured
    manifest = measured.manifest
    paragraphs = findings(measured)
    judge_notes = captions.of_judge(measured) if measured.rows.switched.any() else []
    datasets = ", ".join(data.id for data in manifest.datasets)
    tables = [*_tables_in(Place.FIRST, results), *_tables_in(Place.AMONG_THE_TABLES, results)]
    declared = {figure.name: figure for figure in figures.of_run(results)}
    script = "".join(map(_web_file, SCRIPTS))

    template = Environment(autoescape=True, trim_blocks=True).from_string(_web_file("page.html"))
    return template.render(
        manifest=manifest,
        identity=captions.identity(manifest),
        remarks=captions.remarks(measured),
        findings=paragraphs,
        of_findings=[f"Datasets: {datasets}.", *captions.of_pooling(measured), INTERVALS],
        judge=judge_notes,
        terms=terms,
        explained=terms.explained(" ".join([finding.text for finding in paragraphs] + judge_notes)),
        against=_against_the_paper(results),
        standing=paper.scope(measured),
        tables=[_table_item(computed) for computed in tables],
        figures=[_figure_item(declared[name], figure) for name, figure in saved.items()],
        total=len(measured.rows),
        beside=BESIDE_THE_PAGE if chunks.files else "",
        data=Markup(explorer.as_script(_explorer_data(measured, chunks))),
        chunks=[Markup(traces) for traces in chunks.inside],
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        style=Markup(_web_file("page.css")),
    )
