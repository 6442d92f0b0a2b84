"""The job's first rows, once, on a real thinking model. It needs 16 GB of memory and 19 GB of disk."""

from tests.benchmarks.job import compare
from tests.benchmarks.workload import workload


def rows(repeats):
    yield "SmolLM3-3B, float32, on the CPU"
    yield from compare(workload("smollm3-3b", 2, 400), 1, [3, 6], whole=False)
