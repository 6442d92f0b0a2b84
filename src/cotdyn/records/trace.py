"""A trace: what one model was sent for one question and condition, and what it wrote."""

from typing import Self

from cotdyn.models import Resolved
from cotdyn.plumbing import digest
from cotdyn.records.record import ModelRecord, Recipe, Scope


class Trace(ModelRecord):
    KIND, JOINED_BY, VERSION = "traces", "trace_key", 1
    JOINS, TEXTS = ("digest", "finish", "summarised"), ("message", "prompt", "response")
    digest: str  # of its content, which keys what is made from it
    labels: str  # with spaces between
    message: str  # the user turn
    prompt: str  # the message in the chat template
    response: str
    finish: str  # stop, length, budget, too_long, nan, filtered or error
    summarised: bool | None = (
        None  # its thinking is a summary of reasoning that stays hidden; null stands for false
    )

    @classmethod
    def of(
        cls,
        key: str,
        labels: str,
        message: str,
        prompt: str,
        response: str,
        finish: str,
        summarised: bool = False,
    ) -> Self:
        content = digest(labels, message, prompt, response)
        return cls(key, content, labels, message, prompt, response, finish, summarised or None)

    @classmethod
    def imported_scope(cls, model: Resolved) -> Scope[Self]:
        """No engine made these, so their scope is known before there is a run."""
        return Scope(cls, digest(cls.VERSION, model.fingerprint))

    @staticmethod
    def covers(recipe: Recipe) -> list[object]:
        model = recipe.model
        if model.imported:
            return [Trace.VERSION, model.fingerprint]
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
