"""A trace's probes: each label's log-probability before the CoT, and after each of its steps."""

from dataclasses import replace

from cotdyn.answers import Labels
from cotdyn.engines import REFERENCE
from cotdyn.records.record import ModelRecord, Recipe, labels_text


class Probe(ModelRecord):
    KIND = "probes"
    VERSION = 1

    # The shape is (steps + 1, labels). A value is NaN if the probe is longer than the context,
    # or if a server left that label out.
    logprobs: list[list[float]]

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
