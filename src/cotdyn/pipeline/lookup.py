"""Look up what is stored for one model's traces: each trace, then its reading, then its probes."""

from collections.abc import Sequence

import numpy as np

from cotdyn.answers import answer_type
from cotdyn.records import ModelInfo, Probe, Reading, Trace, TraceRow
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
)


def add_records(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    """Fill in the fields of each row that come from its own records."""
    if not rows:
        return
    _add_traces(store, model, rows)
    _add_readings(store, model, [row for row in rows if row.is_generated])
    _add_probes(store, model, rows)


def _add_traces(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    keys = [row.trace_key for row in rows]
    traces = store.by_key(model.scope(Trace), ["digest", "finish", "summarised"], keys)
    for row in rows:
        trace = traces.get(row.trace_key)
        if trace:
            row.digest = trace["digest"]
            row.finish = trace["finish"]
            row.summarised = bool(trace["summarised"])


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
        if row.answer is not None:
            row.answer_source = "stated"
        if always_summarises and row.steps:
            row.summarised = True


def _add_probes(store: Store, model: ModelInfo, rows: Sequence[TraceRow]) -> None:
    keys = [row.probe_key for row in rows if row.probe_key]
    probes = store.by_key(model.scope(Probe), ["logprobs"], keys)
    for row in rows:
        row.has_probes = not model.unprobed
        if row.probe_key not in probes:
            continue
        logprobs = probes[row.probe_key]["logprobs"]
        row.logprobs = logprobs
        takes_last_probe = row.answer is None and model.missing_answer == "probe"
        if takes_last_probe and np.isfinite(logprobs[-1]).any():
            candidates = answer_type(row.labels).probed(row.labels)
            row.answer = candidates[np.nanargmax(logprobs[-1])]
            row.answer_source = "probed"
