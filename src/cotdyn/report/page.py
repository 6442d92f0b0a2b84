"""The report: one offline HTML page of findings, tables, figures and a trace explorer."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment
from markupsafe import Markup

from cotdyn.analysis import Results
from cotdyn.analysis.published import comparable
from cotdyn.plumbing import inert
from cotdyn.report import BESIDE_THE_PAGE, captions, explorer, terms
from cotdyn.report.columns import INTERVALS
from cotdyn.report.figures import WithTexts
from cotdyn.report.findings import findings
from cotdyn.report.saving import Saved
from cotdyn.report.style import colours
from cotdyn.report.tables import csv_of
from cotdyn.report.text_table import TextTable

WEB = Path(__file__).parent / "web"
INSIDE_BYTES = (
    8 << 20
)  # of traces. More go to files beside the page, which it loads as they are needed
AGAINST_THE_PAPER = ("furthest", "claims", "published_summary", "published")
DATA_OF = {"furthest": "published", "published_summary": "published"}
OPEN = {
    *AGAINST_THE_PAPER[:3],
    "summary",
    "health",
    "accuracy",
    "answer_change",
    "entropy",
    "faithfulness",
}
OPEN |= {"readout_shift", "noise", "screen_causes"}


class Item(NamedTuple):
    """A table or a figure, as the page shows it."""

    anchor: str
    in_paper: str
    title: str
    open: bool
    file: str
    csv: str
    terms: dict[str, str]
    notes: list[str]
    table: TextTable | None = None
    png: str = ""


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _table(table: TextTable, frames: Mapping[str, pd.DataFrame]) -> Item:
    name, data = table.name, DATA_OF.get(table.name, table.name)
    words = " ".join(
        [
            table.title,
            *table.header,
            *table.notes,
            *{cell for row in table.rows for cell in row.cells},
        ]
    )
    head = (
        f"table-{name.replace('_', '-')}",
        terms.IN_THE_PAPER["table"].get(name, ""),
        table.title,
        name in OPEN,
    )
    return Item(
        *head,
        f"{data}.csv",
        _base64(csv_of(frames[data], table)),
        terms.explained(words),
        table.notes,
        table,
    )


def _figure(name: str, figure: Saved) -> Item:
    head = (
        f"figure-{name.replace('_', '-')}",
        terms.IN_THE_PAPER["figure"].get(name, ""),
        figure.heading,
    )
    explained = terms.explained(
        " ".join([figure.heading, *figure.notes, *figure.columns]).replace("_", " ")
    )
    notes = figure.notes if "txt" in figure.files else []  # the picture has them, unless it is bare
    data, png = (_base64(figure.files[suffix]) for suffix in ("csv", "png"))
    return Item(
        *head, not name.endswith("_all"), f"{name}-figure.csv", data, explained, notes, png=png
    )


def files(
    results: Results,
    tables: list[TextTable],
    figures: Mapping[str, Saved],
    with_texts: WithTexts,
    quotations: pd.Series,
) -> Iterator[tuple[str, bytes]]:
    """The page comes last, so that it never names a file that is not there."""
    counts, inside, beside = [], list[str](), list[str]()
    for count, chunk in explorer.chunks(results.measured, results.controls, with_texts, quotations):
        counts.append(count)
        inside.append(chunk)
        while inside and (beside or sum(map(len, inside)) > INSIDE_BYTES):
            script = f"document.currentScript.traces = {inside.pop(0)};".encode()
            beside.append(f"{BESIDE_THE_PAGE}/{hashlib.sha256(script).hexdigest()[:24]}.js")
            yield beside[-1], script
    yield (
        "report.html",
        inert(
            _render(results, tables, figures, {"counts": counts, "files": beside}, inside)
        ).encode(),
    )


def _render(
    results: Results,
    tables: list[TextTable],
    figures: Mapping[str, Saved],
    chunks: dict[str, Any],
    inside: list[str],
) -> str:
    measured, manifest = results.measured, results.measured.manifest
    named = {table.name: table for table in tables if table.name != "verdict"}
    against = [table for table in map(named.pop, AGAINST_THE_PAPER) if table.rows]
    items = {name: _table(table, results.frames) for name, table in named.items()}
    by_group, found = colours(measured), list(findings(results))
    judge = captions.of_judge(measured) if measured.rows.switched.any() else []
    data = (
        explorer.index(measured)
        | chunks
        | {"sampled": manifest.samples > 1, "withheld": manifest.private}
    )
    data["colours"] = {model.id: by_group[model.group] for model in manifest.models}
    script = "".join(
        (WEB / name).read_text("utf-8") for name in ("page.js", "trace.js", "explorer.js")
    )
    template = Environment(autoescape=True, trim_blocks=True).from_string(
        (WEB / "page.html").read_text("utf-8")
    )
    return template.render(
        manifest=manifest,
        provenance=captions.provenance(measured),
        findings=found,
        of_findings=[
            f"Datasets: {', '.join(data.id for data in manifest.datasets)}.",
            *captions.of_pooling(manifest),
            INTERVALS,
        ],
        judge=judge,
        terms=terms,
        explained=terms.explained(" ".join([*(one.text for one in found), *judge])),
        against=[_table(table, results.frames) for table in against]
        if comparable(measured.first)
        else [],
        standing=captions.scope(measured),
        tables=[items.pop("summary"), items.pop("health"), *items.values()],
        figures=[_figure(*pair) for pair in figures.items()],
        total=len(measured.rows),
        beside=BESIDE_THE_PAGE if chunks["files"] else "",
        data=Markup(explorer.as_script(data)),
        chunks=list(map(Markup, inside)),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        style=Markup((WEB / "page.css").read_text("utf-8")),
    )
