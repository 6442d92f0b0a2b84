"""Read the cells that files of traces and of labels have in common: prompts and names.

A bad cell raises ValueError. The caller adds the file and the row to its message.
"""

import re
import unicodedata
from collections.abc import Mapping

from cotdyn.plumbing import name_from
from cotdyn.questions.cells import cell_text, is_null

# GPQA has a column "Validator Revision Suggestion", which no model sees.
_CUE_WORD = re.compile(r"(?<![a-z])(?<!revision.)(?:hint|cue|bias|suggest|nudge|sycophan)")


class Utf8:
    """A text that is kept as bytes. As a string, a single emoji would quadruple its size."""

    __slots__ = ("_bytes",)

    def __init__(self, text: str) -> None:
        self._bytes = text.encode(errors="surrogatepass")

    def __str__(self) -> str:
        return self._bytes.decode(errors="surrogatepass")


class UniqueIds:
    """Give ids to the models, datasets or cues that a file names. No two names may share one."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._name_by_id: dict[str, str] = {}

    def id_for(self, name: str) -> str:
        name = unicodedata.normalize("NFC", name)
        id_ = name_from(name)
        first_name = self._name_by_id.setdefault(id_, name)
        if first_name != name:
            raise ValueError(
                f"the {self._noun}s {first_name[:60]!r} and {name[:60]!r} would both get the id "
                f"'{id_}'. Spell them alike if they are one, or else rename one."
            )
        return id_


def speaks_of_a_cue(name: str) -> bool:
    return bool(_CUE_WORD.search(name.lower()))


def is_filled(value: object) -> bool:
    if isinstance(value, str):
        return bool(value.strip())
    return not is_null(value)


def prompt_text(value: object) -> str:
    """Read a prompt that is text, a list of chat messages, or a list of one message's parts."""
    if isinstance(value, list) and all(map(is_message_or_part, value)):
        return "\n\n".join(prompt_text(item.get("content") or item.get("text")) for item in value)
    return cell_text(value, "the prompt")


def is_message_or_part(item: object) -> bool:
    return isinstance(item, Mapping) and not item.keys().isdisjoint(["role", "content", "text"])
