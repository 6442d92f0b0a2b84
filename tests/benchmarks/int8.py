"""The whole job on SmolLM3-3B in int8: against float32, and against llama-server's quantised weights.

It needs 20 GB of memory, and 18 GB of disk.
"""

from statistics import median

from cotdyn.engines.transformers.int8_products import has_vnni
from cotdyn.models import open_tokenizer
from tests.benchmarks import shipped
from tests.benchmarks.job import ratio, run, run_served
from tests.benchmarks.measure import row
from tests.benchmarks.texts import SHARED

QUESTIONS = 4
# Every trace has a slot. With half as many, llama-server is no faster.
SLOTS = 12


def workload(dtype):
    """The pilot's prompts and its sampling. Each response is made as long as the pilot's own."""
    model = shipped.model(dtype=dtype)
    tokenizer = open_tokenizer(model.folder(weights=False))
    asks = {
        str(trace.Index): {
            "message": shipped.message(trace),
            "labels": " ".join(trace.labels),
            "length": len(tokenizer.encode(trace.response)),
        }
        for trace in shipped.of_questions(QUESTIONS).itertuples()
    }
    return {"model": model.model_dump(mode="json"), "folder": str(model.folder()), "asks": asks}


def rows(repeats):
    if not SHARED:
        yield f"The job in int8: {shipped.NOT_RUN}"
        return
    job = workload("float32")
    lengths = sorted(ask["length"] for ask in job["asks"].values())
    processor = "with VNNI" if has_vnni() else "with AVX2 alone"
    yield f"SmolLM3-3B, {processor}: {len(lengths)} traces of {lengths[0]} to {lengths[-1]}, {sum(lengths):,} tokens"

    jobs = {"int8": workload("int8"), "float32": job}
    found = {dtype: [] for dtype in jobs}
    for _ in range(repeats):
        for dtype in jobs:
            found[dtype].append(run(jobs[dtype], "both"))

    what = "Generate and probe in int8: speed-up over"
    yield ratio(f"{what} float32", found["float32"], found["int8"], at_least=3 if has_vnni() else 1.7)
    small, large = (median(result["peak_gb"] for result in found[dtype]) for dtype in jobs)
    detail = f"{small:.1f} GB / {large:.1f} GB"
    yield row("Peak memory, loading included: int8 / float32", small / large, "×", detail, at_most=0.5)

    # The server takes a quarter of an hour, so it runs once for each kind of weights.
    served = run_served(job, "both", SLOTS, "q8_0")
    yield ratio(f"{what} llama-server's Q8_0", [served], found["int8"], at_least=2.5 if has_vnni() else 1.5)
    served = run_served(job, "both", SLOTS, "q4_0")
    yield ratio(f"{what} llama-server's Q4_0", [served], found["int8"])
