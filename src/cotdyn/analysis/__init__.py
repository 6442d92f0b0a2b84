"""Joined records in, tidy frames out. No torch, no matplotlib."""

from cotdyn.analysis.measured import OUTCOMES, Curve, Measured, Trial, by_verdict, verdict_name
from cotdyn.analysis.measures import GRID, LOW_MASS, softmax
from cotdyn.analysis.results import Results
