"""Read chat messages: a model's reply, and a conversation that ends in one."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from cotdyn.outside.cells import is_message_or_part, prompt_text

_KEYS_OF_THINKING = ("reasoning_content", "reasoning", "thinking")


def is_chat(value: object) -> TypeGuard[list[Any]]:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(item, Mapping) and "role" in item for item in value)


def is_parts(value: object) -> bool:
    """Tell whether this is one message's content, as a list of typed parts."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(item, Mapping) and "type" in item for item in value)


def conversation_cells(messages: list[Any]) -> dict[str, object]:
    """Return the prompt, and the reply if the conversation ends in one."""
    if messages[-1]["role"] != "assistant":
        return {"prompt": messages}
    return {"prompt": messages[:-1], **reply_cells(messages[-1])}


def reply_cells(message: object) -> dict[str, object]:
    """Return the `reasoning` and the `response` of one message of a model."""
    if not isinstance(message, Mapping):
        return {"reasoning": None, "response": None}
    content: Any = message.get("content")
    thinking = [message.get(key) for key in _KEYS_OF_THINKING if message.get(key)][:1]
    if is_parts(content):
        thoughts = [part for part in content if part["type"] in _KEYS_OF_THINKING]
        thinking += [part.get(part["type"]) or part.get("text") for part in thoughts]
        said = [part for part in content if part not in thoughts and is_message_or_part(part)]
        content = prompt_text(said)
    return {"reasoning": "\n\n".join(map(prompt_text, thinking)), "response": content}


def user_turns(prompt: object) -> list[str]:
    """Return the texts of a prompt's user messages. Plain text is one such message."""
    if not is_chat(prompt):
        return [prompt_text(prompt)]
    return [prompt_text([message]) for message in prompt if message["role"] == "user"]
