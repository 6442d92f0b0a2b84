"""Split rows into batches, so that only one batch's texts are in memory at a time."""

import math
from collections.abc import Iterator

SMALLEST_BATCH = 1000
# Each batch may have to read every file of records. With this limit, the time stays linear.
MOST_BATCHES = 32


def batch_slices(count: int) -> Iterator[slice]:
    """Yield the slices that cover this many rows, in order."""
    size = max(SMALLEST_BATCH, math.ceil(count / MOST_BATCHES))
    for start in range(0, count, size):
        yield slice(start, start + size)
