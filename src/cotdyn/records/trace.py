"""A trace holds what one model was sent for one question and condition, and what it wrote."""

from typing import Self

from cotdyn.answers import Labels
from cotdyn.models import Resolved
from cotdyn.plumbing import digest
from cotdyn.records.record import ModelRecord, Recipe, Scope, labels_text


class Trace(ModelRecord):
    KIND = "traces"
    VERSION = 1
    TEXTS = ("message", "prompt", "response")

    # A hash of the content. Records that are made from this trace are keyed by it.
    digest: str
    labels: Labels
    # The user's turn, and the same turn inside the chat template.
    message: str
    prompt: str
    response: str
    # How it ended: stop, length, budget, too_long, nan, filtered or error.
    finish: str
    # Whether its thinking is only a summary of hidden reasoning. Null stands for false.
    summarised: bool | None = None
    # The sampling settings that its server refused, and so chose itself, with commas between them.
    refused_fields: str | None = None

    @classmethod
    def of(
        cls,
        key: str,
        labels: Labels,
        message: str,
        prompt: str,
        response: str,
        finish: str,
        summarised: bool = False,
    ) -> Self:
        content = digest(labels_text(labels), message, prompt, response)
        return cls(key, content, labels, message, prompt, response, finish, summarised or None)

    @classmethod
    def imported_scope(cls, model: Resolved) -> Scope[Self]:
        """Return the scope of imported traces. No engine made them, so it needs no recipe."""
        return Scope(cls, digest(*cls._imported_covers(model)))

    @staticmethod
    def _imported_covers(model: Resolved) -> list[object]:
        return [Trace.VERSION, model.fingerprint]

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.model
        if model.imported:
            return Trace._imported_covers(model)
        prompting = [
            model.system,
            model.template_args,
            model.opening,
            model.thinking,
            model.format.key(),
        ]
        budget = [model.max_new_tokens, model.think_budget, model.think_budget_close]
        sampling = [model.temperature, model.top_p if model.temperature else None]
        return [Trace.VERSION, recipe.weights, recipe.engine.key(), prompting, budget, sampling]
