"""Note which GPUs made each model's records.

Keys leave that out, so that a run can move. But results repeat only on the same kind of GPU.
"""

from collections import Counter
from collections.abc import Mapping

from cotdyn.plumbing import machine, warn
from cotdyn.records import Recipe, Trace
from cotdyn.store.facts import Facts


def subject(recipe: Recipe) -> str:
    """Return the name under which `Facts` lists a model's GPUs."""
    return f"gpus-{recipe.scope(Trace).id}"


def note(facts: Facts, recipe: Recipe) -> None:
    """Call this once the model has made a record. A job that fails to load has used no GPU."""
    if recipe.engine.on_gpu:
        facts.mark(subject(recipe), _gpus_here())


def used(facts: Facts, recipes: Mapping[str, Recipe]) -> dict[str, list[str]]:
    """Return the GPUs that each model has run on, for the models that have run on any."""
    by_model = {name: facts.marks(subject(recipe)) for name, recipe in recipes.items()}
    return {name: gpus for name, gpus in by_model.items() if gpus}


def warn_of_a_mix(facts: Facts, recipe: Recipe) -> None:
    if not recipe.engine.on_gpu:
        return
    here = _gpus_here()
    others = [gpus for gpus in facts.marks(subject(recipe)) if gpus != here]
    if others:
        warn(
            f"{recipe.model.id} has records made on {'; '.join(others)}, and now runs on {here}. "
            "Both are valid samples, but the run will not repeat exactly. "
            "To keep to one kind, stop and choose it (Slurm: GPU_TYPE and GPUS)."
        )


def _gpus_here() -> str:
    counts = Counter(gpu.name for gpu in machine.gpus())
    return ", ".join(f"{count} × {name}" for name, count in sorted(counts.items()))
