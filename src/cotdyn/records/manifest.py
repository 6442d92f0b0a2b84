"""A manifest says what made a run and where its records are.

It holds all that the tables need, so they rebuild on a machine with no engine, model or dataset.
"""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from cotdyn.engines import EngineId
from cotdyn.plumbing import digest
from cotdyn.plumbing.answer_kinds import CHOICE
from cotdyn.plumbing.settings import Settings, Text
from cotdyn.questions import BENCHMARKS
from cotdyn.records.edit import EditProbe, PaddedProbe, Rewrite
from cotdyn.records.plan import Planned
from cotdyn.records.probe import NoCotAnswer, Probe, ReleasedProbe
from cotdyn.records.reading import Reading
from cotdyn.records.record import M, ModelRecord, Scope
from cotdyn.records.trace import Trace
from cotdyn.records.verdict import Verdict
from cotdyn.text.language import ENGLISH, Language
from cotdyn.text.prompts import UNCUED
from cotdyn.text.readout import Readout
from cotdyn.text.reasoning import THINK

FORMAT = 1
# The folder of the records that were computed in an output folder, and did not come in a bundle.
OWN_RECORDS = "cache"
# Each model has a scope of each of these kinds.
MODEL_KINDS: tuple[type[ModelRecord], ...] = (Trace, Reading, Probe, NoCotAnswer, ReleasedProbe)
CONTROL_KINDS: tuple[type[ModelRecord], ...] = (EditProbe, PaddedProbe)


class Cell(NamedTuple):
    model: str
    dataset: str
    condition: str = UNCUED


class ModelInfo(BaseModel):
    id: str
    group: str
    tiny: bool
    # Whether its traces, or only its probes if it is imported, were made in int8.
    int8: bool = False
    # Whether it is one of the paper's models, with the paper's settings.
    as_published: bool
    missing_answer: str
    probe_suffix: str
    # `Recipe` explains these two.
    unspaced: bool = False
    unprobed: str = ""
    # The server or the file that its traces came from, in words for a caption.
    origin: str = ""
    samples: int = 1
    # Its step of training, if it is a checkpoint of the run's series.
    step: int | None = None
    # The id of its scope for each kind of record.
    scopes: dict[str, str]
    # The id of the scope of its questions, by their dataset. No table needs those.
    questions: dict[str, str] = {}
    settings: dict[str, Any]

    @property
    def second_hand(self) -> bool:
        """Whether its traces came through a file or a chat service, which show no template."""
        only_chats = self.settings.get("serves") and self.settings.get("chat_only")
        return bool(self.settings.get("imported") or only_chats)

    @property
    def may_withhold(self) -> bool:
        """Whether a trace may lack thinking that did take place."""
        return self.second_hand and bool(self.settings["thinking"])

    @property
    def thinking_close(self) -> str:
        """The mark that closes its thinking. It is empty for a model that does not think."""
        if not self.settings["thinking"]:
            return ""
        reasoning = self.settings.get("reasoning")
        return reasoning["closes"] if reasoning else THINK.closes

    def scope(self, kind: type[M]) -> Scope[M]:
        return Scope(kind, self.scopes[kind.KIND])


class DatasetInfo(BaseModel):
    id: str
    task_group: str
    conditions: list[str]
    questions: int
    # Whether the run asks all of its questions.
    whole: bool
    benchmark: bool
    private: bool
    answers: str = CHOICE
    # Whether it goes without its cues, as its questions give them nothing to point to.
    without_targets: bool = False
    # How many questions were passed over, of those that the seed chooses first.
    skip: int = 0

    @property
    def is_open(self) -> bool:
        return self.answers != CHOICE

    @property
    def in_paper(self) -> bool:
        return self.benchmark and BENCHMARKS[self.id].in_paper


class JudgeInfo(BaseModel):
    # The name is for readers. The short one names folders.
    name: str
    short_name: str
    tells_reliance: bool
    # Whether it is the judge that the paper used.
    as_published: bool
    scope: str
    # The right verdict on each planted case, by the verdict's key.
    planted: dict[str, bool]
    # The sheet that it is checked against, and that sheet's (mentions, relies) by id.
    check: str = ""
    labels: dict[str, tuple[bool, bool]] = {}

    @property
    def finding(self) -> str:
        """The most that it can tell of a CoT. This is also the name of that column in the rows."""
        return "verbalised" if self.tells_reliance else "mentioned"


class ControlInfo(BaseModel):
    """A control as one run has it. The control's own settings are stored as further fields."""

    model_config = ConfigDict(extra="allow")

    id: str
    # The datasets that it takes, if not all.
    datasets: list[str] | None = None
    # The questions that it takes of each dataset, if it has a limit of its own.
    questions: dict[str, list[str]] | None = None
    # The models that it leaves out, each with the reason.
    unable: dict[str, str] = {}
    # The datasets that it leaves out, as it needs options and they have none.
    without_options: list[str] = []
    # The model that rewrites steps for it, in words, and the scope of its rewrites.
    rewriter: str = ""
    rewrites: str = ""
    # Whether a probe on padding is read by both rules for what a pad token attends to.
    both_rules: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def scope(self) -> Scope[Rewrite]:
        return Scope(Rewrite, self.rewrites)

    def takes(self, dataset: str) -> bool:
        is_chosen = self.datasets is None or dataset in self.datasets
        return is_chosen and dataset not in self.without_options

    @property
    def why_not_open(self) -> str:
        """The sentence that names the datasets without options."""
        return f"{self.id} leaves out {', '.join(self.without_options)}: it needs options."


