"""A run: an experiment as narrowed by its options, with the engine, weights and folders that it will use."""

from dataclasses import replace
from pathlib import Path

from cotdyn.config.experiment import Experiment
from cotdyn.config.options import Options, narrow
from cotdyn.engines import FOR_GPUS, REFERENCE, EngineId
from cotdyn.judges import JUDGES
from cotdyn.judges.protocol import Setup
from cotdyn.models import Model, Resolved, model_entry, resolve
from cotdyn.plumbing import PACKAGE, SHIPPED, digest, file_digest, machine, say
from cotdyn.questions import Dataset, source
from cotdyn.records import MODEL_KINDS, OWN_RECORDS, Probe, Recipe, Scope, StoredQuestion, Trace
from cotdyn.store import Store, manifests
from cotdyn.text.probes import touches_label


class Run:
    """Making one writes nothing: `store.facts.save()` keeps the revisions that it pinned."""

    def __init__(self, name: str, whole: Experiment, options: Options, computing: bool = True) -> None:
        self.name, self.options = name, options
        self.experiment, self.narrowed = narrow(whole, options)
        self.folder = options.out / name
        self.store = Store(options.out / OWN_RECORDS)
        found = manifests.find(self.folder)
        self.previous = found if found and found.records == OWN_RECORDS else None
        self.bundled = None if self.previous else found
        self.stand_ins = dict(self.previous.snapshots) if self.previous else {}
        self.questions = {dataset.id: self._questions(dataset) for dataset in self.experiment.datasets}
        self.engine = self._engine(computing)
        self.models = [self._resolve(model) for model in self.experiment.models]
        self.recipes = {model.id: self._recipe(model) for model in self.models}
        self.judge = self._judge(whole)

    def has_traces(self) -> bool:
        return any(self.store.files(recipe.scope(Trace)) for recipe in self.recipes.values())

    def fingerprint(self) -> str:
        """Changes with anything that could change an output, cotdyn's own code included."""
        code = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".html", ".js", ".css")]
        files = sorted([*code, *SHIPPED.glob("published/*"), *SHIPPED.glob("prompts/*")])
        settings = self.experiment.model_dump(mode="json", exclude={"models": True, "datasets": {"__all__": {"file"}}})
        models = [model.model_dump(mode="json", exclude={"source"}) for model in self.models]
        ids = [recipe.scope(kind).id for recipe in self.recipes.values() for kind in MODEL_KINDS]
        ids += [scope.id for scope in self.questions.values()]
        return digest(list(map(file_digest, files)), settings, models, ids, self.narrowed, self.judge.identity)

    def _resolve(self, model: Model) -> Resolved:
        return resolve(model, self.store.facts.recall, self.engine.device)

    def _recipe(self, model: Resolved) -> Recipe:
        """Format 1 also holds probes with a wrong space before the label. They stand in where there is no engine."""
        right = Recipe(model, self.engine, self.experiment.steps, touches_label(model.suffix))
        spaced = replace(right, unspaced=False)
        only_spaced = self.store.files(spaced.scope(Probe)) and not self.store.files(right.scope(Probe))
        return spaced if only_spaced and not machine.version(self.engine.name) else right

    def _questions(self, dataset: Dataset) -> Scope[StoredQuestion]:
        """Both routes to a benchmark give the same questions, so --data is needed only once."""
        own = source.fingerprint(dataset, self.options.data)
        if self.options.data and dataset.is_benchmark:
            self.stand_ins[source.fingerprint(dataset, None)] = own
        stand_in = Scope(StoredQuestion, self.stand_ins.get(own, own))
        return stand_in if self.store.files(stand_in) else Scope(StoredQuestion, own)

    def _engine(self, computing: bool) -> EngineId:
        """This machine's, unless it cannot stand in for the one that made the records: then it only reads those."""
        named, needs_gpu = self.options.engine, self.experiment.gpu
        fast = bool(self.previous and self.previous.engine.fast) if self.options.fast is None else self.options.fast
        default = FOR_GPUS if needs_gpu or (machine.has_cuda() and machine.version(FOR_GPUS)) else REFERENCE
        device = "cuda" if needs_gpu or machine.has_cuda() else "cpu"
        own = EngineId.here(named or self.experiment.engine or default, device, fast)
        earlier = replace(self.previous.engine, fast=fast) if self.previous else own
        only_reads = not computing or not own.versions[own.name]
        if only_reads and named in (None, earlier.name):
            return earlier
        if earlier.on_gpu and not machine.has_cuda() and not named:
            return earlier
        if computing and earlier.key() != own.key():
            say(f"Earlier records were made by {earlier}. They are kept, but this run, on {own}, makes its own.")
        return own

    def _judge(self, whole: Experiment) -> Setup:
        settings, model = self.experiment.judge, None
        if JUDGES[settings.kind].loads_model:
            listed = [model for model in whole.models if settings.model in (None, model.id)]
            model = self._resolve(listed[0] if listed else Model(**model_entry({"source": settings.model}, Path())))
        cues = {cue.id: cue for cue in self.experiment.cues}
        return Setup(JUDGES[settings.kind], settings, cues, self.engine, model)
