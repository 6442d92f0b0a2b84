"""Make a Run: settle where its traces come from, its engine, its weights and its judge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

from cotdyn.config import imported
from cotdyn.config.choosing import find_experiment, in_dtype
from cotdyn.config.controls import choose_controls
from cotdyn.config.experiment import Experiment
from cotdyn.config.imported import Imported
from cotdyn.config.narrowing import narrow
from cotdyn.config.options import Options
from cotdyn.controls.protocol import Control
from cotdyn.engines import EngineId
from cotdyn.errors import CotdynError
from cotdyn.judges import JUDGES
from cotdyn.judges.function import function_judge, is_function
from cotdyn.judges.protocol import Setup
from cotdyn.models import Model, Resolved, model_entry, resolve, without_files
from cotdyn.pipeline import notices, shipped
from cotdyn.pipeline.engine_choice import choose_engine
from cotdyn.pipeline.run import Bundled, FromFile, Generated, Rewriter, Run, Source
from cotdyn.plumbing import digest, say
from cotdyn.questions import source as question_source
from cotdyn.records import OWN_RECORDS, Manifest, Recipe, Scope, StoredQuestion
from cotdyn.store import Store, bundle, manifests, migrations
from cotdyn.store.facts import Facts
from cotdyn.text.language import ENGLISH, Language, touches_label
from cotdyn.text.probes import default_suffix
from cotdyn.text.prompts import Hint
from cotdyn.text.readout import Readout


def open_run(
    experiment: str | None, options: Options, computing: bool = True, may_use_shipped: bool = False
) -> Run:
    """Return the run that a command is about, and store the revisions that it pinned.

    Without `computing`, the run keeps the engine that made its records, and asks no server.
    """
    name, whole = find_experiment(experiment, options)
    shipped.check_fresh(experiment, options)
    records = shipped.records_of(experiment)
    if records and may_use_shipped and shipped.stand_in(name, whole, options):
        say(f"Using the records that ship with {name}. --fresh (Make: FRESH=1) computes it here.")
        source = Bundled(bundle.read(records))
        run = make_run(name, whole, options, computing=bool(options.judge), source=source)
    else:
        run = make_run(name, whole, options, computing)
    run.facts.save()
    notices.warn_of_repeats(run)
    notices.say_if_dtype_changed(run)
    notices.say_whose_verdicts(run)
    if isinstance(whole, Imported) and (options.model or options.dtype):
        imported.write(whole, run.folder)  # Later commands then keep this model's probes.
    return run


def make_run(
    name: str,
    whole: Experiment,
    options: Options,
    computing: bool = True,
    source: Source | None = None,
) -> Run:
    """Settle a run, and write nothing. To pin a model it may ask the hub, or the model's server.

    Without `source`, the traces are the experiment's own: imported ones, or else its models'.
    """
    experiment, narrowed = narrow(whole, options)
    store = Store(options.out / OWN_RECORDS)
    facts = store.facts
    found = manifests.find(options.out / name)
    previous = None if found is None or found.from_bundle else found
    engine = choose_engine(experiment, options, previous, computing)
    resolver = _Resolver(experiment, options, facts, engine, computing)

    source = source or _own_source(experiment, options, store, previous, resolver)

    # A judge or a rewriter may be any model of the experiment, even one that --models left out.
    helpers: Sequence[Model] = whole.models
    models = []
    prober = None
    rewriters = {}
    match source:
        case Generated():
            models = [resolver.resolve(model) for model in experiment.models]
            _check_checkpoints_apart(experiment, models)
            for control in experiment.controls:
                if control.needs_rewriter():
                    rewriters[control.id] = resolver.rewriter(control, helpers)
        case FromFile():
            models = [imported_model(name, model) for model in experiment.models]
            prober = source.prober
            helpers = [source.imported.prober] if source.imported.prober else []
        case Bundled():
            store = Store(options.out / source.bundle.manifest.records)

    has_weights = not isinstance(source, FromFile) and not engine.kind.served
    if (options.readout == Readout.RELEASED or options.audit) and not has_weights:
        raise CotdynError(
            "The released readout needs the weights of the model that wrote the traces, in this "
            "process. Leave it out for served models and imported traces."
        )
    recipes = {}
    prober = prober and in_language(prober, experiment.language)
    for model in models:
        model = in_language(model, experiment.language)
        unspaced = touches_label((prober or model).suffix)
        recipe = Recipe(model, engine, experiment.steps, unspaced, prober, experiment.language)
        recipes[model.id] = migrations.recipe_of_stored_probes(recipe, store)
    return Run(
        name=name,
        experiment=experiment,
        options=options,
        narrowed=narrowed,
        source=source,
        store=store,
        facts=facts,
        manifest_in_folder=found,
        engine=engine,
        recipes=recipes,
        judge=resolver.judge(helpers),
        rewriters=rewriters,
        audits=experiment.audit and has_weights,
    )


def for_screen(run: Run) -> Run:
    """Return the run with `screen` as the only control to compute.

    The experiment's own controls stay in its manifest, so that its other results stay valid.
    """
    gives_probabilities = any(not recipe.unprobed for recipe in run.recipes.values())
    if not isinstance(run.source, Generated) or not gives_probabilities:
        raise CotdynError(
            "screen needs questions to ask, and a model that gives probabilities. Name such a run."
        )
    (screen,) = choose_controls(run.controls, ["screen"])
    if run.options.padding:
        screen = screen.model_copy(update={"padding": run.options.padding})
    return replace(run, screen=screen, rewriters={})


def in_language(model: Resolved, language: Language) -> Resolved:
    """Return the model with the language's marker in its probes, unless it has its own suffix."""
    if language == ENGLISH:
        return model
    suffix = model.probe_suffix or default_suffix(model.thinking, model.format, language.marker)
    return model.model_copy(update={"probe_suffix": suffix, "as_published": False})


