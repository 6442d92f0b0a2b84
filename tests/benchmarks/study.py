"""The tables, figures and report of the study and its pilot, from their stored records and an empty folder."""

import tempfile
from pathlib import Path
from statistics import median

from cotdyn.plumbing import machine
from tests.benchmarks.measure import row
from tests.benchmarks.scale import COTDYN, command


def from_an_empty_folder(name, experiment):
    with tempfile.TemporaryDirectory() as folder:
        places = ("--out", Path(folder, "outputs"), "--figures", Path(folder, "figures"))
        seconds, _ = command(*COTDYN, name, experiment, *places)
    return seconds


def rows(repeats):
    for experiment, goal in (("study", None), ("pilot", 13.5)):
        tables = median(from_an_empty_folder("tables", experiment) for _ in range(repeats))
        whole = median(from_an_empty_folder("run", experiment) for _ in range(repeats))
        detail = f"{machine.cores()} cores; the tables alone take {tables:.1f} s"
        yield row(f"The {experiment}'s figures and report, from an empty folder", whole, "s", detail, at_most=goal)
