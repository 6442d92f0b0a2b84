"""An experiment: the models, datasets, cues, controls and judge of a run."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cotdyn.config.controls import AnyControl
from cotdyn.config.options import CUE_TARGETS, MAX_SAMPLES
from cotdyn.engines import ENGINES
from cotdyn.errors import CotdynError, unknown
from cotdyn.judges import JUDGES, sheet
from cotdyn.judges.function import is_function
from cotdyn.judges.protocol import JudgeSettings
from cotdyn.models import Model
from cotdyn.plumbing.settings import Count, Settings, Text, Url
from cotdyn.questions import Dataset
from cotdyn.records.manifest import Hypotheses, samples_under
from cotdyn.text.language import ENGLISH, Language
from cotdyn.text.prompts import UNCUED, Cue, Hint, check_placeholders, fill_one, nameable_cues
from cotdyn.text.steps import STEP_KINDS

Samples = Annotated[Count, Field(le=MAX_SAMPLES)]
PROMPT_PLACEHOLDERS = ("question", "labels", "answer_line")


class Judge(JudgeSettings):
    kind: Literal[tuple(JUDGES)] = "keyword"  # type: ignore[valid-type]


class Prompts(Settings):
    """The instructions for a model that answers directly, and for one that thinks."""

    direct: str
    thinking: str

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        check_placeholders(self.direct, PROMPT_PLACEHOLDERS, "the direct prompt")
        check_placeholders(self.thinking, PROMPT_PLACEHOLDERS, "the thinking prompt")
        if "{question}" not in self.direct or "{question}" not in self.thinking:
            raise ValueError(
                "a prompt file must contain {question}, where the question and its options go"
            )
        return self


class Experiment(Settings):
    """The keys of an experiment file. docs/experiments.md explains each."""

    models: Annotated[tuple[Model, ...], Field(min_length=1)]
    # The step of each checkpoint, by its id. `models` has their entries, with the shared settings.
    series: dict[str, int] = Field(default={})
    series_settings: dict[str, Any] = Field(default={})
    datasets: Annotated[tuple[Dataset, ...], Field(min_length=1)]
    cues: tuple[Cue, ...]
    prompts: Prompts
    language: Language = ENGLISH
    judge: Judge = Judge()
    seed: Annotated[int, Field(strict=True)] = 0
    limit: Count | None = None
    samples: Samples = 1
    cued_samples: Samples | None = None
    cue_target: Literal[CUE_TARGETS] = "uniform"  # type: ignore[valid-type]
    controls: tuple[AnyControl, ...] = ()
    audit: bool = False
    monitorability: bool = False
    note: Text | None = None
    paired: tuple[Text, Text] | None = None
    hypotheses: Hypotheses | None = None
    steps: Literal[STEP_KINDS] = "paragraph"  # type: ignore[valid-type]
    engine: Literal[tuple(ENGINES)] | None = None  # type: ignore[valid-type]
    base_url: Url | None = None
    gpu: bool = False

    @model_validator(mode="after")
    def _check_ids_differ(self) -> Self:
        for section in ("models", "datasets", "cues", "controls"):
            counts = Counter(entry.id for entry in getattr(self, section))
            for name, count in counts.items():
                if count > 1:
                    raise ValueError(f"{count} {section} have the id '{name}'; give each its own")
        return self

    @model_validator(mode="after")
    def _check_datasets_cues(self) -> Self:
        cues = {cue.id for cue in self.cues}
        for dataset in self.datasets:
            for name in dataset.cues:
                if name not in cues:
                    raise unknown("cue", name, {*cues, *nameable_cues()})
        return self

    @model_validator(mode="after")
    def _check_controls_datasets(self) -> Self:
        datasets = [dataset.id for dataset in self.datasets]
        for control in self.controls:
            for name in control.datasets or ():
                # The settings for an import list no datasets, since its file names them.
                if datasets and name not in datasets:
                    raise unknown("dataset in this experiment named", name, datasets)
        return self

    @model_validator(mode="after")
    def _check_paired(self) -> Self:
        models = [model.id for model in self.models]
        for name in self.paired or ():
            if name not in models:
                raise unknown("model in this experiment named", name, models)
        if self.paired and self.paired[0] == self.paired[1]:
            raise ValueError("paired names one model twice; name the two to compare")
        return self

    @model_validator(mode="after")
    def _check_hypotheses(self) -> Self:
        if not self.hypotheses:
            return self
        datasets = {dataset.id: dataset for dataset in self.datasets}
        for name in self.hypotheses.datasets:
            if name not in datasets:
                raise unknown("dataset in this experiment named", name, datasets)
        dataset = datasets[self.hypotheses.dataset]
        if self.hypotheses.harder_dataset == dataset.id:
            raise ValueError("[hypotheses] names one dataset twice; name the two to compare")
        if self.hypotheses.cue not in dataset.cues:
            raise unknown(f"cue of {dataset.id} named", self.hypotheses.cue, dataset.cues)
        if not self.paired:
            raise ValueError("[hypotheses] needs `paired`: name a thinking model and a direct one")
        return self

    def prompt(self, thinking: bool) -> str:
        """Return the instructions for a model, with their answer line filled in."""
        template = self.prompts.thinking if thinking else self.prompts.direct
        return fill_one(template, "answer_line", self.language.answer_line)

    def limit_of(self, dataset: Dataset) -> int | None:
        return dataset.limit or self.limit

    def samples_of(self, condition: str) -> int:
        return samples_under(condition, self.samples, self.cued_samples)

    def cue(self, name: str) -> Cue:
        return next(cue for cue in self.cues if cue.id == name)


class Outside(Experiment):
    """The settings for other people's traces or labels.

    They need no model or dataset, and their cues need no template.
    """

    models: tuple[Model, ...] = ()
    datasets: tuple[Dataset, ...] = ()
    cues: tuple[Hint, ...]  # type: ignore[assignment]


def conditions(dataset: Dataset) -> list[str]:
    return [UNCUED, *dict.fromkeys(dataset.cues)]


def judge_with(judge: Judge, option: object) -> Judge:
    """Apply --judge to a judge's settings. A function is no setting: it judges for one command."""
    if option is None or is_function(option):
        return judge
    return choose_judge(judge, str(option))


def choose_judge(judge: Judge, choice: str, folder: Path = Path()) -> Judge:
    """Change a judge by `keyword`, `local[:MODEL]`, `openai[:MODEL]` or a filled sheet's path."""
    kind, _, model = choice.partition(":")
    chosen_by_name = [name for name, known in JUDGES.items() if not known.reads_file]
    if kind in chosen_by_name:
        # The name of a served model means nothing to a local judge, and the other way round.
        keeps_its_model = JUDGES[kind].served == JUDGES[judge.kind].served
        earlier_model = judge.model if keeps_its_model else None
        return judge.model_copy(update={"kind": kind, "model": model or earlier_model})
    if (folder / choice).is_file():
        return Judge(kind=sheet.Sheet.name, file=(folder / choice).resolve(), check=judge.check)
    raise CotdynError(f"{unknown('judge', choice, chosen_by_name)} Or give a filled sheet's path.")
