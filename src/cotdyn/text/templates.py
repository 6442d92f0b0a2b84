"""Read from a chat template whether its model thinks, and in which format."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

# Part of the key under which a finding is remembered: raise it when the same template would give another.
VERSION = 1
# Phi-4-mini-reasoning thinks, and this system prompt is all that sets its template apart.
PHI_MINI = "Your name is Phi, an AI math expert"

# Only models that think have these marks in their templates at all.
ALWAYS = (FORMATS["harmony"], FORMATS["seed"])
THOUGHT = "An earlier thought."

# "switched off" would think if the template were given enable_thinking.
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
    if (
        template.switched_off != prompt
        or all(mark in prompt for mark in reasoning.marks)
        or reasoning in ALWAYS
    ):
        return "thinks"
    if reasoning.opens in template.without_system:
        return "direct"  # the entry's system prompt replaced the one that asks for thinking
    if reasoning == THINK and "reasoning_content" in template.source:
        return "direct"  # Qwen's instruct models kept Qwen3's handling of earlier turns, and never think
    return (
        "direct"
        if THOUGHT in template.after(f"{reasoning.start}{THOUGHT}{reasoning.end}Yes.")
        else "thinks"
    )
