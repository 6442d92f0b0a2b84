"""One forward pass of SmolLM3-3B in int8: where its time goes, and what it costs beyond its bare products."""

import time
from collections import Counter
from statistics import median
from unittest.mock import patch

import torch

import cotdyn
from cotdyn.engines.protocol import Request
from cotdyn.engines.transformers import architecture, int8
from cotdyn.engines.transformers.attention import MaskedAttention
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import KVCache
from cotdyn.engines.transformers.sampling import sample_batch
from tests.benchmarks.measure import row

# While the pilot's thinking traces are written, a sequence has about this many tokens, its prompt's included.
CONTEXT = 800


class Stopwatch(Counter):
    def timing(self, part, function):
        def timed(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            self[part] += time.perf_counter() - start
            return result

        return timed


def full_cache(engine, sequences, slots):
    """The time of attention does not depend on what the keys are."""
    cache = KVCache(sequences * slots)
    entries = [cache.allocate([], slots)[0] for _ in range(sequences)]
    config = engine.model.config
    like = torch.zeros(1, config.num_key_value_heads, 1, architecture.head_dim(config), dtype=engine.cache_dtype)
    for layer in range(config.num_hidden_layers):
        for tensor in cache.layer(layer, like, like):
            tensor.fill_(0.01)
    return cache, entries


@torch.inference_mode()
def passes(engine, watch, sequences, new_tokens, repeats):
    """The median seconds of each part of a pass that adds `new_tokens` to each sequence, and samples the next."""
    cache, entries = full_cache(engine, sequences, CONTEXT + new_tokens)
    requests = [Request("", [], 1, 0.6, 0.95, seed) for seed in range(sequences)]

    def one_pass():
        batch = Batch(sequences * new_tokens)
        for index, entry in enumerate(entries):
            entry.tokens = [0] * CONTEXT
            batch.extend(entry, entry.tokens + list(range(1000 + index, 1000 + index + new_tokens)), logits_for=entry)
        watch.timing("sampling", sample_batch)(engine.forward(batch, cache), requests, [0] * sequences)

    found = []
    for _ in range(1 + repeats):
        watch.clear()
        watch.timing("all", one_pass)()
        found.append(dict(watch))
    return {part: median(times[part] for times in found[1:]) for part in found[0]}


def shares(seconds):
    parts = {part: spent for part, spent in seconds.items() if part != "all"}
    parts["the rest"] = seconds["all"] - sum(parts.values())
    return ", ".join(f"{part} {spent / seconds['all']:.0%}" for part, spent in Counter(parts).most_common())


def rows(repeats):
    yield f"SmolLM3-3B in int8, after {CONTEXT} tokens"
    engine, watch = cotdyn.open_model("smollm3-3b", dtype="int8"), Stopwatch()
    for layer in engine.model.modules():
        if isinstance(layer, int8.Int8Linear):
            layer.product = watch.timing("products", layer.product)
    head = engine.model.get_output_embeddings()
    head.forward = watch.timing("head", head.forward)
    with (
        patch.object(int8, "scale_activations", watch.timing("scaling", int8.scale_activations)),
        patch.object(MaskedAttention, "attend", watch.timing("attention", MaskedAttention.attend)),
    ):
        for sequences in (1, 4, 16, 64):
            seconds = passes(engine, watch, sequences, 1, 2 * repeats + 1)
            yield row(f"Decoding {sequences} rows: tokens a second", sequences / seconds["all"], "", shares(seconds))
        detail = f"{seconds['all']:.2f} s / {seconds['products']:.2f} s"
        yield row("Decoding 64 rows / their bare int8 products", seconds["all"] / seconds["products"], "×", detail, 1.4)
        seconds = passes(engine, watch, 1, engine.pass_tokens, repeats)
        yield row("Reading a prompt: tokens a second", engine.pass_tokens / seconds["all"], "", shares(seconds))
    engine.close()
