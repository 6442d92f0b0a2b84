"""The records that the controls store.

A continuation needs no kind of its own. It is a trace, and is read and probed like any other.
"""

from dataclasses import replace

from cotdyn.engines import REFERENCE
from cotdyn.records.probe import Probe
from cotdyn.records.record import ModelRecord, Recipe, Record


class EditProbe(ModelRecord):
    """The probe after an edited CoT, or the no-CoT probes of an edited question.

    An edited CoT has one row of log-probabilities. An edited question has two: one after our
    suffix, and one after the released script's.
    """

    KIND = "edits"
    VERSION = 1

    logprobs: list[list[float]]
    # Only an open answer has this. `OpenProbes` explains it.
    greedy: list[int] | None = None

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.scorer
        prompting = [model.system, model.template_args, model.format.key()]
        is_steered = bool(model.opening or model.think_budget)
        return [EditProbe.VERSION, Probe.covers(recipe), prompting, is_steered]


class PaddedProbe(ModelRecord):
    """The no-CoT probes with both suffixes, read from a left-padded row."""

    KIND = "padded"
    VERSION = 1

    logprobs: list[list[float]]
    # For each suffix, whether the position that the released script reads is a pad token.
    on_padding: list[bool]
    pad_tokens: int

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        on_reference_engine = replace(recipe, engine=replace(recipe.engine, name=REFERENCE))
        return [PaddedProbe.VERSION, EditProbe.covers(on_reference_engine)]


class Rewrite(Record):
    """One step of a CoT in another model's words. That model and its prompt decide the scope."""

    KIND = "rewrites"
    VERSION = 1
    TEXTS = ("text",)

    digest: str
    text: str
    # Why it cannot be used: "cut off", "empty", "unchanged" or "answers". It is empty if it can.
    fault: str
