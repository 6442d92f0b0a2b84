"""The output of OpenAI's Batch API, for completions or responses. It holds no questions."""

from pathlib import Path
from typing import Any, ClassVar

from cotdyn.outside.chats import reply_cells
from cotdyn.outside.expressions import search
from cotdyn.outside.layouts.protocol import Layout
from cotdyn.questions.formats.table import Row


class OpenAIBatch(Layout):
    keys: ClassVar[set[str]] = {"custom_id", "response", "error"}

    def __init__(self, path: Path) -> None:
        pass

    def cells(self, row: Row) -> dict[str, object]:
        body = search("response.body", row.cells)
        cells = {"id": row.cells.get("custom_id"), "model": search("model", body)}
        if search("choices", body):
            return cells | _of_completion(body)
        if search("output", body):
            return cells | _of_response(body)
        return cells | {"response": "", "finish": "error"}


def _of_completion(body: Any) -> dict[str, object]:
    messages = search("choices[*].not_null(message, {content: text})", body)
    replies = [reply_cells(message) for message in messages]
    return {
        "reasoning": [reply["reasoning"] for reply in replies],
        "response": [reply["response"] for reply in replies],
        "finish": search("choices[*].finish_reason", body),
    }


def _of_response(body: Any) -> dict[str, object]:
    thinking = _joined("output[?type=='reasoning'].content[].text", body)
    summary = _joined("output[?type=='reasoning'].summary[].text", body)
    return {
        "reasoning": thinking or summary,
        "summarised": True if summary and not thinking else None,
        "response": _joined("output[?type=='message'].content[].text", body),
        "finish": search("incomplete_details.reason", body) or "stop",
    }


def _joined(expression: str, body: Any) -> str:
    return "\n\n".join(str(text) for text in search(expression, body) or [] if text)
