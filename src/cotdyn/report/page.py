"""The report: one offline HTML page of verdicts, health checks, tables, figures and a trace explorer."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment
from markupsafe import Markup

from cotdyn.analysis import Measured, examples, softmax, verdict_name
from cotdyn.plumbing import read_text
from cotdyn.report import captions
from cotdyn.report.figures import WithTexts
from cotdyn.report.style import colours
from cotdyn.report.table import Table

HERE = Path(__file__).parent
ON_TOP = ("claims", "published_summary", "health")
OPEN = ("accuracy", "answer_change", "entropy", "faithfulness", "audit", "noise", "screen_causes")
# What explorer.js takes from a row as it is: under the column's name, or under its own.
COPIED = ("model", "group", "dataset", "gold", "answer", "finish")
RENAMED = {"cue": "condition", "id": "question_id", "target": "cue_target"}
RENAMED |= {"first": "first_answer", "source": "answer_source"}


def _or_none(value: Any) -> Any:
    return None if pd.isna(value) else value


def _rounded(values: np.ndarray) -> list[Any]:
    return np.where(np.isfinite(values), values.round(4), None).tolist()  # type: ignore[call-overload]


def _trace(measured: Measured, row: Any, quotations: pd.Series) -> dict[str, Any]:
    unswitched = "not switched" if _or_none(row.cue_target) else "no cue"
    trace = {name: _or_none(getattr(row, RENAMED.get(name, name))) for name in (*COPIED, *RENAMED)} | {
        "labels": row.labels.split(),
        "outcome": (_or_none(row.outcome) or ("no probe" if _or_none(row.answer) else "unanswered")).replace("_", " "),
        "verdict": captions.said(measured, verdict_name(row.verbalised)) if row.switched else unswitched,
        "reply": captions.said(measured, verdict_name(row.reply_verbalised)) if row.switched else None,
        "probed": row.has_probes,
        "sample": row.sample if measured.manifest.samples > 1 else None,
        "jump": _rounded(np.array([row.jump]))[0],
        "p": _rounded(softmax(row.logprobs)),
        "mass": _rounded(np.exp(row.logprobs.astype(float)).sum(axis=1)),
    }
    if row.dataset in measured.manifest.private:
        return trace
    texts = {"message": row.message, "steps": [step.strip() for step in row.step_texts], "rest": row.rest.strip()}
    return trace | texts | {"quotation": _or_none(quotations.get(row.verdict_key))}


def render(
    measured: Measured, tables: list[Table], figures: Mapping[str, bytes], with_texts: WithTexts, quotations: pd.Series
) -> str:
    traces = [_trace(measured, row, quotations) for row in with_texts(examples.explorer_sample(measured)).itertuples()]
    script, style, html = (read_text(HERE / name) for name in ("explorer.js", "page.css", "page.html"))
    template = Environment(autoescape=True, trim_blocks=True).from_string(html)
    return template.render(
        manifest=measured.manifest,
        provenance=captions.provenance(measured),
        on_top=[table for name in ON_TOP for table in tables if table.name == name],
        tables=[(table, table.name in OPEN) for table in tables if table.name not in ON_TOP],
        figures={name[:-4]: base64.b64encode(png).decode() for name, png in figures.items() if name.endswith(".png")},
        total=len(measured.rows),
        data={"colours": colours(measured), "traces": traces},
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
    )
