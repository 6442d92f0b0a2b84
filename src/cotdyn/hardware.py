"""Note which GPUs made each model's records. Keys leave that out, but results repeat only on the same kind."""

from collections import Counter

from cotdyn import machine
from cotdyn.models import Resolved
from cotdyn.progress import warn
from cotdyn.run import Run


def note(run: Run, model: Resolved) -> None:
    """Call before the model computes."""
    if run.engine.device != "cuda":
        return
    here = ", ".join(f"{count} × {name}" for name, count in sorted(Counter(g.name for g in machine.gpus()).items()))
    if others := [name for name in used(run, model) if name != here]:
        warn(
            f"{model.id} has records made on {'; '.join(others)}, and now runs on {here}. Both are valid samples, but "
            "the run will not repeat exactly. To keep to one kind, stop and choose it (Slurm: GPU_TYPE and GPUS)."
        )
    run.store.mark(_subject(run, model), here)


def used(run: Run, model: Resolved) -> list[str]:
    return run.store.marks(_subject(run, model))


def forget(run: Run, model: Resolved) -> None:
    run.store.forget(_subject(run, model))


def _subject(run: Run, model: Resolved) -> str:
    return f"gpus-{run.scopes(model)['traces']}"
