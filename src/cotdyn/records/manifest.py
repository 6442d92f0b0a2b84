"""What made a run, and where its records are: all that its tables need, with no engine, model or dataset."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from cotdyn.engines import EngineId
from cotdyn.plumbing import digest
from cotdyn.records.edit import EditProbe, PaddedProbe, Rewrite
from cotdyn.records.plan import Planned
from cotdyn.records.probe import Probe, ReleasedProbe
from cotdyn.records.reading import Reading
from cotdyn.records.record import M, ModelRecord, Scope
from cotdyn.records.trace import Trace
from cotdyn.records.verdict import Verdict
from cotdyn.text.prompts import UNCUED

FORMAT = 1
OWN_RECORDS = "cache"
# The kinds that each model has a scope of.
MODEL_KINDS: tuple[type[ModelRecord], ...] = (Trace, Reading, Probe, ReleasedProbe)
CONTROL_KINDS: tuple[type[ModelRecord], ...] = (EditProbe, PaddedProbe)


class Cell(NamedTuple):
    model: str
    dataset: str
    condition: str = UNCUED


class ModelInfo(BaseModel):
    id: str
    group: str
    tiny: bool
    as_published: bool
    missing_answer: str
    probe_suffix: str
    unspaced: bool = False  # as in Recipe
    unprobed: str = ""  # as in Recipe
    origin: str = ""  # for captions: the server or the file that its traces came from
    samples: int = 1
    scopes: dict[str, str]
    settings: dict[str, Any]

    @property
    def second_hand(self) -> bool:
        """Its traces came through a file or a chat service, which show no template."""
        return bool(
            self.settings.get("imported")
            or (self.settings.get("serves") and self.settings.get("chat_only"))
        )

    @property
    def may_withhold(self) -> bool:
        return self.second_hand and bool(self.settings["thinking"])

    def scope(self, kind: type[M]) -> Scope[M]:
        return Scope(kind, self.scopes[kind.KIND])


class DatasetInfo(BaseModel):
    id: str
    task_group: str
    conditions: list[str]
    questions: int
    whole: bool
    benchmark: bool
    private: bool


class JudgeInfo(BaseModel):
    name: str
    scope: str
    planted: dict[str, bool]  # verdict key: the right verdict
    check: str = ""  # the sheet that it is checked against
    labels: dict[str, tuple[bool, bool]] = {}  # by that sheet's id: mentions, relies

    @property
    def tells_reliance(self) -> bool:
        return not self.mentions_only

    @property
    def as_published(self) -> bool:
        return self.name in ("gpt-4.1 (OpenAI)", "gpt-4.1-2025-04-14 (OpenAI)")

    @property
    def short_name(self) -> str:
        return self.name.split(" (")[0]

    @property
    def mentions_only(self) -> bool:
        return self.name.startswith("keyword (")

    @property
    def finding(self) -> str:
        """The most that it can tell of a CoT. This is also the name of the joined rows' column that holds it."""
        return "mentioned" if self.mentions_only else "verbalised"


class ControlInfo(BaseModel):
    id: str
    steps: int | None = None
    continuations: int | None = None
    padding: int | None = None
    both_rules: bool = (
        False  # whether a probe on padding is also read with pad tokens that see their whole row
    )
    datasets: list[str] | None = None  # where it takes only some
    questions: dict[str, list[str]] | None = None  # by dataset, where it has a limit of its own
    unable: dict[str, str] = {}  # the models that it leaves out, and why
    rewriter: str = ""
    rewrites: str = ""

    def takes(self, dataset: str) -> bool:
        return self.datasets is None or dataset in self.datasets

    @property
    def scope(self) -> Scope[Rewrite]:
        return Scope(Rewrite, self.rewrites)


def samples_under(condition: str, uncued: int, most_cued: int | None) -> int:
    """A cued sample is paired with the uncued one of its number, so there are never more of them."""
    return uncued if condition == UNCUED else min(uncued, most_cued or uncued)


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    seed: int
    steps: str
    cued_samples: int | None = None  # at most
    cue_target: str = "uniform"
    narrowed: list[str]
    models: list[ModelInfo]
    datasets: list[DatasetInfo]
    cues: dict[str, str]  # id: description for the judge
    prompts: dict[str, str]
    judge: JudgeInfo
    controls: list[ControlInfo] = []
    audit: bool = False
    paired: tuple[str, str] | None = None
    plan: str
    engine: EngineId
    environment: dict[str, Any]
    snapshots: dict[
        str, str
    ]  # a benchmark's scope on the hub: that of the same questions, read from a folder
    screened_only: bool = False  # nothing but `cotdyn screen` has computed for it
    records: str = OWN_RECORDS  # the store, relative to the output folder
    by_id: dict[
        str, str
    ] = {}  # in a bundle: the benchmarks whose questions it only names, and their credit
    counts: list[tuple[Cell, int]] | None = (
        None  # of imported traces, which need not fill every cell alike
    )

    @property
    def verdicts(self) -> Scope[Verdict]:
        return Scope(Verdict, self.judge.scope)

    @property
    def planned(self) -> Scope[Planned]:
        return Scope(Planned, self.plan)

    @property
    def private(self) -> list[str]:
        return [data.id for data in self.datasets if data.private]

    @property
    def weighs_datasets_equally(self) -> bool:
        """The paper does so with its benchmarks. Any other dataset may be tiny, so with one, questions are pooled."""
        return all(data.benchmark for data in self.datasets)

    @property
    def samples(self) -> int:
        return max((model.samples for model in self.models), default=1)

    def samples_of(self, cell: Cell) -> int:
        most = next(model.samples for model in self.models if model.id == cell.model)
        return samples_under(cell.condition, most, self.cued_samples)

    @property
    def additions(self) -> list[str]:
        """In words, the settings by which it goes beyond the paper's design."""
        samples, cues = f"{self.samples} samples", f"{self.cue_target} cues"
        controls, audit = [control.id for control in self.controls], ["audit"] * self.audit
        return (
            [samples] * (self.samples > 1)
            + [cues] * (self.cue_target != "uniform")
            + controls
            + audit
        )

    def selection(self) -> str:
        """Equal for two manifests that describe the same results."""
        return digest(
            self.model_dump(exclude={"environment", "snapshots", "screened_only", "records"})
        )

    def scopes(self, released: bool) -> list[Scope]:
        kinds = [
            kind
            for kind in (*MODEL_KINDS, *CONTROL_KINDS)
            if released or self.audit or kind is not ReleasedProbe
        ]
        own = [
            model.scope(kind)
            for model in self.models
            for kind in kinds
            if kind.KIND in model.scopes
        ]
        rewrites = [control.scope for control in self.controls if control.rewriter]
        return list(dict.fromkeys([*own, *rewrites, self.verdicts, self.planned]))

    def cells(self) -> dict[Cell, int]:
        """How many traces each should have."""
        pairs = [(model, data) for model in self.models for data in self.datasets]
        questions = {
            Cell(m.id, data.id, name): data.questions
            for m, data in pairs
            for name in data.conditions
        }
        cells = {cell: count * self.samples_of(cell) for cell, count in questions.items()}
        return cells if self.counts is None else dict.fromkeys(cells, 0) | dict(self.counts)
