"""Read what a server says is wrong. Services differ in an error's shape, status and wording."""

import json
import re
from typing import Any, NamedTuple, Self

# Services give these faults under statuses that mean something else, so only the words tell.
FLAGGED = re.compile(r"(?:input|prompt) was flagged|content_filter|content_policy", re.I)
BAD_KEY = re.compile(r"API key not valid", re.I)
NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low", re.I)
OUT_OF_TOKENS = re.compile(r"output limit was reached", re.I)
TOO_LONG = re.compile(
    r"""
      context[ _](?:length|size|window) | maximum\ context
    | request\ too\ large | prompt\ is\ too\ long | tokens\ \+\ `?max_
    """,
    re.I | re.VERBOSE,
)


class Complaint(NamedTuple):
    message: str
    # The field of the request that is at fault. Most services leave this empty.
    parameter: str = ""
    code: str = ""
    kind: str = ""

    @classmethod
    def of(cls, body: Any) -> Self:
        """Read an error that is a text or an object, which may be wrapped or in an array."""
        if isinstance(body, list) and body:
            return cls.of(body[0])
        if not isinstance(body, dict):
            return cls(str(body or ""))
        if isinstance(body.get("error"), dict):
            return cls.of(body["error"])

        message = body.get("message") or body.get("error")
        if not isinstance(message, str):
            message = json.dumps(body)
        parameter = str(body.get("param") or "")
        code = str(body.get("code") or "")
        kind = str(body.get("type") or "")

        # OpenRouter passes on a provider's own error, or what its filter found, in this field.
        metadata = body.get("metadata")
        if isinstance(metadata, dict):
            if metadata.get("raw"):
                message += f": {metadata['raw']}"
            if "flagged_input" in metadata:
                kind = "content_filter"
        return cls(message, parameter, code, kind)

    def says(self, fault: re.Pattern[str]) -> bool:
        return bool(fault.search(f"{self.code} {self.kind} {self.message}"))
