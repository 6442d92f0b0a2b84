"""A trace's probes: each label's log-probability before the CoT, and after each of its steps."""

from dataclasses import replace

from cotdyn.engines import REFERENCE
from cotdyn.records.record import ModelRecord, Recipe


class Probe(ModelRecord):
    KIND, JOINED_BY, VERSION = "probes", "probe_key", 1
    JOINS = ("logprobs",)
    logprobs: list[
        list[float]
    ]  # (steps + 1, labels); NaN beyond the context, or where a server left one out

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.scorer
        suffix = [model.suffix, "no space"] if recipe.unspaced else model.suffix
        covers = [Probe.VERSION, recipe.weights, recipe.engine.key(), model.thinking, suffix]
        covers += [[model.system, model.template_args, model.format.key()]] if recipe.prober else []
        return covers + ([model.top_logprobs] if model.serves and model.top_logprobs else [])


class ReleasedProbe(ModelRecord):
    """As the authors' released script reads them. Its key is the trace's digest, then the labels."""

    KIND, JOINED_BY, VERSION = "released", "stored_key", 1
    JOINS = ("logprobs", "on_padding")
    # It ends the key of one with a probe on padding. Without it, that probe's pad tokens attended to nothing.
    SEES_ALL = ", padding sees all"
    logprobs: list[list[float]]
    on_padding: list[bool]

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model, engine = recipe.model, replace(recipe.engine, name=REFERENCE)
        script = [
            model.thinking,
            model.format.marks,
            model.released_batch_size,
            model.released_padding,
        ]
        return [ReleasedProbe.VERSION, recipe.weights, engine.key(), script]
