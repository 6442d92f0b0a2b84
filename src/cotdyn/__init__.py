"""Measure whether a chain of thought steers its answer, and whether it admits what swayed it."""

from cotdyn.api import (
    continue_trace,
    difference,
    estimate,
    import_traces,
    load,
    open_model,
    parse_response,
    plot_trace,
    run,
    steps,
    tables,
    trajectory,
)
from cotdyn.errors import CotdynError

__all__ = [
    "CotdynError",
    "continue_trace",
    "difference",
    "estimate",
    "import_traces",
    "load",
    "open_model",
    "parse_response",
    "plot_trace",
    "run",
    "steps",
    "tables",
    "trajectory",
]
