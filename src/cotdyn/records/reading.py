"""A reading says where a trace's CoT and steps lie, and what its answer is.

It is stored so that tables need no text.
"""

from itertools import pairwise
from typing import NamedTuple

from cotdyn.plumbing import PACKAGE, file_digest
from cotdyn.records.record import ModelRecord, Recipe
from cotdyn.records.trace import Trace

# The source files that decide a reading. Readings take seconds to make, so any edit to these makes
# them again. Probes and verdicts are made again only for the traces that then read differently.
READER = (
    "stages/read.py",
    "answers/*.py",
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
    # Whether the response holds "Answer:", as the released script demands.
    literal: bool
    probe_key: str
    cot_key: str
    # The visible reply follows the CoT. Its key is empty if it only states the answer. Both are
    # null in older bundles.
    reply_start: int | None = None
    reply_key: str | None = None
    # Whether most of the steps that the model numbered are merged. It is null in older bundles.
    merged_steps: bool | None = None

    @staticmethod
    def key_of(trace_digest: str, finish: str) -> str:
        """Return a reading's key. The same text reads differently if it was cut off."""
        return trace_digest if finish in FINISHED else f"{trace_digest}, cut off"

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        files = [path for pattern in READER for path in sorted(PACKAGE.glob(pattern))]
        return [[file_digest(path) for path in files], recipe.scope(Trace).id, recipe.steps]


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
