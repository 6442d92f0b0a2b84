"""A row of a plan: one trace that a run should have. Its key is its place, and its scope hashes the whole plan."""

from cotdyn.records.record import Record


class Planned(Record):
    KIND = "plans"
    model: str
    dataset: str
    condition: str
    question_id: str
    cluster: str  # the same for questions on one passage
    labels: str
    gold: str
    cue_target: str | None
    trace_key: str
    sample: int | None = None  # null stands for 0
