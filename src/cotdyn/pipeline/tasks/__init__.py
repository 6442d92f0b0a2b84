"""The tasks of a run, in the order in which a model does them. Each makes one kind of record."""

from collections.abc import Collection
from itertools import groupby

from cotdyn.controls.planning import Continuation, CotProbe, PaddedQuestionProbe, QuestionProbe
from cotdyn.engines import REFERENCE
from cotdyn.pipeline import Stage
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.tasks.edits import Continue, ProbeContinued, ProbeEdits, ProbePadded
from cotdyn.pipeline.tasks.released import GenerateAndProbeBoth, ProbeAsReleased
from cotdyn.pipeline.tasks.traces import AnswerWithoutCot, Generate, GenerateAndProbe, ProbeTraces
from cotdyn.pipeline.tasks.work import Task
from cotdyn.text.readout import Readout


def tasks_of(run: Run, stages: Collection[Stage]) -> list[Task]:
    """Return the tasks of these stages.

    Those that need the reference engine come last, so that each engine is loaded once.
    """
    probes_as_released = Stage.PROBE in stages and Readout.RELEASED in run.readouts
    edit_kinds = set()
    if Stage.CONTROLS in stages:
        edit_kinds = {kind for control in run.controls for kind in control.makes}

    tasks: list[Task] = []
    if Stage.GENERATE in stages:
        if probes_as_released and run.engine.name == REFERENCE:
            tasks.append(GenerateAndProbeBoth())
        elif Stage.PROBE in stages:
            tasks.append(GenerateAndProbe())
        else:
            tasks.append(Generate())
    if Stage.PROBE in stages:
        tasks.extend([ProbeTraces(), AnswerWithoutCot()])
    if CotProbe in edit_kinds or QuestionProbe in edit_kinds:
        tasks.append(ProbeEdits())
    if Continuation in edit_kinds:
        tasks.extend([Continue(), ProbeContinued()])
    if probes_as_released:
        tasks.append(ProbeAsReleased())
    if PaddedQuestionProbe in edit_kinds:
        # The first pass finds the probes that land on padding. The second reads those again, by
        # the other rule for what a pad token attends to.
        tasks.extend([ProbePadded(), ProbePadded()])
    return tasks


def by_engine(run: Run, tasks: list[Task]) -> list[list[Task]]:
    """Split the tasks where the engine changes, since an engine may need a process of its own."""
    groups = groupby(tasks, lambda task: task.engine or run.engine.name)
    return [list(group) for _, group in groups]
