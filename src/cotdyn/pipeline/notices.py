"""Tell the user what may be unexpected about a run that has just been opened."""

from cotdyn.judges.function import REMARK, FunctionJudge
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import say, warn
from cotdyn.records import Scope, Trace


def say_if_dtype_changed(run: Run) -> None:
    """Someone who leaves out --dtype by mistake must not think that the records are lost."""
    for name, dtype in run.earlier_dtypes.items():
        say(
            f"{name} last ran in {dtype}, and is now in {run.recipes[name].model.dtype}. Each has "
            f"its own records. For the last run's, give --dtype {dtype} (Make: DTYPE={dtype})."
        )


def say_whose_verdicts(run: Run) -> None:
    """A function judges for one command, and not every change to it can be seen."""
    judge = run.judge
    last = run.manifest_in_folder
    if isinstance(judge.kind, FunctionJudge) and run.store.files(judge.scope):
        say(f"Using the stored verdicts of {judge.identity.short_name}. To judge anew, rename it.")
    elif last and last.judge.name.endswith(REMARK) and not run.options.judge:
        warn(
            f"{run.name} was last judged by {last.judge.name}, and now has the judge "
            f"{judge.identity.short_name}. For the stored verdicts, give that function again."
        )


def warn_of_repeats(run: Run) -> None:
    """Warn when samples or models would give identical traces."""
    wanted = run.experiment.samples
    greedy = [model.id for model in run.models if run.samples(model) < wanted]
    if greedy:
        warn(
            f"A greedy model gives the same trace every time, so {', '.join(greedy)} takes one "
            f"sample, not {wanted}. For more, give it a `temperature` above 0."
        )
    first_with_scope: dict[Scope[Trace], str] = {}
    for name, recipe in run.recipes.items():
        first = first_with_scope.setdefault(recipe.scope(Trace), name)
        if first != name:
            warn(
                f"{first} and {name} give the same traces, so they are no independent results. "
                "For repeated sampling, list the model once and set `samples` (--samples)."
            )
