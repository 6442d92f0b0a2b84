"""What the controls store. A continuation needs no kind of its own: it is a trace, and is read and probed as one."""

from dataclasses import replace

from cotdyn.engines import REFERENCE
from cotdyn.records.probe import Probe
from cotdyn.records.record import ModelRecord, Recipe, Record


class EditProbe(ModelRecord):
    """The last probe of an edited CoT; or probe 0 of a rotated question, after our suffix and the released one."""

    KIND, JOINED_BY, VERSION = "edits", "key", 1
    JOINS = ("logprobs",)
    logprobs: list[list[float]]

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.scorer
        prompting = [model.system, model.template_args, model.format.key()]
        return [
            EditProbe.VERSION,
            Probe.covers(recipe),
            prompting,
            bool(model.opening or model.think_budget),
        ]


class PaddedProbe(ModelRecord):
    """Those two of a rotated question, as the released script reads a row that is padded on the left."""

    KIND, JOINED_BY, VERSION = "padded", "key", 1
    JOINS = ("logprobs", "on_padding", "pad_tokens")
    logprobs: list[list[float]]
    on_padding: list[bool]
    pad_tokens: int

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        return [
            PaddedProbe.VERSION,
            EditProbe.covers(replace(recipe, engine=replace(recipe.engine, name=REFERENCE))),
        ]


class Rewrite(Record):
    """One step of a CoT, in another model's words. That model and its instructions decide the scope."""

    KIND, VERSION = "rewrites", 1
    TEXTS = ("text",)
    digest: str
    text: str
    fault: (
        str  # why it cannot be used: "cut off", "empty", "unchanged", or it "answers" the question
    )
