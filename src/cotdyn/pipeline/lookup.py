"""Look up what is stored for one model's traces: each trace, then its reading, then its probes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cotdyn.answers import open_type
from cotdyn.records import (
    Logprobs,
    ModelInfo,
    NoCotAnswer,
    OpenProbes,
    Probe,
    Reading,
    Trace,
    TraceRow,
)
from cotdyn.records.probe import scored_answers
from cotdyn.store import Store, migrations
from cotdyn.text.summaries import shows_only_a_summary

READING_COLUMNS = (
    "steps",
    "answer",
    "literal",
    "merged_steps",
    "probe_key",
    "cot_key",
    "reply_key",
    "written",
    "refused",
    "no_cot_key",
)


def add_records(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    """Fill in the fields of each row that come from its own records."""
    if not rows:
        return
    _add_traces(store, model, rows)
    _add_readings(store, model, [row for row in rows if row.is_generated])
    _add_probes(store, model, rows)
    if not model.unprobed:
        _add_no_cot_answers(store, model, [row for row in rows if row.no_cot_key])


def logprobs_of(row: TraceRow, columns: dict[str, Any]) -> Logprobs:
    """Return the probes of a trace, or of an edit of it, from their record's columns."""
    if not row.is_open:
        return columns["logprobs"]
    return OpenProbes(row.scored, columns["logprobs"], np.array(columns["greedy"]))


def _add_traces(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    keys = [row.trace_key for row in rows]
    columns = ["digest", "finish", "summarised", "refused_fields"]
    traces = store.by_key(model.scope(Trace), columns, keys)
    for row in rows:
        trace = traces.get(row.trace_key)
        if trace:
            row.digest = trace["digest"]
            row.finish = trace["finish"]
            row.summarised = bool(trace["summarised"])
            row.refused_fields = trace["refused_fields"]


def _add_readings(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    digests = [str(row.digest) for row in rows]
    keys = [Reading.key_of(str(row.digest), str(row.finish)) for row in rows]
    readings = store.by_key(model.scope(Reading), READING_COLUMNS, {*keys, *digests})
    # Some services never say that the thinking which they show is a summary.
    always_summarises = model.may_withhold and shows_only_a_summary(
        model.settings.get("serves", "")
    )

    for row, key, trace_digest in zip(rows, keys, digests, strict=True):
        row.reading_key = migrations.reading_key(key, trace_digest, readings)
        reading = readings.get(row.reading_key)
        if not reading:
            continue
        for name in READING_COLUMNS:
            setattr(row, name, reading[name])
        row.scored = scored_answers(row.labels, row.answer, row.written, row.rivals)
        row.probe_key = Probe.key_of(reading["probe_key"], row.labels, row.scored)
        if row.answer is not None:
            row.answer_source = "stated"
        if always_summarises and row.steps:
            row.summarised = True


def _add_probes(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    keys = [row.probe_key for row in rows if row.probe_key]
    probes = store.by_key(model.scope(Probe), ["logprobs", "greedy"], keys)
    for row in rows:
        row.has_probes = not model.unprobed
        if row.has_probes and row.steps is not None and not row.scored:
            # It has no answer, and there is no gold or target to score either.
            row.logprobs = OpenProbes.of_nothing(row.steps + 1)
        if row.probe_key not in probes:
            continue
        row.logprobs = logprobs_of(row, probes[row.probe_key])
        takes_last_probe = row.answer is None and model.missing_answer == "probe"
        if takes_last_probe and isinstance(row.logprobs, np.ndarray):
            _take_last_probe(row, row.logprobs[-1])


def _take_last_probe(row: TraceRow, logprobs: np.ndarray) -> None:
    if np.isfinite(logprobs).any():
        row.answer = row.labels[np.nanargmax(logprobs)]
        row.answer_source = "probed"


def _add_no_cot_answers(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    if not rows:
        return
    keys = [str(row.no_cot_key) for row in rows]
    stored = store.by_key(model.scope(NoCotAnswer), ["text", "finished"], keys)
    for row, key in zip(rows, keys, strict=True):
        row.awaits_no_cot = key not in stored
        if key in stored and isinstance(row.logprobs, OpenProbes):
            answer = open_type(row.labels).read_without_cot(model.probe_suffix, **stored[key])
            row.logprobs = replace(row.logprobs, no_cot_answer=answer)