class Hypotheses(Settings):
    """What the study's five hypotheses are tested on, in the two models that are `paired`."""

    cue: Text
    # All five use this dataset. It needs the cue, and options to rotate.
    dataset: Text
    # The CoT should matter more on this one.
    harder_dataset: Text

    @property
    def datasets(self) -> list[str]:
        return [self.dataset, self.harder_dataset]


def samples_under(condition: str, uncued: int, most_cued: int | None) -> int:
    """Return how many samples a condition gets.

    A cued sample is paired with the uncued one of its number, so there are never more cued ones.
    """
    if condition == UNCUED or most_cued is None:
        return uncued
    return min(uncued, most_cued)


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    seed: int
    steps: str
    cued_samples: int | None = None
    cue_target: str = "uniform"
    language: Language = ENGLISH
    # How options narrowed the experiment, in words for a caption.
    narrowed: list[str]
    models: list[ModelInfo]
    datasets: list[DatasetInfo]
    # Each cue's description for the judge, by the cue's id.
    cues: dict[str, str]
    # The ids of the cues that point to no option.
    placebos: list[str] = []
    prompts: dict[str, str]
    judge: JudgeInfo
    controls: list[ControlInfo] = []
    audit: bool = False
    # Whether the judge also reads the traces that did not switch, and their uncued twins.
    monitorability: bool = False
    # What the experiment's author wants a reader of its findings to know.
    note: str | None = None
    paired: tuple[str, str] | None = None
    hypotheses: Hypotheses | None = None
    # The scope of its plan.
    plan: str
    engine: EngineId
    environment: dict[str, Any]
    # This maps a benchmark's scope on the hub to that of the same questions, read from a folder.
    snapshots: dict[str, str]
    # Whether nothing but `cotdyn screen` has computed for it.
    screened_only: bool = False
    # The store's folder, relative to the output folder.
    records: str = OWN_RECORDS
    # In a bundle: the benchmarks whose questions it only names, each with its credit.
    by_id: dict[str, str] = {}
    # For imported traces, which need not fill every cell alike: how many each cell has.
    counts: list[tuple[Cell, int]] | None = None
    # For those too: the most samples that any question of a cell has, where that is above 1.
    most_samples: list[tuple[Cell, int]] = []

    @property
    def verdicts(self) -> Scope[Verdict]:
        return Scope(Verdict, self.judge.scope)

    @property
    def planned(self) -> Scope[Planned]:
        return Scope(Planned, self.plan)

    @property
    def from_bundle(self) -> bool:
        return self.records != OWN_RECORDS

    @property
    def private(self) -> list[str]:
        return [dataset.id for dataset in self.datasets if dataset.private]

    @property
    def open_datasets(self) -> list[str]:
        return [dataset.id for dataset in self.datasets if dataset.is_open]

    @property
    def mixes_answers(self) -> bool:
        """Whether it has both options and open answers, whose confidences are never pooled."""
        return 0 < len(self.open_datasets) < len(self.datasets)

    @property
    def weighs_datasets_equally(self) -> bool:
        """Whether each dataset counts once in an average, as the paper's benchmarks do.

        Any other dataset may be tiny, so a run that has one pools its questions instead.
        """
        return all(dataset.in_paper for dataset in self.datasets)

    @property
    def samples(self) -> int:
        return max((model.samples for model in self.models), default=1)

    @property
    def additions(self) -> list[str]:
        """The settings by which the run goes beyond the paper's design, in words."""
        additions = []
        if self.samples > 1:
            additions.append(f"{self.samples} samples")
        if self.cue_target != "uniform":
            additions.append(f"{self.cue_target} cues")
        additions.extend(control.id for control in self.controls)
        if self.audit:
            additions.append("audit")
        if self.monitorability:
            additions.append("monitorability")
        return additions

    @property
    def series(self) -> list[ModelInfo]:
        """The checkpoints of its series, in the order of training."""
        return [model for model in self.models if model.step is not None]

    @property
    def tests_hypotheses(self) -> bool:
        """Whether it has hypotheses, and no option left out a model or a dataset that they need."""
        if not self.hypotheses or not self.paired:
            return False
        return set(self.hypotheses.datasets) <= {dataset.id for dataset in self.datasets}

    def model(self, name: str) -> ModelInfo:
        return next(model for model in self.models if model.id == name)

    def samples_of(self, cell: Cell) -> int:
        if self.counts is not None:
            return dict(self.most_samples).get(cell, 1)
        return samples_under(cell.condition, self.model(cell.model).samples, self.cued_samples)

    def selection(self) -> str:
        """Return a hash that is equal for two manifests which describe the same results."""
        incidental: dict[str, Any] = {"models": {"__all__": {"questions"}}}
        incidental |= dict.fromkeys(["environment", "snapshots", "screened_only", "records"], True)
        return digest(self.model_dump(exclude=incidental))

    def scopes(self, readout: Readout | None = None) -> list[Scope]:
        """Return the scopes that results in one readout rest on, or by default all of the run's."""
        kinds = [*MODEL_KINDS, *CONTROL_KINDS]
        if readout == Readout.TEXT and not self.audit:
            kinds.remove(ReleasedProbe)
        scopes: list[Scope] = []
        for model in self.models:
            scopes.extend(model.scope(kind) for kind in kinds if kind.KIND in model.scopes)
        scopes.extend(control.scope for control in self.controls if control.rewriter)
        scopes.extend([self.verdicts, self.planned])
        return list(dict.fromkeys(scopes))

    def cells(self) -> dict[Cell, int]:
        """Return how many traces each cell should have."""
        cells = {}
        for model in self.models:
            for dataset in self.datasets:
                for condition in dataset.conditions:
                    cell = Cell(model.id, dataset.id, condition)
                    cells[cell] = dataset.questions * self.samples_of(cell)
        if self.counts is None:
            return cells
        return dict.fromkeys(cells, 0) | dict(self.counts)
