import re
import time
from pathlib import Path
from statistics import median


def row(what, value, unit, detail="", at_most=None, at_least=None):
    goal, met = "", ""
    if at_most is not None:
        goal, met = f"at most {at_most}", "met" if value <= at_most else "MISSED"
    if at_least is not None:
        goal, met = f"at least {at_least}", "met" if value >= at_least else "MISSED"
    return f"{what:<62} {value:>7.3g} {unit:<3} {goal:<14} {met:<7} {detail}"


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def peak_bytes():
    """The most memory that this process has held, the files that it mapped included."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def medians(repeats, *actions):
    """The actions take turns, so that a slow minute falls on all alike."""
    return [
        median(times) for times in zip(*([seconds(action) for action in actions] for _ in range(repeats)), strict=True)
    ]
