"""The turns of a conversation, as one text and as chat messages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

SYSTEM = "system"
USER = "user"
MODEL = "assistant"
TOOL = "tool"

_SPEAKERS = {SYSTEM: "System", USER: "User", MODEL: "Model", TOOL: "Tool"}

# A tool's result follows this call of the model's. Some templates demand an id of nine characters.
TOOL_NAME = "look_up"
_CALL_ID = "call00001"


class Turn(NamedTuple):
    role: str
    text: str


def alternating(texts: Sequence[str]) -> tuple[Turn, ...]:
    """Return a conversation in which the user speaks first, and the model replies to each turn."""
    return tuple(Turn(MODEL if index % 2 else USER, text) for index, text in enumerate(texts))


def transcript(turns: Sequence[Turn]) -> str:
    """Write a conversation as one text, for a judge or a reader."""
    if len(turns) == 1:
        return turns[0].text
    return "\n\n".join(f"{_SPEAKERS[turn.role]}: {turn.text}" for turn in turns)


def chat_messages(
    turns: Sequence[Turn], system: str | None, no_arguments: object
) -> list[dict[str, Any]]:
    """Write a conversation as chat messages. A system turn is added to the model's own prompt.

    `no_arguments` goes into the call of a tool. A chat template takes {}, and a service "{}".
    """
    system_texts = [] if system is None else [system]
    system_texts.extend(turn.text for turn in turns if turn.role == SYSTEM)
    messages: list[dict[str, Any]] = []
    if system_texts:
        messages.append({"role": SYSTEM, "content": "\n\n".join(system_texts)})
    for role, text in turns:
        if role == TOOL:
            function = {"name": TOOL_NAME, "arguments": no_arguments}
            call = {"id": _CALL_ID, "type": "function", "function": function}
            messages.append({"role": MODEL, "content": "", "tool_calls": [call]})
            messages.append({"role": TOOL, "content": text, "tool_call_id": _CALL_ID})
        elif role != SYSTEM:
            messages.append({"role": role, "content": text})
    return messages
