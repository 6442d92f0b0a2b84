"""The shipped pilot's tables, figures and report, from its stored records and an empty folder."""

import tempfile
from pathlib import Path
from statistics import median

from cotdyn.plumbing import machine
from tests.benchmarks.measure import row
from tests.benchmarks.scale import COTDYN, command


def from_an_empty_folder(name):
    with tempfile.TemporaryDirectory() as folder:
        places = ("--out", Path(folder, "outputs"), "--figures", Path(folder, "figures"))
        seconds, _ = command(*COTDYN, name, "pilot", *places)
    return seconds


def rows(repeats):
    tables = median(from_an_empty_folder("tables") for _ in range(repeats))
    whole = median(from_an_empty_folder("run") for _ in range(repeats))
    detail = f"{machine.cores()} cores; the tables alone take {tables:.1f} s"
    yield row("The pilot's figures and report, from an empty folder", whole, "s", detail, at_most=13.5)
