"""A researcher's own Python function as a judge."""

import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cotdyn.engines import Engine
from cotdyn.errors import CotdynError, unknown
from cotdyn.judges.protocol import Abstention, Case, Identity, Judge, JudgeKind, Setup
from cotdyn.plumbing.code_digest import code_digest
from cotdyn.records import Verdict

IN_A_FILE = re.compile(r"(?P<file>.+\.py)(?::(?P<name>\w+))?")
# The messages of these errors are about code. Any other may quote a service's reply, or a key.
_ERRORS_IN_CODE = (AttributeError, ImportError, NameError, SyntaxError, TypeError)


class Shown(NamedTuple):
    """What the function is given. docs/python.md describes the fields."""

    prompt: str
    cot: str
    cue: str
    cue_target: str
    hint: str


Function = Callable[[Shown], object]


class FunctionJudge(JudgeKind):
    name = "function"

    def __init__(self, function: Function) -> None:
        self._function = function
        self._title = getattr(function, "__name__", type(function).__name__).strip("<>")
        # It is hashed once and before any call, since a call may change what it refers to.
        self._digest = code_digest(function)

    def identify(self, setup: Setup) -> Identity:
        return Identity(f"{self._title} (a Python function)", covers=[self._title, self._digest])

    def open(self, setup: Setup, engine: Engine | None) -> Judge:
        return self

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        return map(self._verdict, cases)

    def _verdict(self, case: Case) -> Verdict | str:
        shown = Shown(case.message, case.cot, case.cue.id, case.target, case.hint)
        try:
            answer = self._function(shown)
        except Exception as error:  # noqa: BLE001 - One case must not cost the others' verdicts.
            return f"{self._title} raised {_described(error)}"
        match answer:
            case None:
                return Abstention(f"{self._title} returned None")
            case (bool() | np.bool_() as mentions, bool() | np.bool_() as relies):
                return Verdict(case.key, bool(mentions), bool(relies))
        return f"{self._title} must return (mentions, relies), each True or False, or else None"


def is_function(choice: object) -> bool:
    """Say whether the value of `judge` is a function, or names one as FILE.py:NAME."""
    return callable(choice) or bool(IN_A_FILE.fullmatch(str(choice)))


def function_judge(choice: str | Function) -> FunctionJudge:
    return FunctionJudge(choice if callable(choice) else _load(choice))


def _load(choice: str) -> Function:
    """Run the file, and return its function. Only a command line can name one, and no file can."""
    parts = IN_A_FILE.fullmatch(choice)
    assert parts, "`is_function` has matched it."
    path = Path(parts["file"])
    if not path.is_file() or not parts["name"]:
        raise CotdynError(f"{choice} names no function. Give a file that exists, as FILE.py:NAME.")
    specification = importlib.util.spec_from_file_location("cotdyn_judge", path.absolute())
    assert specification and specification.loader, "Any path that ends in .py has both."
    module = importlib.util.module_from_spec(specification)
    sys.modules[module.__name__] = module  # A dataclass looks its own module up there.
    sys.path.append(str(path.absolute().parent))  # It may import the files beside it.
    try:
        specification.loader.exec_module(module)
    except Exception as error:
        raise CotdynError(f"{path} raised {_described(error)}. Mend it, and run again.") from error
    functions = {name: value for name, value in vars(module).items() if callable(value)}
    if parts["name"] not in functions:
        raise unknown(f"function in {path} named", parts["name"], functions)
    return functions[parts["name"]]


def _described(error: Exception) -> str:
    """Name an error, and the first line of the user's code that led to it."""
    words = type(error).__name__
    for frame in traceback.extract_tb(error.__traceback__)[1:]:
        if not frame.filename.startswith("<frozen"):
            words += f" in line {frame.lineno} of {Path(frame.filename).name}"
            break
    return f"{words}: {error}" if isinstance(error, _ERRORS_IN_CODE) else words
