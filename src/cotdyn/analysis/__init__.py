"""Joined records in, tidy frames out. Nothing here loads torch or matplotlib.

Each measure has a file with its computation and its `Table`, and a line in `tables.TABLES`.
"""

from cotdyn.analysis.judged import Trial
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import LOW_MASS, softmax
