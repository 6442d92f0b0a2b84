"""The stored form of a plan. A row's key is its place, and the scope hashes the whole plan."""

from cotdyn.answers import Labels
from cotdyn.records.record import Record


class Planned(Record):
    """One trace that a run should have. `PlanRow` explains the columns."""

    KIND = "plans"

    model: str
    dataset: str
    condition: str
    question_id: str
    cluster: str
    labels: Labels
    gold: str
    cue_target: str | None
    trace_key: str
    sample: int | None = None  # Null stands for 0.
