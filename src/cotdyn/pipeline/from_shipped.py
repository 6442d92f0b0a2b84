"""Open an experiment's shipped records as a run: some of its models or datasets, perhaps under another judge."""

from pathlib import Path

from cotdyn.pipeline.plan import describe_judge
from cotdyn.pipeline.products import supply_questions
from cotdyn.pipeline.run import Run
from cotdyn.records import Manifest
from cotdyn.store import Store, bundle
from cotdyn.store.join import Joined


def opened(records: Path, run: Run) -> Joined:
    """`run` is one for a judge only. From here on its store is theirs, so that new verdicts lie beside the traces."""
    manifest = _narrowed(bundle.extract(records, run.options.out), run)
    if run.options.judge:
        manifest = manifest.model_copy(update={"judge": describe_judge(run)})
    supply_questions(manifest, run.options)
    run.store = Store(run.options.out / manifest.records)
    return Joined.of_manifest(manifest, run.options.out)


def absent_questions(joined: Joined, run: Run) -> list[str]:
    """The datasets whose questions the records only name, and which neither --data nor an earlier run supplies."""
    absent = joined.manifest.by_id.keys() - supply_questions(joined.manifest, run.options)
    return [data.id for data in joined.manifest.datasets if data.id in absent]


def _narrowed(manifest: Manifest, run: Run) -> Manifest:
    models = {model.id for model in run.experiment.models}
    datasets = {dataset.id for dataset in run.experiment.datasets}
    kept = {
        "models": [model for model in manifest.models if model.id in models],
        "datasets": [data for data in manifest.datasets if data.id in datasets],
        "paired": manifest.paired if models.issuperset(manifest.paired or ()) else None,
        "narrowed": run.narrowed,
    }
    return manifest.model_copy(update=kept)
