"""The kinds of record that are stored, and the manifest that says where a run's records are."""

from cotdyn.records.draft import Draft
from cotdyn.records.edit import EditProbe, PaddedProbe, Rewrite
from cotdyn.records.manifest import (
    CONTROL_KINDS,
    FORMAT,
    MODEL_KINDS,
    OWN_RECORDS,
    Cell,
    ControlInfo,
    DatasetInfo,
    JudgeInfo,
    Manifest,
    ModelInfo,
)
from cotdyn.records.plan import Planned
from cotdyn.records.probe import Logprobs, NoCotAnswer, OpenProbes, Probe, ReleasedProbe
from cotdyn.records.question import StoredQuestion
from cotdyn.records.reading import Reading, ReadTrace
from cotdyn.records.record import ModelRecord, R, Recipe, Record, Scope, labels_text
from cotdyn.records.rows import PlanRow, Prompt, TraceRow
from cotdyn.records.trace import Trace
from cotdyn.records.verdict import Verdict