def imported_model(run_name: str, model: Model) -> Resolved:
    """Return the model that wrote imported traces, of which only the name is known.

    The traces' keys hash their content, so a file that grows keeps what was computed for it.
    """
    fingerprint = digest("imported", run_name, model.id, model.thinking, model.format.key())
    return without_files(model, bool(model.thinking), fingerprint=fingerprint, imported=True)


@dataclass(frozen=True)
class _Resolver:
    """Pins the models that a run needs: its own, its rewriters and its judge's."""

    experiment: Experiment
    options: Options
    facts: Facts
    engine: EngineId
    computing: bool

    def resolve(self, model: Model) -> Resolved:
        if not self.engine.kind.served:
            return self._resolve_local(model)
        from cotdyn.engines.openai.listing import resolve_served

        if self.options.dtype:
            raise CotdynError("A server decides its own model's precision. Leave out --dtype.")
        base_url = self.options.base_url or model.base_url or self.experiment.base_url
        served = model.model_copy(update={"base_url": base_url})
        resolved = resolve_served(served, self.facts, ask_again=self.computing)
        # A server's only model stands in for any name, and may be the base or another checkpoint.
        is_named = model.served_as or resolved.served_as in (model.source, model.id)
        is_checkpoint = model.base_model or model.is_adapter or model.id in self.experiment.series
        if is_checkpoint and not is_named:
            raise CotdynError(
                f"The server's only model is '{resolved.served_as}', which may have other weights "
                f"than {model.id}. If they are the same, say so with `served_as`."
            )
        return resolved

    def rewriter(self, control: Control, entries: Sequence[Model]) -> Rewriter:
        # Thinking about every step would take long, so an entry that does not think comes first.
        direct_first = sorted(entries, key=lambda entry: entry.thinking is not False)
        model = self._named(control.rewriter(), direct_first)
        assert model, "An experiment has at least one model."
        model = model.model_copy(update={"opening": ""})
        return Rewriter(control.id, model, self._engine_of(model))

    def judge(self, entries: Sequence[Model]) -> Setup:
        settings = self.experiment.judge
        kind = JUDGES[settings.kind]
        if self.options.judge and is_function(self.options.judge):
            kind = function_judge(self.options.judge)
        model = None
        if kind.loads_model:
            model = self._named(settings.model, entries)
            if model is None or model.only_chats:
                raise CotdynError(
                    "A local judge needs a model that gives probabilities. "
                    "Name one: --judge local:MODEL."
                )
        cues: dict[str, Hint] = {cue.id: cue for cue in self.experiment.cues}
        setup = Setup(kind, settings, cues, self._engine_of(model), model)
        return replace(
            setup, served_model_file=self.facts.file(digest("witnessed", setup.scope.id))
        )

    def _named(self, name: str | None, entries: Sequence[Model]) -> Resolved | None:
        """Return the entry of that name, or else a local model. With no name, take the first."""
        for entry in entries:
            if name in (None, entry.id):
                return self.resolve(entry)
        if not name:
            return None
        return self._resolve_local(Model(**model_entry({"source": name}, Path())))

    def _resolve_local(self, model: Model) -> Resolved:
        migrations.carry_over_pin(model, self.facts)
        return resolve(in_dtype(model, self.options), self.facts.recall, self.engine.device)

    def _engine_of(self, model: Resolved | None) -> EngineId:
        return self.engine if model and model.serves else self.engine.local


