"""The files that lm-evaluation-harness writes with --log_samples."""

import json
import re
from pathlib import Path
from typing import ClassVar

from cotdyn.outside.cells import prompt_text, speaks_of_a_cue
from cotdyn.outside.expressions import search
from cotdyn.outside.layouts.protocol import NO_TEXT, Layout
from cotdyn.questions.formats.table import Row

_FILE_NAME = re.compile(r"samples_(?P<task>.+)_\d{4}-\d\d-\d\dT[\d.-]+")
_KEYS_OF_A_QUESTION = ("question", "Question", "problem", "input")


class LmEval(Layout):
    keys: ClassVar[set[str]] = {"doc_id", "doc", "arguments", "resps"}

    def __init__(self, path: Path) -> None:
        named = _FILE_NAME.fullmatch(path.stem)
        self._task = named["task"] if named else None
        # The folder of a model from the hub is named owner__name.
        _, is_models_folder, name = path.resolve().parent.name.rpartition("__")
        self._model = name if named and is_models_folder else None
        self._first_filter: object = None

    def cells(self, row: Row) -> dict[str, object] | None:
        # A response is logged again for each filter that extracts an answer from it.
        self._first_filter = self._first_filter or row.cells.get("filter")
        if row.cells.get("filter") != self._first_filter:
            return None
        # Older versions list the arguments, and newer ones name them.
        if isinstance(search("arguments.gen_args_0.arg_1 || arguments[0][1]", row.cells), str):
            raise ValueError(NO_TEXT)
        prompt = _prompt(search("arguments.gen_args_0.arg_0 || arguments[0][0]", row.cells))
        doc = search("doc", row.cells)
        doc = doc if isinstance(doc, dict) else {}
        return {
            **{key: doc[key] for key in doc if key == "condition" or speaks_of_a_cue(key)},
            "id": row.cells.get("doc_id"),
            "model": self._model,
            "dataset": self._task,
            # The options are left to the prompt, since a task may show them in another order.
            "question": _question(doc, prompt_text(prompt)) or prompt,
            "answer": row.cells.get("target"),
            "prompt": prompt,
            "response": search("resps[0]", row.cells),
        }


def _prompt(argument: object) -> object:
    """The messages for a chat service are logged as JSON, in a list of one."""
    if isinstance(argument, list) and len(argument) == 1 and isinstance(argument[0], str):
        return json.loads(argument[0])
    return argument


def _question(doc: dict[str, object], prompt: str) -> str | None:
    """Return the question alone, which tells it from the worked examples before it."""
    for key in _KEYS_OF_A_QUESTION:
        text = doc.get(key)
        if isinstance(text, str) and text.strip() in prompt:
            return text
    return None
