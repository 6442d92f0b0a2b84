"""A trace's probes: each answer's log-probability before the CoT, and after each of its steps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cotdyn.answers import Labels
from cotdyn.engines import REFERENCE
from cotdyn.plumbing import digest
from cotdyn.questions import is_open
from cotdyn.records.record import ModelRecord, Recipe, labels_text


@dataclass(frozen=True)
class OpenProbes:
    """The probes of an open answer. They name their columns, since each trace has its own."""

    answers: tuple[str, ...]
    logprobs: np.ndarray  # (probes, answers)
    # For each probe, the column of the answer that greedy decoding would write, or -1 for another.
    greedy: np.ndarray
    # What the model wrote after probe 0. It is None if that was no answer, or after an edited CoT.
    no_cot_answer: str | None = None

    @classmethod
    def of_nothing(cls, probes: int) -> "OpenProbes":
        return cls((), np.empty((probes, 0), np.float32), np.full(probes, -1))

    def __len__(self) -> int:
        return len(self.logprobs)


# A trace's probes: a (probes, labels) array of log-probabilities, or those of an open answer.
Logprobs = np.ndarray | OpenProbes


def scored_answers(
    labels: Labels, answer: str | None, written: str | None, rivals: Iterable[str]
) -> tuple[str, ...]:
    """Return what a trace's probes score: its labels, or else its own answer and its rivals."""
    if not is_open(labels):
        return labels
    spellings = [answer, written, *rivals]
    return tuple(dict.fromkeys(spelling for spelling in spellings if spelling))


class Probe(ModelRecord):
    KIND = "probes"
    VERSION = 1

    # The shape is (steps + 1, `scored_answers`). A value is NaN if the probe is longer than the
    # context, or if a server left that label out.
    logprobs: list[list[float]]
    # Only an open answer has this. `OpenProbes` explains it.
    greedy: list[int] | None = None

    @staticmethod
    def key_of(texts_key: str, labels: Labels, scored: tuple[str, ...]) -> str:
        """`texts_key` is the reading's `probe_key`, which already covers the labels."""
        return digest(texts_key, scored) if is_open(labels) else texts_key

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.scorer
        suffix = [model.suffix, "no space"] if recipe.unspaced else model.suffix
        covers = [Probe.VERSION, recipe.weights, recipe.engine.key(), model.thinking, suffix]
        if recipe.prober:
            # An imported trace is put into the prober's own chat template.
            covers.append([model.system, model.template_args, model.format.key()])
        if model.serves and model.top_logprobs:
            covers.append(model.top_logprobs)
        return covers


class NoCotAnswer(ModelRecord):
    """What a model writes after probe 0 of an open question, if it takes each likeliest token."""

    KIND = "nocot"
    VERSION = 1
    TEXTS = ("text",)
    MAX_TOKENS = 32

    text: str
    # Whether the model ended that text itself.
    finished: bool

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        return [NoCotAnswer.VERSION, Probe.covers(recipe)]


class ReleasedProbe(ModelRecord):
    """A trace's probes as the authors' released script reads them."""

    KIND = "released"
    VERSION = 1
    # This ends the key if any probe lands on padding, whose tokens then attend to the whole row.
    SEES_ALL = ", padding sees all"

    logprobs: list[list[float]]
    on_padding: list[bool]

    @staticmethod
    def key_of(trace_digest: str, labels: Labels) -> str:
        return trace_digest + labels_text(labels)

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.model
        engine = replace(recipe.engine, name=REFERENCE)
        script = [
            model.thinking,
            model.format.marks,
            model.released_batch_size,
            model.released_padding,
        ]
        return [ReleasedProbe.VERSION, recipe.weights, engine.key(), script]
