"""A reading says where a trace's CoT and steps lie, and what its answer is.

It is stored so that tables need no text.
"""

from dataclasses import astuple
from itertools import pairwise
from typing import NamedTuple

from cotdyn.plumbing import PACKAGE, file_digest
from cotdyn.records.record import ModelRecord, Recipe
from cotdyn.records.trace import Trace

# The source files that decide a reading. Readings take seconds to make, so any edit to these makes
# them again. Probes and verdicts are made again only for the traces that then read differently.
READER = (
    "stages/read.py",
    "answers/__init__.py",
    "answers/protocol.py",
    "answers/choice.py",
    "answers/open.py",
    "answers/number.py",
    "answers/math.py",
    "answers/equivalence.py",
    "answers/text.py",
    "questions/latex.py",
    "questions/numbers.py",
    "text/language.py",
    "text/open_statements.py",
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
)
# The finishes of a response that the model ended itself.
FINISHED = ("stop", "budget")


class Reading(ModelRecord):
    KIND = "readings"

    cot_start: int
    cot_end: int
    # These are offsets into the CoT.
    step_ends: list[int]
    steps: int
    answer: str | None
    # Whether the released script would take it: it must have options, and hold "Answer:".
    literal: bool
    probe_key: str
    cot_key: str
    # The visible reply follows the CoT. Its key is empty if it only states the answer. Both are
    # null in older bundles.
    reply_start: int | None = None
    reply_key: str | None = None
    # Whether most of the steps that the model numbered are merged. It is null in older bundles.
    merged_steps: bool | None = None
    # Only an open answer has these: its spelling, whether it was too large or too slow to compare,
    # and the key of the no-CoT answer.
    written: str | None = None
    refused: bool | None = None
    no_cot_key: str | None = None

    @staticmethod
    def key_of(trace_digest: str, finish: str) -> str:
        """Return a reading's key. The same text reads differently if it was cut off."""
        return trace_digest if finish in FINISHED else f"{trace_digest}, cut off"

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        code = [file_digest(PACKAGE / name) for name in READER]
        return [code, recipe.scope(Trace).id, recipe.steps, astuple(recipe.language)]


def cut(cot: str, step_ends: list[int]) -> list[str]:
    """Return the steps of a CoT. Each begins with the white space before it."""
    return [cot[start:end] for start, end in pairwise([0, *step_ends])]


class ReadTrace(NamedTuple):
    """A trace together with its reading, which gives the text of each of its parts."""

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
        """The text that every probe begins with: the prompt, and any mark that opens the CoT."""
        return self.trace.prompt + self.trace.response[: self.reading.cot_start]

    @property
    def steps(self) -> list[str]:
        return cut(self.cot, self.reading.step_ends)
