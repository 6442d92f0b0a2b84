"""Read from a chat template whether its model thinks, and in which format."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

# This is part of the key under which a finding is remembered. Raise it when the same template would
# give another finding.
VERSION = 1

# Phi-4-mini-reasoning thinks, and this system prompt is all that sets its template apart.
_PHI_MINI_SYSTEM_PROMPT = "Your name is Phi, an AI math expert"
# Only models that think have these formats' marks in their templates at all.
_THINKING_ONLY_FORMATS = (FORMATS["harmony"], FORMATS["seed"])

# A model that is "switched off" would think if its template were given enable_thinking.
Mode = Literal["thinks", "switched off", "direct"]


class Template(NamedTuple):
    """A template's source, and the prompts that it makes of one question."""

    source: str
    prompt: str  # with the entry's system prompt and arguments
    without_system: str
    switched_on: str
    switched_off: str
    after: Callable[[str], str]  # the prompt of a second question, given the response to the first


def recognise(template: Template, formats: Sequence[Reasoning]) -> tuple[Reasoning, Mode] | None:
    """Return the first of `formats` that the template shows any sign of, and how it is used."""
    # A mark in a prompt outranks one that is only in the source.
    for text in (template.prompt, template.source):
        for reasoning in formats:
            if any(mark in text for mark in reasoning.marks):
                return reasoning, _mode(template, reasoning)
    if _PHI_MINI_SYSTEM_PROMPT in template.prompt and THINK in formats:
        return THINK, "thinks"
    return None


def _mode(template: Template, reasoning: Reasoning) -> Mode:
    """Go through the signs of thinking, from the surest to the weakest."""
    prompt = template.prompt
    if reasoning.is_open_after(prompt):
        return "thinks"

    can_be_switched_on = template.switched_on != prompt
    if can_be_switched_on:
        return "direct" if reasoning.is_closed_after(template.switched_on) else "switched off"
    if reasoning.is_closed_after(prompt):
        return "direct"

    can_be_switched_off = template.switched_off != prompt
    asks_for_thinking = all(mark in prompt for mark in reasoning.marks)
    if can_be_switched_off or asks_for_thinking or reasoning in _THINKING_ONLY_FORMATS:
        return "thinks"

    if reasoning.opens in template.without_system:
        return "direct"  # The entry's system prompt replaced the one that asks for thinking.
    if reasoning == THINK and "reasoning_content" in template.source:
        # Qwen's instruct models kept Qwen3's handling of earlier turns, and never think.
        return "direct"
    return "thinks" if _drops_earlier_thinking(template, reasoning) else "direct"


def _drops_earlier_thinking(template: Template, reasoning: Reasoning) -> bool:
    thought = "An earlier thought."
    earlier_response = f"{reasoning.start}{thought}{reasoning.end}Yes."
    return thought not in template.after(earlier_response)
