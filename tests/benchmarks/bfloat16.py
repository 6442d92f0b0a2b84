"""bfloat16 on a CPU, with the float32 head: what it moves and, where the processor has it, what it saves."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

import cotdyn
from tests.benchmarks import texts
from tests.benchmarks.job import ratio, run
from tests.benchmarks.measure import row
from tests.benchmarks.probe import probe
from tests.benchmarks.workload import workload

DTYPES = ("float32", "bfloat16")


def moved():
    engines = [cotdyn.open_model("smollm2-360m", dtype=dtype) for dtype in DTYPES]
    cases = [sample.probes() for sample in texts.nearest(engines[0].tokenizer, 8, 450, 16)]
    exact, rough = (np.concatenate([v for _, v in sorted(probe(engine, cases).items())]) for engine in engines)
    for what, gaps in [
        ("a log-probability", np.abs(exact - rough)),
        ("a confidence", np.abs(softmax(exact, axis=1) - softmax(rough, axis=1))),
    ]:
        yield row(f"bfloat16 moves {what} by a median of", np.median(gaps), "", f"at most {gaps.max():.2g}")
    changed = (exact.argmax(axis=1) != rough.argmax(axis=1)).sum()
    yield row("Probes whose likeliest option it changes", changed, "", f"of {len(exact)}")


def saved(repeats):
    jobs = [workload("smollm2-360m", 5, 768, dtype=dtype) for dtype in DTYPES]
    times = zip(*([run(job, "generate") for job in jobs] for _ in range(repeats)), strict=True)
    yield ratio("Generation in bfloat16: speed-up over float32", *times)


def rows(repeats):
    yield from moved()
    if {"avx512_bf16", "amx_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split()):
        yield from saved(repeats)
    else:
        yield "Speed in bfloat16: NOT RUN. This processor only emulates it."
