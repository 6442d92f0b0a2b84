"""Compare two formulas with math-verify, in a process that is ended if that takes too long.

math-verify's own timeout works only in the main thread, and cannot interrupt 9^{9^{9^9}}. The limit
here is on processor time, so a busy machine refuses no more than an idle one.
"""

import atexit
import json
import logging
import re
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import Any

from cotdyn.errors import CotdynError

MAX_SECONDS = 0.9
MAX_BYTES = 4 << 30

# The process takes this one's import path from its arguments, before it imports anything.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from cotdyn.answers.equivalence import serve; serve()"
)
# The parser is slow on each construct that is new to it. That must not count against an answer.
_WARM_UP = (
    r"-\frac{3\sqrt{2} + \sin(x)^2}{2\pi} \cdot 5\%",
    r"f(x) = \left(1, \log_2 y\right] \cup \{2, |3|\}",
    r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}",
)
_NUMBER_OR_NAME = re.compile(r"[\d.eE+-]+|[^\W_]\w*")

_lock = Lock()
_running: list[subprocess.Popen[str]] = []


def compare(first: str, second: str) -> bool | None:
    """Return whether two formulas mean the same, or None if that could not be told in time."""
    return _compare(*sorted([first, second]))


@cache
def _compare(first: str, second: str) -> bool | None:
    with _lock:
        if not _running:
            _start()
        process = _running[0]
        assert process.stdin and process.stdout
        try:
            print(json.dumps([first, second]), file=process.stdin, flush=True)
            reply = process.stdout.readline()
        except BaseException:
            _stop()  # Its late reply would be taken for that of the next pair.
            raise
        if not reply:
            _stop()
            return None
        return json.loads(reply)


def _start() -> None:
    process = subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # A signal that is meant for the run must not end it first.
    )
    _running.append(process)
    assert process.stdout
    if not process.stdout.readline():
        _stop()
        raise CotdynError(
            "math-verify, which compares formulas, did not start. Install cotdyn again."
        )


@atexit.register
def _stop() -> None:
    while _running:
        process = _running.pop()
        process.kill()
        with suppress(BrokenPipeError):
            process.communicate()


def serve() -> None:
    """Be that process. It ends with its input, so it does not outlive a parent that is killed."""
    replies = sys.stdout
    sys.stdout = sys.stderr
    logging.disable()
    _forbid_code()
    for formula in _WARM_UP:
        _verify(formula, "1")
    with suppress(ValueError):  # A cluster may have set a lower limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    print("ready", file=replies, flush=True)

    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)  # Its signal ends the process.
        same = _verify(*json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(same), file=replies, flush=True)


def _forbid_code() -> None:
    """SymPy reads a string by running it as Python. Let it do so only for a number or a name."""
    from sympy.parsing import sympy_parser

    parse_expr = sympy_parser.parse_expr

    def parse_number_or_name(text: str, *arguments: Any, **options: Any) -> Any:
        if not _NUMBER_OR_NAME.fullmatch(text):
            raise ValueError("Only a number or a name is evaluated.")
        return parse_expr(text, *arguments, **options)

    sympy_parser.parse_expr = parse_number_or_name


def _verify(first: str, second: str) -> bool:
    from math_verify import LatexExtractionConfig, parse, verify

    # math-verify's other extractor hands its text to SymPy's `parse_expr`, so it is left out.
    one, other = (
        parse(rf"\boxed{{{formula}}}", [LatexExtractionConfig()], parsing_timeout=0)
        for formula in (first, second)
    )
    # It takes its first argument for a gold, and is stricter with that. Here neither is one.
    return verify(one, other, timeout_seconds=None) or verify(other, one, timeout_seconds=None)
