"""Note which GPUs made each model's records. Keys leave that out, but results repeat only on the same kind."""

from collections import Counter

from cotdyn.plumbing import machine, warn
from cotdyn.records import Recipe, Trace
from cotdyn.store.facts import Facts


def subject(recipe: Recipe) -> str:
    """Under which `Facts` lists them."""
    return f"gpus-{recipe.scope(Trace).id}"


def warn_of_a_mix(facts: Facts, recipe: Recipe) -> None:
    if recipe.engine.on_gpu and (
        others := [name for name in facts.marks(subject(recipe)) if name != _here()]
    ):
        cause = (
            f"{recipe.model.id} has records made on {'; '.join(others)}, and now runs on {_here()}."
        )
        cure = "To keep to one kind, stop and choose it (Slurm: GPU_TYPE and GPUS)."
        warn(f"{cause} Both are valid samples, but the run will not repeat exactly. {cure}")


def note(facts: Facts, recipe: Recipe) -> None:
    """Call once the model has made a record: a job that fails to load has used no GPU."""
    if recipe.engine.on_gpu:
        facts.mark(subject(recipe), _here())


def _here() -> str:
    return ", ".join(
        f"{count} × {name}"
        for name, count in sorted(Counter(g.name for g in machine.gpus()).items())
    )
