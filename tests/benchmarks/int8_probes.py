"""How far 8-bit and 4-bit weights move 500 of the pilot's stored float32 probes."""

import numpy as np
from scipy.special import softmax

import cotdyn
from cotdyn.engines import open_engine
from cotdyn.models import Resolved
from tests.benchmarks import shipped
from tests.benchmarks.job import served_at
from tests.benchmarks.measure import row
from tests.benchmarks.texts import SHARED
from tests.support.llama import llama_server

PROBES = 500
# The server reports this many of the likeliest tokens. An option outside them counts as having no probability.
TOP_LOGPROBS = 100


def chosen():
    """Seeded traces of both modes, each with all its probes until there are enough. Like prompts are neighbours."""
    found, left = [], PROBES
    for trace in shipped.traces().sample(frac=1, random_state=0).itertuples():
        if left and trace.logprobs is not None:
            found.append((trace, min(left, len(trace.logprobs))))
            left -= found[-1][1]
    return sorted(found, key=lambda pair: pair[0].prompt)


def probabilities(engine):
    trees = [shipped.tree(engine.tokenizer, trace, count) for trace, count in chosen()]
    scored = dict(engine.score(trees))
    engine.close()
    logprobs = np.concatenate([scored[tree.key] for tree in trees])
    assert np.isfinite(logprobs).any(axis=1).all()
    return softmax(np.nan_to_num(logprobs, nan=-np.inf), axis=1)


def compared(name, found, change=None, agreement=None):
    stored = softmax(np.concatenate([trace.logprobs[:count] for trace, count in chosen()]), axis=1)
    largest = np.abs(found - stored).max(axis=1)
    detail = f"95th percentile {np.percentile(largest, 95):.2g}, at most {largest.max():.2g}"
    yield row(f"{name}: median of a probe's largest change", np.median(largest), "", detail, at_most=change)
    same = found.argmax(axis=1) == stored.argmax(axis=1)
    yield row(f"{name}: same top label", 100 * same.mean(), "%", f"{same.sum()} of {len(same)}", at_least=agreement)


def rows(repeats):
    if not SHARED:
        yield f"int8's probes: {shipped.NOT_RUN}"
        return
    yield f"SmolLM3-3B: options' probabilities in {PROBES} probes of {len(chosen())} traces, against float32"
    yield from compared("int8", probabilities(cotdyn.open_model(shipped.THINKING, dtype="int8")), 0.01, 97)
    for kind in ("q8_0", "q4_0"):
        with llama_server(shipped.THINKING, "-np", "1", "-c", "4096", kind=kind, quiet=True) as url:
            settings = shipped.model().model_dump() | served_at(url, slots=1) | {"top_logprobs": TOP_LOGPROBS}
            found = probabilities(open_engine("openai", Resolved.model_validate(settings)))
        yield from compared(f"llama.cpp's {kind.upper()}", found)