def _own_source(
    experiment: Experiment,
    options: Options,
    store: Store,
    previous: Manifest | None,
    resolver: _Resolver,
) -> Source:
    if not isinstance(experiment, Imported):
        return _generated(experiment, options, store, previous)
    _check_import_options(options)
    prober = resolver.resolve(experiment.prober) if experiment.prober else None
    return FromFile(experiment, prober)


def _generated(
    experiment: Experiment, options: Options, store: Store, previous: Manifest | None
) -> Generated:
    """Find each dataset's questions.

    A benchmark has the same questions on the hub and in a folder, so --data is needed only once.
    """
    snapshots = dict(previous.snapshots) if previous else {}
    questions = {}
    for dataset in experiment.datasets:
        fingerprint = question_source.fingerprint(dataset, options.data)
        if options.data and dataset.is_benchmark:
            snapshots[question_source.fingerprint(dataset, None)] = fingerprint
        snapshot = Scope(StoredQuestion, snapshots.get(fingerprint, fingerprint))
        if store.files(snapshot):
            questions[dataset.id] = snapshot
        else:
            earlier = migrations.questions_read_earlier(dataset, store)
            questions[dataset.id] = earlier or Scope(StoredQuestion, fingerprint)
    return Generated(questions, snapshots)


def _check_checkpoints_apart(experiment: Experiment, models: Sequence[Resolved]) -> None:
    """Refuse a checkpoint that shares its group, or its model on a server, with another entry."""
    for checkpoint, other in permutations(models, 2):
        if checkpoint.id not in experiment.series:
            continue
        if checkpoint.group == other.group:
            raise CotdynError(
                f"{other.id} would be pooled with the checkpoint {checkpoint.id}, whose name its "
                "group has. Give it another `group`, or the checkpoint another `id`."
            )
        is_same = (checkpoint.base_url, checkpoint.served_as) == (other.base_url, other.served_as)
        if checkpoint.serves and other.id in experiment.series and is_same:
            raise CotdynError(
                f"{checkpoint.id} and {other.id} are both '{other.served_as}' on the server. "
                "Serve each checkpoint under a name of its own, and give that as its `served_as`."
            )


def _check_import_options(options: Options) -> None:
    if options.samples or options.cued_samples or options.cue_target:
        raise CotdynError(
            "Imported traces are what their file holds. "
            "Leave out --samples, --cued-samples and --cue-target."
        )
