"""A run: an experiment as narrowed by its options, with the engine, weights and folders that it will use."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

from cotdyn.config.choices import CONTROLS
from cotdyn.config.controls import Control, choose_controls
from cotdyn.config.experiment import Experiment
from cotdyn.config.imported import Imported
from cotdyn.config.options import Options, narrow
from cotdyn.engines import FOR_GPUS, REFERENCE, EngineId
from cotdyn.errors import CotdynError
from cotdyn.judges import JUDGES
from cotdyn.judges.protocol import Setup
from cotdyn.judges.sheet import SheetJudge
from cotdyn.models import Model, Resolved, model_entry, resolve, without_files
from cotdyn.pipeline.stamp import own_code
from cotdyn.plumbing import digest, hub, machine, say, warn
from cotdyn.questions import Dataset, source
from cotdyn.records import (
    MODEL_KINDS,
    OWN_RECORDS,
    EditProbe,
    Probe,
    Recipe,
    Rewrite,
    Scope,
    StoredQuestion,
    Trace,
)
from cotdyn.store import Store, manifests
from cotdyn.text.probes import touches_label
from cotdyn.text.prompts import UNCUED, Hint, rewrite_wording


def unseen(run: str, model: Model) -> Resolved:
    """The writer of imported traces. Their keys hash their content, so a file that grows keeps what was computed."""
    fingerprint = digest("imported", run, model.id, model.thinking, model.format.key())
    return without_files(model, bool(model.thinking), fingerprint=fingerprint, imported=True)


class Rewriter(NamedTuple):
    control: str
    model: Resolved
    engine: EngineId

    @property
    def scope(self) -> Scope[Rewrite]:
        writing = Recipe(self.model, self.engine, "", False).scope(Trace).id
        return Scope(Rewrite, digest(Rewrite.VERSION, writing, rewrite_wording()[self.control]))


class Run:
    """Making one writes nothing: `store.facts.save()` keeps the revisions that it pinned."""

    def __init__(
        self,
        name: str,
        whole: Experiment,
        options: Options,
        computing: bool = True,
        judge_only: bool = False,
    ) -> None:
        self.name, self.options = name, options
        self.experiment, self.narrowed = narrow(whole, options)
        self.folder = options.out / name
        self.store = Store(options.out / OWN_RECORDS)
        found = manifests.find(self.folder)
        self.previous = found if found and found.records == OWN_RECORDS else None
        self.bundled = None if self.previous else found
        self.stand_ins = dict(self.previous.snapshots) if self.previous else {}
        self.imported = whole if isinstance(whole, Imported) else None
        self.questions = {
            data.id: self._questions(data) for data in self.experiment.datasets if not self.imported
        }
        self.engine, self._computing = self._engine(computing), computing
        self.prober = (
            self._resolve(self.imported.prober) if self.imported and self.imported.prober else None
        )
        entries = () if judge_only else self.experiment.models
        self.models = [
            unseen(name, model) if self.imported else self._resolve(model) for model in entries
        ]
        self.recipes = {model.id: self._recipe(model) for model in self.models}
        self.judge = self._judge(whole)
        self.controls, self.screening = (
            self.experiment.controls,
            False,
        )  # `only_screen` changes both
        rewriting = [
            control
            for control in self.controls
            if "model" in CONTROLS[control.id] and not self.imported
        ]
        self.rewriters = {control.id: self._rewriter(control, whole) for control in rewriting}
        has_weights = not (self.imported or self.engine.kind.served)
        self.audits = self.experiment.audit and has_weights
        if (options.released or options.audit) and not has_weights:
            cause = "The released readout needs the weights of the model that wrote the traces, in this process"
            raise CotdynError(f"{cause}. Leave it out for served models and imported traces.")
        if self.imported and (options.samples or options.cued_samples or options.cue_target):
            cure = "Leave out --samples, --cued-samples and --cue-target."
            raise CotdynError(f"Imported traces are what their file holds. {cure}")

    def only_screen(self, padding: int | None) -> None:
        """The experiment's own controls stay in its manifest, so that its other results stay valid."""
        if self.imported or all(recipe.unprobed for recipe in self.recipes.values()):
            raise CotdynError(
                "screen needs questions to ask, and a model that gives probabilities. Name such a run."
            )
        self.screening = True
        (control,) = choose_controls(self.controls, "screen")
        self.controls, self.rewriters = (
            (control.model_copy(update={"padding": padding or control.padding}),),
            {},
        )

    @property
    def reads_as_released(self) -> bool:
        return self.options.released or self.audits

    @cached_property
    def labels(self) -> dict[str, tuple[bool, bool]]:
        """Those of the sheet that the judge is checked against."""
        check = self.experiment.judge.check
        return SheetJudge(check).labels() if check else {}

    @property
    def screened_only(self) -> bool:
        return bool(self.previous and self.previous.screened_only)

    def samples(self, model: Resolved, condition: str = UNCUED) -> int:
        return (
            self.experiment.samples_of(condition) if model.temperature and not model.imported else 1
        )

    def warn_of_repeats(self) -> None:
        """Of what looks like independent traces, and is not."""
        if greedy := [
            model.id for model in self.models if self.samples(model) < self.experiment.samples
        ]:
            cause = f"A greedy model gives the same trace every time, so {', '.join(greedy)} takes one sample"
            warn(
                f"{cause}, not {self.experiment.samples}. For more, give it a `temperature` above 0."
            )
        first: dict[Scope[Trace], str] = {}
        for name, recipe in self.recipes.items():
            if (twin := first.setdefault(recipe.scope(Trace), name)) != name:
                cure = "For repeated sampling, list the model once and set `samples` (--samples)."
                warn(
                    f"{twin} and {name} give the same traces, so they are no independent results. {cure}"
                )

    def has_traces(self) -> bool:
        return any(self.store.files(recipe.scope(Trace)) for recipe in self.recipes.values())

    def has_edits(self) -> bool:
        return any(self.store.files(recipe.scope(EditProbe)) for recipe in self.recipes.values())

    def fingerprint(self) -> str:
        """Changes with anything that could change an output, cotdyn's own code included."""
        settings = self.experiment.model_dump(
            mode="json", exclude={"models": True, "datasets": {"__all__": {"file"}}}
        )
        models = [model.model_dump(mode="json", exclude={"source"}) for model in self.models]
        ids = [recipe.scope(kind).id for recipe in self.recipes.values() for kind in MODEL_KINDS]
        ids += [rewriter.scope.id for rewriter in self.rewriters.values()]
        ids += [scope.id for scope in self.questions.values()]
        return digest(
            own_code(), settings, models, ids, self.narrowed, self.judge.identity, self.labels
        )

    def _resolve(self, model: Model) -> Resolved:
        facts = self.store.facts
        if not self.engine.kind.served:
            return resolve(model, facts.recall, self.engine.device)
        from cotdyn.engines.openai.listing import resolve_served

        model = model.model_copy(
            update={"base_url": self.options.base_url or model.base_url or self.experiment.base_url}
        )
        return resolve_served(model, facts, ask_again=self._computing)

    def _recipe(self, model: Resolved) -> Recipe:
        """Format 1 also holds probes with a wrong space before the label. They stand in where there is no engine."""
        right = Recipe(
            model,
            self.engine,
            self.experiment.steps,
            touches_label((self.prober or model).suffix),
            self.prober,
        )
        spaced = replace(right, unspaced=False)
        only_spaced = self.store.files(spaced.scope(Probe)) and not self.store.files(
            right.scope(Probe)
        )
        return spaced if only_spaced and not machine.version(self.engine.name) else right

    def _questions(self, dataset: Dataset) -> Scope[StoredQuestion]:
        """Both routes to a benchmark give the same questions, so --data is needed only once."""
        own = source.fingerprint(dataset, self.options.data)
        if self.options.data and dataset.is_benchmark:
            self.stand_ins[source.fingerprint(dataset, None)] = own
        stand_in = Scope(StoredQuestion, self.stand_ins.get(own, own))
        if (
            dataset.hub
            and not self.store.files(stand_in)
            and (not machine.version("datasets") or hub.offline())
        ):
            # It cannot be read again here, so it stays as it was last read.
            earlier = [
                source.fingerprint(dataset, None, version)
                for version in range(source.OWN_VERSION - 1, 0, -1)
            ]
            stored = (
                scope for name in earlier if self.store.files(scope := Scope(StoredQuestion, name))
            )
            stand_in = next(stored, stand_in)
        return stand_in if self.store.files(stand_in) else Scope(StoredQuestion, own)

    def _engine(self, computing: bool) -> EngineId:
        """This machine's, unless it cannot stand in for the one that made the records: then it only reads those."""
        named, needs_gpu = self.options.engine, self.experiment.gpu
        fast = (
            bool(self.previous and self.previous.engine.fast)
            if self.options.fast is None
            else self.options.fast
        )
        default = (
            FOR_GPUS
            if needs_gpu or (machine.has_cuda() and machine.version(FOR_GPUS))
            else REFERENCE
        )
        device = "cuda" if needs_gpu or machine.has_cuda() else "cpu"
        own = EngineId.here(named or self.experiment.engine or default, device, fast)
        if own.kind.served:
            # Its key needs nothing of this machine. The rest of it is for a local judge, which may have run elsewhere.
            here = replace(own, device="cuda" if machine.has_cuda() else "cpu")
            return (
                replace(self.previous.engine, name=own.name)
                if self.previous and not own.versions[REFERENCE]
                else here
            )
        earlier = replace(self.previous.engine, fast=fast) if self.previous else own
        only_reads = not computing or not machine.version(own.name)
        if only_reads and named in (None, earlier.name):
            return earlier
        if earlier.on_gpu and not machine.has_cuda() and not named:
            return earlier
        if computing and earlier.key() != own.key() and not self.imported:
            say(
                f"Earlier records were made by {earlier}. They are kept, but this run, on {own}, makes its own."
            )
        return own

    def _named(self, name: str | None, entries: Iterable[Model]) -> Resolved | None:
        """One of the entries, by default the first; or else a model that runs here."""
        if listed := [model for model in entries if name in (None, model.id)]:
            return self._resolve(listed[0])
        if not name:
            return None
        return resolve(
            Model(**model_entry({"source": name}, Path())),
            self.store.facts.recall,
            self.engine.device,
        )

    def _rewriter(self, control: Control, whole: Experiment) -> Rewriter:
        """By default the first entry that is said not to think, since thinking about every step would take long."""
        entries = sorted(whole.models, key=lambda entry: entry.thinking is not False)
        model = cast(Resolved, self._named(control.model, entries)).model_copy(
            update={"opening": ""}
        )
        return Rewriter(control.id, model, self.engine if model.serves else self.engine.local)

    def _judge(self, whole: Experiment) -> Setup:
        settings, model = self.experiment.judge, None
        if JUDGES[settings.kind].loads_model:
            entries = filter(None, [self.imported.prober]) if self.imported else whole.models
            model = self._named(settings.model, entries)
            if not model or (model.serves and model.chat_only):
                raise CotdynError(
                    "A local judge needs a model that gives probabilities. Name one: --judge local:MODEL."
                )
        cues: dict[str, Hint] = {cue.id: cue for cue in self.experiment.cues}
        engine = self.engine if model and model.serves else self.engine.local
        setup = Setup(JUDGES[settings.kind], settings, cues, engine, model)
        return replace(setup, witnessed=self.store.facts.file(digest("witnessed", setup.scope.id)))
