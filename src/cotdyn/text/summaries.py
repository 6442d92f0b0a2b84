"""Tell a summary of hidden reasoning from the reasoning itself."""

import re
from collections.abc import Mapping

# These models show only a summary, which logs may not mark as one.
_SUMMARISING_MODEL = re.compile(
    r"""
      claude(?!-3) | (?:opus|sonnet|haiku)-?[4-9]    # Claude after Sonnet 3.7
    | gemini-(?!2\.0)                                # Gemini since 2.5
    | (?:o[134]|gpt-?[5-9])(?![a-z0-9])              # OpenAI's closed models
    """,
    re.I | re.VERBOSE,
)
_SONNET_3_7 = re.compile(r"claude-3[.-]7", re.I)


def shows_only_a_summary(model: str) -> bool:
    """Tell by the name that a service gives a model whether it hides its reasoning.

    Only the start of the name counts: a distill, such as Qwen3-8B-Claude-Distill, shows its own.
    """
    without_owner = model.rpartition("/")[2]
    without_vendor = without_owner.rpartition("anthropic.")[2]
    return bool(_SUMMARISING_MODEL.match(without_vendor))


def shows_all_its_thinking(model: str) -> bool:
    """Recognise Claude Sonnet 3.7, whose whole thinking lies where its successors put a summary."""
    return bool(_SONNET_3_7.search(model))


def marks_a_summary(details: object) -> bool:
    """Tell whether a reply's `reasoning_details`, as OpenRouter gives them, hold a summary."""
    if not isinstance(details, list):
        return False
    kinds = {part.get("type") for part in details if isinstance(part, Mapping)}
    return "reasoning.summary" in kinds
