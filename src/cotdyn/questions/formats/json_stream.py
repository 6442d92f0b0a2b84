"""Decode JSON values one after another, with only a part of the file's text in memory."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from cotdyn.errors import CotdynError
from cotdyn.questions.literals import JSON_DECODER

BLOCK_CHARACTERS = 1 << 20
_NOT_SPACE = re.compile(r"\S")
# The start of a number is a number too, so the decoder does not notice where one was cut off.
_REST_OF_A_CUT_NUMBER = re.compile(r"\.?|[eE][+-]?")


class JsonStream:
    def __init__(self, file: TextIO, path: Path) -> None:
        self._file = file
        self._path = path
        self._text = ""
        # The offset in `_text` of what is next to be read, and where in the file that stands.
        self._at = 0
        self.line = 1
        self._column = 1

    def peek(self) -> str:
        """Skip white space, and return the next character, or nothing at the end of the file."""
        while True:
            found = _NOT_SPACE.search(self._text, self._at)
            self._move_to(found.start() if found else len(self._text))
            if found:
                return found[0]
            if not self._read_more():
                return ""

    def value(self) -> object:
        self.peek()
        first_line = self.line
        while True:
            try:
                value, end = JSON_DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._read_more():
                    continue  # The value may only have been cut off at the end of the text.
                self._move_to(error.pos)
                raise self._syntax_error(error.msg, first_line) from error
            except (ValueError, RecursionError) as error:
                raise CotdynError(
                    f"{self._path}, in the value that starts on line {first_line}: {error}."
                ) from error
            if _REST_OF_A_CUT_NUMBER.fullmatch(self._text, end) and self._read_more():
                continue
            self._move_to(end)
            return value

    def items(self) -> Iterator[object]:
        """Yield the items of the list that starts here."""
        self._take("[")
        if self._take("]"):
            return
        yield self.value()
        while self._take(","):
            yield self.value()
        if not self._take("]"):
            raise self._syntax_error("Expecting ',' delimiter", self.line)

    def _take(self, mark: str) -> bool:
        """Step over this mark if it comes next, and return whether it did."""
        if self.peek() != mark:
            return False
        self._move_to(self._at + 1)
        return True

    def _read_more(self) -> bool:
        """Double the unread text, so that a long value is decoded only a few times."""
        more = self._file.read(max(BLOCK_CHARACTERS, len(self._text) - self._at))
        if more:
            self._text = self._text[self._at :] + more
            self._at = 0
        return bool(more)

    def _move_to(self, offset: int) -> None:
        last_break = self._text.rfind("\n", self._at, offset)
        if last_break < 0:
            self._column += offset - self._at
        else:
            self.line += self._text.count("\n", self._at, offset)
            self._column = offset - last_break
        self._at = offset

    def _syntax_error(self, detail: str, first_line: int) -> CotdynError:
        """`first_line` is the line on which the broken value starts."""
        problem = "not valid JSON"
        if 1 < first_line < self.line:
            problem += f" (in the value that starts on line {first_line})"
        # The decoder's message may lead up to a position: "Unterminated string starting at".
        detail = detail.removesuffix(" at").removesuffix(" starting")
        return CotdynError(
            f"{self._path}, line {self.line}, column {self._column}: {problem}: {detail}."
        )
