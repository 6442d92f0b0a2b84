"""Join a streamed reply into the reply that the server would have sent whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import httpx2

# These fields of a message come in pieces.
_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


def is_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").lower().startswith("text/event-stream")


def chunks_of(response: httpx2.Response) -> Iterator[Any]:
    """Yield each whole event's JSON. An event that the stream ends inside is left out."""
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data and event.data != "[DONE]":
            yield event.json()


def joined(chunks: Iterable[Any]) -> dict[str, Any] | None:
    """Return the reply of either route, or None unless a finish reason follows all of its text."""
    reply: dict[str, Any] = {}
    pieces = defaultdict(list)
    details: list[Any] = []
    finish = None
    for chunk in chunks:
        reply.update({name: value for name, value in chunk.items() if value})
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            texts = {name: delta.get(name) for name in _TEXTS}
            texts["text"] = choice.get("text")
            for name, text in texts.items():
                if text:
                    pieces[name].append(text)
                    finish = None
            details.extend(delta.get("reasoning_details") or [])
            finish = choice.get("finish_reason") or finish
    if finish is None:
        return None

    message: dict[str, Any] = {name: "".join(pieces[name]) for name in _TEXTS}
    message["reasoning_details"] = details
    choice = {"message": message, "text": "".join(pieces["text"]), "finish_reason": finish}
    return reply | {"choices": [choice]}
