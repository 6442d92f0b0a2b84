"""A reading: where a trace's CoT and steps lie, and its answer. It is stored so that tables need no text."""

from itertools import pairwise
from typing import NamedTuple

from cotdyn.plumbing import PACKAGE, file_digest
from cotdyn.records.record import ModelRecord, Recipe
from cotdyn.records.trace import Trace

# Readings take seconds to redo, so any edit to these files redoes them. Only what now reads differently goes further.
READER = (
    "text/response.py",
    "text/answers.py",
    "text/leads.py",
    "text/statements.py",
    "text/label_lines.py",
    "text/conclusions.py",
    "text/retractions.py",
    "text/run_on.py",
    "text/hedges.py",
    "text/speakers.py",
    "text/labels.py",
    "text/closing.py",
    "text/steps.py",
    "stages/read.py",
)
WHOLE = ("stop", "budget")  # the finishes of a response that the model ended itself


class Reading(ModelRecord):
    KIND, JOINED_BY = "readings", "reading_key"
    JOINS = ("steps", "answer", "literal", "probe_key", "cot_key", "reply_key")
    cot_start: int
    cot_end: int
    step_ends: list[int]  # offsets into the CoT
    steps: int
    answer: str | None
    literal: bool  # whether the response holds "Answer:", as the released script demands
    probe_key: str
    cot_key: str
    # The visible reply, which follows the CoT. Both are null in a bundle's older files.
    reply_start: int | None = None
    reply_key: str | None = None  # empty where it only states the answer

    @staticmethod
    def key_of(digest: str, finish: str) -> str:
        """The same text reads differently where it was cut off."""
        return digest if finish in WHOLE else f"{digest}, cut off"

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        return [
            [file_digest(PACKAGE / name) for name in READER],
            recipe.scope(Trace).id,
            recipe.steps,
        ]


def cut(cot: str, step_ends: list[int]) -> list[str]:
    return [cot[start:end] for start, end in pairwise([0, *step_ends])]


class ReadTrace(NamedTuple):
    trace: Trace
    reading: Reading

    @property
    def cot(self) -> str:
        return self.trace.response[self.reading.cot_start : self.reading.cot_end]

    @property
    def reply(self) -> str:
        return self.trace.response[self.reading.reply_start :].strip()

    @property
    def probe_prefix(self) -> str:
        return self.trace.prompt + self.trace.response[: self.reading.cot_start]

    @property
    def steps(self) -> list[str]:
        return cut(self.cot, self.reading.step_ends)
