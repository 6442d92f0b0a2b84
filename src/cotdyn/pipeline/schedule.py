"""The tasks of a run, in the order in which a model does them."""

from collections.abc import Collection
from itertools import groupby

from cotdyn.engines import REFERENCE
from cotdyn.pipeline import Stage
from cotdyn.pipeline.controls import Continuing, ProbingContinued, ProbingEdits, ProbingPadded
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.tasks import (
    Generating,
    GeneratingAndProbing,
    GeneratingAndProbingBoth,
    Probing,
    ProbingAsReleased,
    Task,
)

# Those that need the reference engine come last, so that each engine loads once.
TASKS: tuple[Task, ...] = (
    *(Generating(), Probing(), ProbingEdits(), Continuing(), ProbingContinued()),
    *(ProbingAsReleased(), ProbingPadded()),
    ProbingPadded(),  # again, by the other rule, for the rows that the first found to be read on padding
)


def tasks_of(run: Run, stages: Collection[Stage]) -> list[Task]:
    controls = {control.id for control in run.controls}
    tasks = [
        task
        for task in TASKS
        if task.stage in stages and (run.reads_as_released or not task.released)
    ]
    tasks = [task for task in tasks if not task.controls or controls & set(task.controls)]
    both = run.reads_as_released and run.engine.name == REFERENCE
    at_once = GeneratingAndProbingBoth() if both else GeneratingAndProbing()
    return [
        at_once if Stage.PROBE in stages and type(task) is Generating else task for task in tasks
    ]


def turns_of(run: Run, tasks: list[Task]) -> list[list[Task]]:
    """Each engine gets a turn, and where it needs one a process, of its own."""
    return [list(turn) for _, turn in groupby(tasks, lambda task: task.engine or run.engine.name)]
