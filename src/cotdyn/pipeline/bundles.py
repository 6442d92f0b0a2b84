"""Open a bundle's records, and give it the questions that it only names."""

from pathlib import Path

from cotdyn.config.options import Options
from cotdyn.pipeline import by_id
from cotdyn.pipeline.describing import describe_judge
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.run import Run
from cotdyn.questions import BENCHMARKS, Dataset, dataset_entry, source
from cotdyn.records import OWN_RECORDS, Manifest, Scope, StoredQuestion
from cotdyn.store import Store
from cotdyn.store.bundle import Bundle


def open_for(run: Run, bundle: Bundle) -> Joined:
    """Unpack a bundle, and join the part of it that the run's options choose."""
    bundle.extract(run.options.out)
    manifest = bundle.manifest
    models = {model.id for model in run.experiment.models}
    datasets = {dataset.id for dataset in run.experiment.datasets}
    changes: dict[str, object] = {
        "models": [model for model in manifest.models if model.id in models],
        "datasets": [dataset for dataset in manifest.datasets if dataset.id in datasets],
        "paired": manifest.paired if models.issuperset(manifest.paired or ()) else None,
        "note": run.experiment.note,
        "narrowed": run.narrowed,
        "monitorability": run.experiment.monitorability,
    }
    if run.options.judge:
        changes["judge"] = describe_judge(run)
    manifest = manifest.model_copy(update=changes)
    supply_questions(manifest, run.options)
    return Joined.of_manifest(manifest, run.options.out)


def absent_questions(manifest: Manifest, options: Options) -> list[str]:
    """Return the datasets whose questions the records only name, and nothing here supplies."""
    absent = manifest.by_id.keys() - supply_questions(manifest, options)
    return [dataset.id for dataset in manifest.datasets if dataset.id in absent]


def supply_questions(manifest: Manifest, options: Options) -> list[str]:
    """Store the questions that a bundle only names. Return the datasets that it now has."""
    store = Store(options.out / manifest.records)
    supplied = []
    for name in manifest.by_id:
        if name in BENCHMARKS and not store.files(by_id.scope(name)):
            planned = store.records(manifest.planned)
            asked = {row.question_id for row in planned if row.dataset == name}
            questions = [each for each in _benchmark(name, options) if each.key in asked]
            if questions:
                store.put(by_id.scope(name), questions)
        if name in BENCHMARKS and store.files(by_id.scope(name)):
            supplied.append(name)
    return supplied


def _benchmark(name: str, options: Options) -> list[StoredQuestion]:
    """Return a benchmark's questions, from an earlier run in this folder or from --data."""
    dataset = Dataset(**dataset_entry({"id": name}, Path(), ()))
    scope = Scope(StoredQuestion, source.fingerprint(dataset, options.data))
    stored = list(Store(options.out / OWN_RECORDS).records(scope))
    if stored or not options.data:
        return stored
    return [StoredQuestion.of(question) for question in source.read(dataset, options.data)]
