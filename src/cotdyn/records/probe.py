"""A trace's probes: each label's log-probability before the CoT, and after each of its steps."""

from dataclasses import replace

from cotdyn.engines import REFERENCE
from cotdyn.records.record import ModelRecord, Recipe


class Probe(ModelRecord):
    KIND, JOINED_BY, VERSION = "probes", "probe_key", 1
    JOINS = ("logprobs",)
    logprobs: list[list[float]]  # (steps + 1, labels); NaN beyond the context

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        suffix = [recipe.model.suffix, "no space"] if recipe.unspaced else recipe.model.suffix
        return [Probe.VERSION, recipe.weights, recipe.engine.key(), recipe.model.thinking, suffix]


class ReleasedProbe(ModelRecord):
    """As the authors' released script reads them. Its key is the trace's digest, then the labels."""

    KIND, JOINED_BY, VERSION = "released", "stored_key", 1
    JOINS = ("logprobs", "on_padding")
    logprobs: list[list[float]]
    on_padding: list[bool]

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model, engine = recipe.model, replace(recipe.engine, name=REFERENCE)
        script = [model.thinking, model.format.marks, model.released_batch_size, model.released_padding]
        return [ReleasedProbe.VERSION, recipe.weights, engine.key(), script]
