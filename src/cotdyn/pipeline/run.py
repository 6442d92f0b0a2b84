"""A run is an experiment as its options narrow it, with everything about it settled.

`opening.py` makes one. Nothing changes it afterwards.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cotdyn.config.experiment import Experiment
from cotdyn.config.imported import Imported
from cotdyn.config.options import Options
from cotdyn.controls.protocol import Control
from cotdyn.engines import EngineId
from cotdyn.judges.protocol import Setup
from cotdyn.judges.sheet import SheetJudge
from cotdyn.models import Resolved
from cotdyn.pipeline.stamp import own_code
from cotdyn.plumbing import digest
from cotdyn.plumbing.dtypes import DTYPES
from cotdyn.records import (
    MODEL_KINDS,
    Manifest,
    ModelRecord,
    Recipe,
    Rewrite,
    Scope,
    StoredQuestion,
    Trace,
)
from cotdyn.store import Store
from cotdyn.store.bundle import Bundle
from cotdyn.store.facts import Facts
from cotdyn.text.prompts import UNCUED, rewrite_wording
from cotdyn.text.readout import Readout


@dataclass(frozen=True)
class Generated:
    """The run's own models write its traces, in answer to these questions."""

    # The scope of each dataset's questions.
    questions: Mapping[str, Scope[StoredQuestion]]
    # The manifest's field of this name explains it.
    snapshots: Mapping[str, str]


@dataclass(frozen=True)
class FromFile:
    """The traces were imported. A model of the user's choice may probe them."""

    imported: Imported
    prober: Resolved | None


@dataclass(frozen=True)
class Bundled:
    """The traces are in a bundle that ships with the experiment. They can only be judged again."""

    bundle: Bundle


@dataclass(frozen=True)
class NoTraces:
    """The run has only a judge, which is to be scored on other people's labelled CoTs."""


# Where a run's traces come from.
Source = Generated | FromFile | Bundled | NoTraces


class Rewriter(NamedTuple):
    """The model that rewrites steps for one control."""

    control: str
    model: Resolved
    engine: EngineId

    @property
    def scope(self) -> Scope[Rewrite]:
        writing = Recipe(self.model, self.engine, steps="", unspaced=False).scope(Trace)
        wording = rewrite_wording()[self.control]
        return Scope(Rewrite, digest(Rewrite.VERSION, writing.id, wording))


@dataclass(frozen=True)
class Run:
    name: str
    experiment: Experiment
    options: Options
    # What the options left out of the experiment, in words for a caption.
    narrowed: list[str]
    source: Source
    store: Store
    # What was looked up to settle the run, such as pinned revisions. `facts.save()` keeps it.
    facts: Facts
    # This may be a computed run's or a bundle's. `previous` gives it only in the first case.
    manifest_in_folder: Manifest | None
    engine: EngineId
    # The settings that decide each model's records, by the model's id.
    recipes: Mapping[str, Recipe]
    judge: Setup
    # By the id of their control.
    rewriters: Mapping[str, Rewriter]
    # Whether its tables set the two readouts side by side.
    audits: bool
    # The one control that `cotdyn screen` computes, in place of the experiment's own.
    screen: Control | None = None

    @property
    def folder(self) -> Path:
        return self.options.out / self.name

    @property
    def previous(self) -> Manifest | None:
        """The manifest of the run that was last computed in its folder."""
        manifest = self.manifest_in_folder
        return None if manifest is None or manifest.from_bundle else manifest

    @property
    def earlier_dtypes(self) -> dict[str, str]:
        """The dtype of each model that last ran here in another one than it has now."""
        if self.previous is None or not isinstance(self.source, Generated):
            return {}
        now = {model.id: model.dtype for model in self.models if model.dtype in DTYPES}
        changed = {}
        for model in self.previous.models:
            dtype = model.settings.get("dtype")
            if dtype in DTYPES and now.get(model.id, dtype) != dtype:
                changed[model.id] = dtype
        return changed

    @property
    def screened_only(self) -> bool:
        return self.previous is not None and self.previous.screened_only

    @property
    def models(self) -> list[Resolved]:
        return [recipe.model for recipe in self.recipes.values()]

    @property
    def controls(self) -> tuple[Control, ...]:
        """The controls to compute."""
        return (self.screen,) if self.screen else self.experiment.controls

    @property
    def readouts(self) -> set[Readout]:
        """The readouts to compute. The paper's text is always one, as answers may rest on it."""
        if self.audits:
            return set(Readout)
        return {Readout.TEXT, self.options.readout}

    @property
    def questions(self) -> Mapping[str, Scope[StoredQuestion]]:
        """The scope of each dataset's questions. Traces from elsewhere have none."""
        return self.source.questions if isinstance(self.source, Generated) else {}

    @cached_property
    def labels(self) -> dict[str, tuple[bool, bool]]:
        """The labels on the sheet that the judge is checked against."""
        sheet = self.experiment.judge.check
        return SheetJudge(sheet).labels() if sheet else {}

    def samples(self, model: Resolved, condition: str = UNCUED) -> int:
        """Return how many traces a model gives for each question. A greedy one gives one."""
        if model.imported or not model.temperature:
            return 1
        return self.experiment.samples_of(condition)

    def has_records(self, kind: type[ModelRecord]) -> bool:
        return any(self.store.files(recipe.scope(kind)) for recipe in self.recipes.values())

    def fingerprint(self) -> str:
        """Return a hash of anything that could change an output, cotdyn's own code included."""
        # Paths are left out, so that a moved folder is still up to date.
        paths: dict = {"models": True, "series_settings": True, "datasets": {"__all__": {"file"}}}
        settings = self.experiment.model_dump(mode="json", exclude=paths)
        folders = {"source", "base_model"}
        models = [model.model_dump(mode="json", exclude=folders) for model in self.models]
        scopes = [recipe.scope(kind).id for recipe in self.recipes.values() for kind in MODEL_KINDS]
        scopes.extend(rewriter.scope.id for rewriter in self.rewriters.values())
        scopes.extend(scope.id for scope in self.questions.values())
        return digest(
            own_code(),
            settings,
            models,
            scopes,
            self.narrowed,
            self.judge.identity.key(),
            self.labels,
        )
