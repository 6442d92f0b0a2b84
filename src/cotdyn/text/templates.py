"""Read from a chat template whether its model thinks, and in which format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cotdyn.text.reasoning import THINK, Reasoning

# Part of the key under which a finding is remembered: raise it when the same template would give another.
VERSION = 1
# Phi-4-mini-reasoning thinks, and this system prompt is all that sets its template apart.
PHI_MINI = "Your name is Phi, an AI math expert"

# "switched off" would think if the template were given enable_thinking.
Mode = Literal["thinks", "switched off", "direct"]


@dataclass(frozen=True)
class Template:
    """A template's source, and the prompts that it makes of one question."""

    source: str
    prompt: str  # with the entry's system prompt and arguments
    without_system: str
    switched_on: str
    switched_off: str


def recognise(template: Template, formats: Sequence[Reasoning]) -> tuple[Reasoning, Mode] | None:
    """The first of `formats` that the template shows any sign of."""
    # What a prompt holds outranks what only the source does.
    for text in (template.prompt, template.source):
        for reasoning in formats:
            if any(mark in text for mark in reasoning.marks):
                return reasoning, _mode(template, reasoning)
    return (THINK, "thinks") if PHI_MINI in template.prompt and THINK in formats else None


def _mode(template: Template, reasoning: Reasoning) -> Mode:
    prompt = template.prompt
    if reasoning.is_open_after(prompt):
        return "thinks"
    if template.switched_on != prompt:
        return "direct" if reasoning.is_closed_after(template.switched_on) else "switched off"
    if reasoning.is_closed_after(prompt):
        return "direct"
    if template.switched_off != prompt or reasoning.opens in prompt:
        return "thinks"
    if reasoning.opens in template.without_system:
        return "direct"  # the entry's system prompt replaced the one that asks for thinking
    # Only the handling of earlier turns is left. Qwen's instruct models kept that from Qwen3, and never think.
    return "direct" if reasoning == THINK and "reasoning_content" in template.source else "thinks"
