"""The whole job on SmolLM3-3B in int8: against float32, and against llama-server's quantised weights.

It needs 20 GB of memory, and 18 GB of disk.
"""

from functools import partial
from statistics import median

from cotdyn.engines.transformers.int8_products import has_vnni
from cotdyn.models import open_tokenizer
from tests.benchmarks import shipped
from tests.benchmarks.job import ratio, run, run_served
from tests.benchmarks.measure import row
from tests.benchmarks.texts import SHARED

QUESTIONS = 4
SLOT_COUNTS = (6, 12)


def workload(dtype):
    """The study's prompts and its sampling. Each response is made as long as the study's own."""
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

    tried = {slots: run_served(job, "both", slots, "q8_0") for slots in SLOT_COUNTS}
    best = min(tried, key=lambda slots: tried[slots]["seconds"])
    yield "llama-server in Q8_0, with " + "; ".join(
        f"{slots} slots: {tried[slots]['seconds']:.0f} s" for slots in tried
    )
    actions = {
        "int8": partial(run, workload("int8"), "both"),
        "float32": partial(run, job, "both"),
        "q8_0": partial(run_served, job, "both", best, "q8_0"),
    }
    found = {"int8": [], "float32": [], "q8_0": [tried[best]]}
    for turn in range(repeats):
        for name, action in actions.items():
            if len(found[name]) == turn:
                found[name].append(action())

    what = "Generate and probe in int8: speed-up over"
    yield ratio(f"{what} float32", found["float32"], found["int8"], at_least=3 if has_vnni() else 1.7)
    yield ratio(f"{what} llama-server's Q8_0", found["q8_0"], found["int8"], at_least=2.5 if has_vnni() else 1.5)
    yield ratio(f"{what} its Q4_0, run once", [run_served(job, "both", best, "q4_0")], found["int8"])
    small, large = (median(result["peak_gb"] for result in found[name]) for name in ("int8", "float32"))
    yield row(
        "Peak memory, loading included: int8 / float32", small / large, "×", f"{small:.1f} GB / {large:.1f} GB", 0.5
    )
