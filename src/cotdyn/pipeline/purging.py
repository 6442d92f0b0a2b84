"""Delete a run's traces and probes."""

from cotdyn.config import imported
from cotdyn.errors import CotdynError
from cotdyn.pipeline import hardware, ledger, stored_questions
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.stamp import Stamp
from cotdyn.records import CONTROL_KINDS, MODEL_KINDS, Draft, Scope, Trace
from cotdyn.store import manifests


def require_clear_dtype(run: Run) -> None:
    """Refuse to guess which dtype's records are meant."""
    if run.earlier_dtypes and not run.options.dtype:
        raise CotdynError("Nothing was deleted. Say whose records to delete, with --dtype.")


def size(run: Run) -> int:
    """Return how many bytes a purge would delete."""
    return sum(path.stat().st_size for scope in _scopes(run) for path in run.store.files(scope))


def runs_sharing(run: Run) -> list[str]:
    """Return the other runs that would lose records too."""
    scopes = _scopes(run)
    others = manifests.read_all(run.options.out).values()
    return [
        other.name for other in others if other.name != run.name and scopes & set(other.scopes())
    ]


def purge(run: Run) -> None:
    for scope in _scopes(run):
        run.store.delete(scope)
    for recipe in run.recipes.values():
        run.store.delete(Draft.scope(recipe.scope(Trace)))
        run.facts.forget(hardware.subject(recipe))
        if recipe.model.served_model_file:
            recipe.model.served_model_file.unlink(missing_ok=True)
    if run.earlier_dtypes:
        return  # The folder's tables and manifest are those of another dtype's records.
    Stamp(run.options.out, run.options.figures, run.name).clean()
    if not run.narrowed:
        for name in (manifests.NAME, imported.NAME, ledger.NAME):
            (run.folder / name).unlink(missing_ok=True)


def _scopes(run: Run) -> set[Scope]:
    scopes: set[Scope] = set()
    for recipe in run.recipes.values():
        scopes.update(recipe.scope(kind) for kind in (*MODEL_KINDS, *CONTROL_KINDS))
        # An import's questions are its own. Those of a dataset serve every run.
        if recipe.model.imported:
            for dataset in run.experiment.datasets:
                scopes.add(stored_questions.imported_scope(run.name, recipe.model.id, dataset.id))
    # A rewriter's scope holds the steps of every model, so it goes only when they all go.
    if not run.narrowed:
        scopes.update(rewriter.scope for rewriter in run.rewriters.values())
        if run.previous and not run.earlier_dtypes:
            scopes.update(control.scope for control in run.previous.controls if control.rewriter)
    return scopes
