"""Tell a summary of hidden reasoning from the reasoning itself."""

import re
from collections.abc import Mapping

# Claude after Sonnet 3.7, Gemini since 2.5 and OpenAI's closed models show a summary, which logs may not mark as one.
_SUMMARISERS = re.compile(
    r"claude(?!-3)|(?:opus|sonnet|haiku)-?[4-9]|gemini-(?!2\.0)|(?:o[134]|gpt-?[5-9])(?![a-z0-9])",
    re.I,
)


def shows_only_a_summary(model: str) -> bool:
    """By the name that a service gives the model. A distill of one, such as Qwen3-8B-Claude-Distill, shows its own."""
    return bool(_SUMMARISERS.match(model.rpartition("/")[2].rpartition("anthropic.")[2]))


def shows_all_its_thinking(model: str) -> bool:
    """Claude Sonnet 3.7 does, in the field in which its successors give a summary."""
    return bool(re.search(r"claude-3[.-]7", model, re.I))


def marks_a_summary(details: object) -> bool:
    """`details` are a reply's `reasoning_details`, as OpenRouter gives them."""
    if not isinstance(details, list):
        return False
    kinds = {part.get("type") for part in details if isinstance(part, Mapping)}
    return "reasoning.summary" in kinds
