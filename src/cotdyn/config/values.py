"""The kinds of value that an option can take.

Each kind parses text from the command line and objects from Python alike, so both are refused in
the same words. This module needs only the standard library, which keeps `--help` quick.
"""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.errors import suggest
from cotdyn.plumbing.urls import checked_url


class Kind(NamedTuple):
    # What `--help` shows in place of the value.
    metavar: str
    # This returns the value to use, or raises a ValueError that says what is wrong.
    parse: Callable[[Any], Any]


class Shard(NamedTuple):
    """A share of a run: every `total`-th question, from the one at `number`."""

    number: int
    total: int

    def holds(self, question_number: int) -> bool:
        return question_number % self.total == self.number


def whole_number(least: int | None = None, most: int | None = None) -> Kind:
    def parse(value: object) -> int:
        try:
            number = int(str(value))
        except ValueError:
            raise ValueError(f"{value!r} is not a valid integer.") from None
        if least is not None and number < least:
            raise ValueError(f"{number} is too small. The least is {least}.")
        if most is not None and number > most:
            raise ValueError(f"{number} is too large. The most is {most:,}.")
        return number

    return Kind("N", parse)


def one_of(choices: Collection[str]) -> Kind:
    def parse(value: object) -> str:
        for choice in choices:
            if choice == value:
                return choice
        raise ValueError(f"{value!r} is not valid. {suggest(str(value), choices)}")

    return Kind(f"[{'|'.join(choices)}]", parse)


def text(metavar: str) -> Kind:
    return Kind(metavar, _parse_text)


def _parse_text(value: object) -> str:
    if isinstance(value, list | tuple | dict | set):
        raise ValueError(f"{value!r} is not one text.")
    return str(value)


def _parse_judge(value: object) -> object:
    return value if callable(value) else _parse_text(value)


def _parse_flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{value!r} is neither True nor False.")
    return value


def _parse_list(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(name.strip() for item in items for name in str(item).split(","))


def _parse_folder(value: object) -> Path:
    if os.path.isfile(str(value)):
        raise ValueError(f"{str(value)!r} is a file. Give a folder.")
    return Path(str(value))


def _parse_file(value: object) -> Path:
    if os.path.isdir(str(value)):
        raise ValueError(f"{str(value)!r} is a directory. Give a file.")
    return Path(str(value))


def _parse_url(value: object) -> str:
    try:
        return checked_url(str(value))
    except ValueError as error:
        raise ValueError(f"{error}.") from None


def _parse_shard(value: object) -> Shard:
    match = re.fullmatch(r"(\d+)/(\d+)", str(value))
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError(f"{value!r} is not I/N with I from 0 to N - 1, such as 0/4.")
    return Shard(int(match[1]), int(match[2]))


FLAG = Kind("", _parse_flag)
COUNT = whole_number(least=1)
LIST = Kind("A,B,…", _parse_list)
FOLDER = Kind("FOLDER", _parse_folder)
FILE = Kind("FILE", _parse_file)
JUDGE = Kind("JUDGE", _parse_judge)
URL = Kind("URL", _parse_url)
SHARD = Kind("I/N", _parse_shard)
