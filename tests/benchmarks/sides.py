"""`python -m tests.benchmarks.sides SIDE < workload`: does the job one way, and prints its seconds and counts."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, Qwen2Config

import cotdyn
from cotdyn.engines import open_engine
from cotdyn.engines.protocol import Request
from cotdyn.engines.transformers.engine import TransformersEngine
from cotdyn.models import Resolved
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.records import Probe, ReadTrace
from cotdyn.stages.generate import Ask, Generation
from cotdyn.stages.probe import Prober, ToProbe
from cotdyn.stages.read import read
from tests.benchmarks.measure import peak_bytes

QWEN_7B = {"vocab_size": 152064, "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
QWEN_7B |= {"num_attention_heads": 28, "num_key_value_heads": 4, "max_position_embeddings": 131072}
SAMPLES = 4


def random_7b():
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(Qwen2Config(**QWEN_7B), dtype=torch.bfloat16)


def local_engine(job, engine_class, tokenizer_class):
    """It never stops early. Random weights are made to write the job's real text."""
    if not torch.cuda.is_available():
        engine = cotdyn.open_model(job["folder"], dtype=job["model"]["dtype"])
        stops = list(engine.tokenizer.stop_ids)
        engine.model.get_output_embeddings().register_forward_hook(
            lambda head, inputs, logits: logits.index_fill_(-1, torch.tensor(stops), -1e9)
        )
        return engine
    engine, script = engine_class(random_7b(), tokenizer_class(Path(job["folder"]))), torch.tensor(job["script"]).cuda()

    forward = engine.forward

    def steered(batch, cache):
        positions = [chunk.seq_len - 1 for chunk in batch.chunks if chunk.logits_for]
        next_tokens = script[[position % len(script) for position in positions]]
        return forward(batch, cache).scatter_(1, next_tokens[:, None], 100.0)

    engine.forward = steered
    return engine


def with_lengths(engine, lengths):
    """Each request ends at its own length."""

    def cut(item):
        return replace(item, max_tokens=lengths[item.key]) if isinstance(item, Request) else item

    generate = engine.generate
    engine.generate = lambda pull: generate(lambda: cut(pull()))


def generation(engine, model, trees):
    """Runs asks, and counts the probes. If `trees` is a list, each trace is probed and its tree is put there."""

    def follow(trace):
        read_trace = ReadTrace(trace, read(trace, model, "paragraph"))
        trees.append(Prober(engine.tokenizer, model).tree(ToProbe(read_trace)))
        return replace(trees[-1], key=trace.key)

    def run(asks):
        asks = [Ask(key, "", "", tuple(ask["labels"].split()), ask["message"], 0) for key, ask in asks.items()]
        records = Generation(engine, model, asks, (lambda trace: None) if trees is None else follow)
        return sum(len(record.logprobs) for record in records if isinstance(record, Probe))

    return run


def ours(job, probing):
    model = Resolved.model_validate(job["model"])
    engine = open_engine("openai", model) if model.serves else local_engine(job, TransformersEngine, Tokenizer)
    return engine, generation(engine, model, [] if probing else None)


def count_prompts(job):
    """The tokens that pass through the model for the prompts of several samples, and the distinct prefixes."""
    engine, run = ours(job, False)
    asks, passed = {f"{key}/{i}": ask for key, ask in job["asks"].items() for i in range(SAMPLES)}, []
    with_lengths(engine, dict.fromkeys(asks, new := 4))
    engine.model.get_input_embeddings().register_forward_hook(lambda layer, ids, out: passed.append(ids[0].numel()))
    run(asks)
    prompts = [engine.tokenizer.encode(ask["prompt"] + job["model"]["opening"]) for ask in asks.values()]
    distinct = {hash(tuple(prompt[: i + 1])) for prompt in prompts for i in range(len(prompt))}
    return {"computed": sum(passed) - (new - 1) * len(asks), "distinct": len(distinct), "sent": sum(map(len, prompts))}


def time_probing(engine):
    """A list that gains the seconds of each pass that holds a probe. Only on a CPU has a pass ended when it returns."""
    found, forward = [], engine.forward

    def timing(batch, cache):
        start, logits = time.perf_counter(), forward(batch, cache)
        if batch.tails and logits.is_cpu:
            found.append(time.perf_counter() - start)
        return logits

    engine.forward = timing
    return found


def timed(job, side):
    engine, run = ours(job, side == "both")
    with_lengths(engine, {key: ask["length"] for key, ask in job["asks"].items()} | {"warm-up": 4})
    run({"warm-up": {"message": "Ready?", "prompt": "Ready?", "labels": "A B"}})
    probing = time_probing(engine) if side == "both" and not job["model"]["serves"] else []
    start = time.perf_counter()
    probes = run(job["asks"])
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "probes": probes, "probing": sum(probing), "peak_gb": peak_bytes() / 1e9}


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps(count_prompts(given) if sys.argv[1] == "prompts" else timed(given, sys.argv[1])))
