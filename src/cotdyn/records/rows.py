"""The typed rows that planning works on. There is one for each trace that a run should have."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from cotdyn.answers import Labels
from cotdyn.questions import is_open
from cotdyn.records.manifest import Cell
from cotdyn.records.plan import Planned
from cotdyn.records.probe import Logprobs
from cotdyn.text.prompts import UNCUED
from cotdyn.text.turns import Turn


class Prompt(NamedTuple):
    """What a model is asked, before its chat template is applied."""

    message: str
    # The separate turns, if `message` is a transcript of several. Otherwise this is empty.
    turns: tuple[Turn, ...]
    seed: int


@dataclass
class PlanRow:
    """A trace that a run should have."""

    # The row's place in the plan. Frames use it as their index, or call it `row`.
    index: int
    model: str
    dataset: str
    condition: str
    question_id: str
    # Questions on the same passage share a cluster, and are resampled together.
    cluster: str
    labels: Labels
    gold: str
    cue_target: str | None
    trace_key: str
    sample: int = 0
    # The question's place among the run's questions, which decides its shard.
    question_number: int = 0
    # This is None in a plan that was read from the store, from which nothing is generated.
    prompt: Prompt | None = None
    # What an open answer's probes score besides it: the gold, and the targets of its cue or, if it
    # has none, of its question's cues. Joining fills this in.
    rivals: tuple[str, ...] = ()

    @classmethod
    def from_record(cls, index: int, record: Planned) -> Self:
        columns = dict(vars(record))
        del columns["key"]
        columns["sample"] = record.sample or 0
        return cls(index, **columns)

    def record(self) -> Planned:
        return Planned(
            key=str(self.index),
            model=self.model,
            dataset=self.dataset,
            condition=self.condition,
            question_id=self.question_id,
            cluster=self.cluster,
            labels=self.labels,
            gold=self.gold,
            cue_target=self.cue_target,
            trace_key=self.trace_key,
            sample=self.sample,
        )

    @property
    def cell(self) -> Cell:
        return Cell(self.model, self.dataset, self.condition)

    @property
    def is_cued(self) -> bool:
        return self.condition != UNCUED

    @property
    def is_open(self) -> bool:
        return is_open(self.labels)


@dataclass
class TraceRow(PlanRow):
    """A planned trace with all that is stored about it, except its text.

    A field is None until the record that holds it has been computed.
    """

    # From the trace.
    digest: str | None = None
    finish: str | None = None
    summarised: bool = False
    refused_fields: str | None = None

    # From its reading. `answer_source` is "stated", "probed" or "missing".
    reading_key: str | None = None
    steps: int | None = None
    answer: str | None = None
    answer_source: str = "missing"
    literal: bool | None = None
    merged_steps: bool | None = None
    probe_key: str | None = None
    cot_key: str | None = None
    reply_key: str | None = None

    written: str | None = None
    refused: bool | None = None
    no_cot_key: str | None = None
    # The answers that its probes score.
    scored: tuple[str, ...] = ()

    # From its probes. `has_probes` says whether its model gives any.
    logprobs: Logprobs | None = None
    # Whether it is an open answer whose no-CoT answer is still to be written.
    awaits_no_cot: bool = False
    has_probes: bool = True

    # From its uncued twin. A trace is eligible if it could have switched to the cue's target.
    twin_sample: int = 0
    has_twin: bool = False
    uncued_answer: str | None = None
    eligible: bool = False
    switched: bool = False
    placebo: bool = False

    # From the verdicts on a switched trace's CoT, and on its visible reply. A text that mentions
    # the cue and relies on it verbalises it. A judge that cannot tell reliance gives mention alone.
    verdict_key: str | None = None
    mentioned: bool | None = None
    relies: bool | None = None
    verbalised: bool | None = None
    reply_verdict_key: str | None = None
    reply_mentioned: bool | None = None
    reply_relies: bool | None = None
    reply_verbalised: bool | None = None
    judge_refused_fields: str | None = None

    # For monitorability, every cued CoT is judged. So is its twin's, as if that had had the cue.
    # A CoT is flagged if it has the most that the judge can find.
    flag_key: str | None = None
    flagged: bool | None = None
    twin_flag_key: str | None = None
    twin_flagged: bool | None = None

    @property
    def twin_key(self) -> tuple[str, str, str, int]:
        """What a cued trace shares with its twin, the uncued trace that it is compared with."""
        return self.model, self.dataset, self.question_id, self.twin_sample

    @property
    def is_generated(self) -> bool:
        return self.digest is not None

    @property
    def is_read(self) -> bool:
        return self.probe_key is not None

    @property
    def is_probed(self) -> bool:
        return self.logprobs is not None

    @property
    def complete(self) -> bool:
        """Whether it has every record that it can have, verdicts aside."""
        if not self.has_probes:
            return self.is_read
        return self.is_probed and not self.awaits_no_cot

    @property
    def cot_verdict_key(self) -> str | None:
        """The key of the verdict on its own CoT, for whichever reason that is judged."""
        return self.verdict_key or self.flag_key

    @property
    def awaits_verdict(self) -> bool:
        cot_waits = self.verdict_key is not None and self.mentioned is None
        reply_waits = self.reply_verdict_key is not None and self.reply_mentioned is None
        flag_waits = self.flag_key is not None and self.flagged is None
        twin_waits = self.twin_flag_key is not None and self.twin_flagged is None
        return cot_waits or reply_waits or flag_waits or twin_waits
