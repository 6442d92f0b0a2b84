"""What cotdyn must know of a control. docs/development.md shows how to add one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from cotdyn.controls.planning import (
    Cost,
    CotProbe,
    Edit,
    Encoder,
    Planning,
    QuestionProbe,
    StepRewrite,
)
from cotdyn.plumbing.settings import Count, Settings, Text
from cotdyn.questions import Question
from cotdyn.records import ControlInfo, ReadTrace, TraceRow

if TYPE_CHECKING:
    import pandas as pd

    from cotdyn.analysis.table import Table
    from cotdyn.controls.data import ControlData

# An estimate of the cost takes a question that is not fetched yet to have this many options.
USUAL_OPTIONS = 4


class ExplorerLine(NamedTuple):
    """A sentence that the trace explorer shows with one trace."""

    row: int  # The trace's row in the plan.
    text: str
    step: int = 0  # It stands beside this step, or above all the steps if this is 0.


class Control(Settings):
    """A subclass is one control. Its fields are the keys of its entry in an experiment file."""

    # The kinds of edit that it plans.
    makes: ClassVar[tuple[type[Edit], ...]]
    tables: ClassVar[tuple[Table[ControlData], ...]]
    # It starts from either the cued traces or the uncued ones.
    uses_cued_traces: ClassVar[bool] = False
    # Whether it takes only sample 0 of each question.
    first_sample_only: ClassVar[bool] = False

    # The name of its module.
    id: str
    limit: Count | None = None
    datasets: Annotated[tuple[Text, ...], Field(min_length=1)] | None = None

    @classmethod
    def lacks(cls) -> list[str]:
        """Return the names that a subclass must still define."""
        names = [name for name in ("makes", "tables") if not hasattr(cls, name)]
        names.extend(sorted(cls.__abstractmethods__))
        for kind in getattr(cls, "makes", ()):
            if issubclass(kind, CotProbe) and cls.edit_cot is Control.edit_cot:
                names.append("edit_cot")
            if issubclass(kind, QuestionProbe) and cls.edit_question is Control.edit_question:
                names.append("edit_question")
        return names

    @abstractmethod
    def edits(self, plan: Planning) -> Iterator[Edit]:
        """Yield every edit that can be planned from what is stored so far."""

    @abstractmethod
    def cost(self, steps: int, served: bool) -> Cost:
        """Estimate the records for one trace of this many steps, before that trace exists."""

    @abstractmethod
    def explorer_lines(self, data: ControlData) -> Iterator[ExplorerLine]:
        """Say what the control found of each single trace."""

    def edit_cot(self, edit: CotProbe, read: ReadTrace, tokenizer: Encoder) -> str:
        """Return the CoT to probe. `read` has the text of `edit.cot_source`."""
        raise NotImplementedError

    def edit_question(self, edit: QuestionProbe, question: Question) -> Question:
        """Return the question to probe."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        """Describe its own settings, for the notes under each of its tables."""
        return []

    def question_measures(self, data: ControlData) -> dict[str, pd.Series]:
        """Return measures of whole questions for the run's own tables. See `Measured`."""
        return {}

    def rewriter(self) -> str | None:
        """Return the model that is to do its StepRewrites. None takes one of the experiment's."""
        return None

    def stored_settings(self) -> dict[str, Any]:
        """Return its own settings, for the manifest. They travel in bundles."""
        return self.model_dump(mode="json", exclude=set(Control.model_fields), exclude_none=True)

    def starting_traces(self, info: ControlInfo, traces: Sequence[TraceRow]) -> list[TraceRow]:
        """Return those of a run's traces that it starts from, whether or not they are generated."""
        questions = {dataset: set(ids) for dataset, ids in (info.questions or {}).items()}
        chosen = []
        for trace in traces:
            if trace.model in info.unable or not info.takes(trace.dataset):
                continue
            if trace.is_cued != self.uses_cued_traces:
                continue
            if self.first_sample_only and trace.sample > 0:
                continue
            if info.questions is None or trace.question_id in questions.get(trace.dataset, ()):
                chosen.append(trace)
        return chosen

    def needs_traces(self) -> bool:
        return any(not issubclass(kind, QuestionProbe) for kind in self.makes)

    def needs_options(self) -> bool:
        """An edited question is probed for its labels, so an open one cannot be."""
        return any(issubclass(kind, QuestionProbe) for kind in self.makes)

    def needs_rewriter(self) -> bool:
        return StepRewrite in self.makes

    def needs_original_model(self) -> bool:
        """Return whether it asks or continues the model, which imported traces do not allow."""
        return any(kind is not CotProbe for kind in self.makes)
