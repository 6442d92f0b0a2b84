"""Note which GPUs made each model's records. Keys leave that out, but results repeat only on the same kind."""

from collections import Counter

from cotdyn.models.resolve import Resolved
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import machine
from cotdyn.plumbing.progress import warn


def warn_of_a_mix(run: Run, model: Resolved) -> None:
    if run.engine.device == "cuda" and (others := [name for name in used(run, model) if name != _here()]):
        warn(
            f"{model.id} has records made on {'; '.join(others)}, and now runs on {_here()}. Both are valid samples, "
            "but the run will not repeat exactly. To keep to one kind, stop and choose it (Slurm: GPU_TYPE and GPUS)."
        )


def note(run: Run, model: Resolved) -> None:
    """Call once the model has made a record: a job that fails to load has used no GPU."""
    if run.engine.device == "cuda":
        run.store.mark(_subject(run, model), _here())


def _here() -> str:
    return ", ".join(f"{count} × {name}" for name, count in sorted(Counter(g.name for g in machine.gpus()).items()))


def used(run: Run, model: Resolved) -> list[str]:
    return run.store.marks(_subject(run, model))


def forget(run: Run, model: Resolved) -> None:
    run.store.forget(_subject(run, model))


def _subject(run: Run, model: Resolved) -> str:
    return f"gpus-{run.scopes(model)['traces']}"
