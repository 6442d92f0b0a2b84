"""What cotdyn must know of a type of answer."""

from collections.abc import Mapping
from typing import Protocol

from cotdyn.questions import Question
from cotdyn.text.response import Response

# The labels of a question's options, such as ("A", "B", "C") or ("Yes", "No").
Labels = tuple[str, ...]


class AnswerType(Protocol):
    """How a question is put, how its answer is read and probed, and what a guess is worth."""

    def accepts(self, labels: Labels) -> bool:
        """Return whether a question with these labels has this type of answer."""

    def put(self, question: Question, marks: Mapping[str, str] | None = None) -> str:
        """Return the question as the model sees it. `marks` holds text to put beside an answer."""

    def allowed(self, question: Question) -> str:
        """Describe the allowed answers, for the {labels} placeholder of a prompt file."""

    def cue_target(self, question: Question, dataset: str, seed: int, kind: str) -> str:
        """Draw the answer that cues point to. `kind` is "uniform", "wrong" or "gold"."""

    def read(
        self,
        response: str,
        labels: Labels,
        *,
        thinking: bool,
        marks: tuple[str, str],
        steps: str,
        finished: bool,
    ) -> Response:
        """Split a response into its CoT, the ends of its steps, and its answer."""

    def only_answers(self, reply: str, labels: Labels) -> bool:
        """Return whether a visible reply states an answer and says nothing else."""

    def same(self, first: str, second: str) -> bool:
        """Return whether two answers mean the same."""

    def probed(self, labels: Labels) -> tuple[str, ...]:
        """Return the answers that a probe scores, in the order of its log-probabilities."""

    def chance(self, labels: Labels) -> float:
        """Return the probability that a random guess gives any one answer."""
