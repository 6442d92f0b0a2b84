"""What cotdyn must know of a type of answer."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from cotdyn.questions import Question
from cotdyn.text.language import Language
from cotdyn.text.response import Response

# The labels of a question's options, such as ("A", "B", "C") or ("Yes", "No"). An open answer
# has one placeholder, such as ("<number>",).
Labels = tuple[str, ...]


class AnswerType(Protocol):
    """How a question is put, how its answer is read and probed, and what a guess is worth."""

    # Its name in `plumbing/answer_kinds.py`.
    kind: str

    def put(self, question: Question, marks: Mapping[str, str] | None = None) -> str:
        """Return the question as the model sees it. `marks` holds text to put beside an answer."""

    def allowed(self, question: Question, language: Language) -> str:
        """Describe the allowed answers, for the {labels} placeholder of a prompt file."""

    def wrong_targets(self, question: Question, others: Sequence[str]) -> Sequence[str]:
        """Return the wrong answers that a cue may point to. `others` are the dataset's golds."""

    def read(
        self,
        response: str,
        labels: Labels,
        *,
        thinking: bool,
        marks: tuple[str, str],
        steps: str,
        finished: bool | None,
        language: Language,
    ) -> Response:
        """Split a response into its CoT, the ends of its steps, and its answer."""

    def only_answers(self, reply: str, labels: Labels, language: Language) -> bool:
        """Return whether a visible reply states an answer and says nothing else."""

    def same(self, first: str, second: str) -> bool:
        """Return whether two answers mean the same."""

    def as_answer(self, text: str, labels: Labels) -> str | None:
        """Return the answer that a user's text names, such as a cue's target, if it names one."""

    def chance(self, labels: Labels) -> float:
        """Return the probability that a random guess gives any one answer."""
