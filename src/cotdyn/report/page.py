"""The report: one offline HTML page of findings, tables, figures and a trace explorer."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from cotdyn.analysis import Measured, paper
from cotdyn.analysis.findings import findings
from cotdyn.analysis.table import Place
from cotdyn.layout.text_table import note_on_blanks
from cotdyn.plumbing import escape_controls
from cotdyn.report import BESIDE_THE_PAGE, explorer, figures, terms
from cotdyn.report.items import Item, RunNotes, figure_item, in_base64, table_item
from cotdyn.report.results import Results
from cotdyn.report.saving import Saved
from cotdyn.report.style import group_colours

WEB = Path(__file__).parent / "web"
# The page holds these as one script, in which a file uses only the files before it.
SCRIPTS = (
    "elements.js",
    "address.js",
    "tables.js",
    "figures.js",
    "data.js",
    "search.js",
    "chart.js",
    "steps.js",
    "trace.js",
    "filters.js",
    "list.js",
    "explorer.js",
    "navigation.js",
)
STYLES = ("page.css", "tables.css", "explorer.css", "trace.css")
# If the traces take more than this, all of them go to files that the page loads as it needs them.
INSIDE_BYTES = 8 << 20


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


def _joined(web_files: Iterable[str]) -> str:
    return "\n".join((WEB / name).read_text("utf-8") for name in web_files)


def _table_items(results: Results, place: Place, notes: RunNotes, overlaps: bool) -> list[Item]:
    """Return the tables of one place on the page, without those that have nothing to show."""
    return [
        table_item(computed, notes, overlaps)
        for computed in results.tables
        if computed.table.place is place and not computed.text.is_blank
    ]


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


def _content(results: Results, saved: Mapping[str, Saved]) -> dict[str, Any]:
    """Return what the template needs for the findings, the tables, the figures and the glossary."""
    measured = results.measured
    overlaps = paper.overlaps(measured)
    notes = RunNotes(results)
    paragraphs = findings(measured)

    against = _table_items(results, Place.AGAINST_THE_PAPER, notes, overlaps) if overlaps else []
    tables = _table_items(results, Place.FIRST, notes, overlaps)
    tables += _table_items(results, Place.AMONG_THE_TABLES, notes, overlaps)
    declared = {figure.name: figure for figure in figures.of_run(results)}
    pictures = [figure_item(declared[name], saved[name], notes, overlaps) for name in saved]
    items = [*against, *tables, *pictures]

    lines = [line for finding in paragraphs for line in finding.lines]
    terms_of_findings = terms.terms_in([*lines, *notes.judge])
    terms_of_explorer = terms.terms_in(explorer.vocabulary(measured))
    linked_terms = {*terms_of_findings, *terms_of_explorer}
    for item in items:
        linked_terms.update(item.terms)
    return {
        "overlaps": overlaps,
        "notes": notes,
        "findings": paragraphs,
        "against": against,
        "tables": tables,
        "blanks": note_on_blanks(results.texts),
        "figures": pictures,
        "anchors": {item.table.name: item.anchor for item in items if item.table},
        "terms_of_findings": terms_of_findings,
        "terms_of_explorer": terms_of_explorer,
        "glossary": sorted(linked_terms),
    }


def _render(results: Results, saved: Mapping[str, Saved], chunks: _Chunks) -> str:
    measured = results.measured
    script = _joined(SCRIPTS)
    templates = Environment(
        loader=FileSystemLoader(WEB), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template("page.html").render(
        **_content(results, saved),
        manifest=measured.manifest,
        citation=terms.CITATION,
        paper_address=terms.PAPER,
        total=len(measured.rows),
        beside=BESIDE_THE_PAGE if chunks.files else "",
        data=Markup(explorer.as_script(_explorer_data(measured, chunks))),
        chunks=[Markup(traces) for traces in chunks.inside],
        script=Markup(script),
        script_hash=in_base64(hashlib.sha256(script.encode()).digest()),
        style=Markup(_joined(STYLES)),
    )
