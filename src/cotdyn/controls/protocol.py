"""What cotdyn must know of a control."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from cotdyn.analysis.table import Table
from cotdyn.controls.data import ControlData


class ExplorerLine(NamedTuple):
    """A sentence that the trace explorer shows with one trace."""

    row: int  # The trace's row in the plan.
    text: str
    step: int = 0  # It stands beside this step, or above all the steps if this is 0.


class Control(ABC):
    name: str
    tables: tuple[Table[ControlData], ...]

    @abstractmethod
    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        """Say what the control found of each single trace."""

    def notes(self, data: ControlData) -> list[str]:
        """Describe its settings in this run. Each of its tables has these notes."""
        info = data.info
        lines = []
        if info.rewriter:
            lines.append(f"Rewritten by {info.rewriter}.")
        if info.continuations:
            lines.append(
                f"{info.continuations} continuations from each place; a greedy model's at "
                "temperature 0.6."
            )
        if info.datasets:
            lines.append(f"On {', '.join(info.datasets)} alone.")
        if info.questions:
            most = max(len(questions) for questions in info.questions.values())
            lines.append(f"On at most {most} questions a dataset.")
        for model, reason in info.unable.items():
            lines.append(f"{model} is left out: {reason}.")
        return lines
