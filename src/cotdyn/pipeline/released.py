"""Join a run's traces with the probes of the released readout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cotdyn.answers import Labels
from cotdyn.questions import letters
from cotdyn.records import Manifest, ModelInfo, ReleasedProbe, TraceRow
from cotdyn.store import Store, migrations

# The script scores these datasets over the same labels, however many options a question has.
FIXED_LABELS = {"musr-op": letters(5)}


@dataclass
class ReleasedRow:
    """A trace as the released script would probe it."""

    trace: TraceRow
    labels: Labels
    # The script skips a response that has no literal "Answer:".
    skipped: bool
    # The key that its probes should have, and the key under which they are stored. Both are None
    # if the trace is skipped, or is not there.
    key: str | None = None
    stored_key: str | None = None
    logprobs: np.ndarray | None = None
    on_padding: np.ndarray | None = None
    # Older probes stand in, marked as outdated, until a machine with the model replaces them.
    trimmed: bool = False
    outdated: bool = False

    @property
    def model(self) -> str:
        return self.trace.model

    @property
    def index(self) -> int:
        return self.trace.index


def join(manifest: Manifest, store: Store, traces: Sequence[TraceRow]) -> list[ReleasedRow]:
    rows = []
    for trace in traces:
        labels = FIXED_LABELS.get(trace.dataset, trace.labels)
        rows.append(ReleasedRow(trace, labels, skipped=trace.literal is False))
    for model in manifest.models:
        probed = [row for row in rows if row.model == model.id and not row.skipped]
        _add_probes(store, model, probed)
    return rows


def _add_probes(store: Store, model: ModelInfo, rows: Sequence[ReleasedRow]) -> None:
    scope = model.scope(ReleasedProbe)
    stored_keys = store.keys(scope)
    chosen = []
    for row in rows:
        if row.trace.digest is None:
            continue
        row.key = ReleasedProbe.key_of(row.trace.digest, row.labels)
        best = migrations.released_key(row.key, row.trace.probe_key or "", row.labels, stored_keys)
        row.stored_key = best.key
        chosen.append((row, best))

    stored = store.by_key(scope, ["logprobs", "on_padding"], {best.key for _, best in chosen})
    for row, best in chosen:
        if best.key not in stored:
            continue
        row.logprobs = stored[best.key]["logprobs"]
        row.on_padding = np.array(stored[best.key]["on_padding"], bool)
        row.trimmed = best.trimmed
        row.outdated = best.trimmed or (bool(row.on_padding.any()) and not best.sees_all)
