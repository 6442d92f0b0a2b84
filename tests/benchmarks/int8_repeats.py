"""What repeats in int8: in the same batches, in batches of another size, and after a resume."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

import cotdyn
from cotdyn.engines.protocol import Request
from tests.benchmarks import shipped
from tests.benchmarks.measure import row
from tests.benchmarks.texts import SHARED

QUESTIONS, NEW_TOKENS, PROBES, SMALL_BATCH = 4, 96, 4, 5


def generate(engine, requests):
    waiting = iter(requests)
    made = {done.request.key: done.tokens for done in engine.generate(lambda: next(waiting, None))}
    return [made[request.key] for request in requests]


def same_tokens(what, first, second, start=0):
    partings = [
        next(step for step, (a, b) in enumerate(zip([*one, -1], [*other, -2], strict=False)) if a != b) - start
        for one, other in zip(first, second, strict=True)
        if one != other
    ]
    detail = f"of {len(first)}" + (f"; the others part after a median of {np.median(partings):.0f}" if partings else "")
    return row(f"{what}: traces with the same {NEW_TOKENS} tokens", len(first) - len(partings), "", detail)


def probabilities(engine, trees):
    scored = dict(engine.score(trees))
    return softmax(np.concatenate([scored[key] for key in sorted(scored)]), axis=1)


def same_probes(what, first, second):
    largest = np.abs(first - second).max(axis=1)
    detail = f"{(largest == 0).sum()} of {len(largest)} are the same; at most {largest.max():.2g}"
    return row(f"{what}: median change of a probe", np.median(largest), "", detail)


def rows(repeats):
    if not SHARED:
        yield f"What repeats in int8: {shipped.NOT_RUN}"
        return
    yield "SmolLM3-3B in int8, at the pilot's temperature"
    engine = cotdyn.open_model(shipped.THINKING, dtype="int8")
    traces = sorted(shipped.of_questions(QUESTIONS).itertuples(), key=lambda trace: trace.prompt)
    requests = [
        Request(str(seed), engine.tokenizer.encode(trace.prompt), NEW_TOKENS, 0.6, 0.95, seed)
        for seed, trace in enumerate(traces)
    ]
    trees = [shipped.tree(engine.tokenizer, trace, PROBES) for trace in traces[::2]]
    tokens, probes = generate(engine, requests), probabilities(engine, trees)
    yield same_tokens("The same batches", tokens, generate(engine, requests))
    yield same_probes("The same batches", probes, probabilities(engine, trees))

    half = NEW_TOKENS // 2
    resumed = [replace(request, draft=made[:half]) for request, made in zip(requests, tokens, strict=True)]
    yield same_tokens("Resumed halfway", tokens, generate(engine, resumed), start=half)

    engine.max_rows = SMALL_BATCH
    yield same_tokens(f"Batches of {SMALL_BATCH}", tokens, generate(engine, requests))
    yield same_probes("In another order", probes, probabilities(engine, trees[::-1]))
    engine.close()
