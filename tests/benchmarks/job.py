"""The whole job, generation and trajectories: against generation alone, and against llama-server."""

import json
import os
import subprocess
import sys
from functools import partial
from statistics import median

import torch

from cotdyn.plumbing import machine
from tests.benchmarks import sides
from tests.benchmarks.measure import row
from tests.benchmarks.workload import CUDA, workload
from tests.support.llama import llama_server


def run(job, side, **environment):
    """Each result also goes to stderr, as the rows come only after an hour or more."""
    command = [sys.executable, "-m", sides.__name__, side]
    done = subprocess.run(command, input=json.dumps(job), env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    print(f"  {side}{', served' * bool(job['model']['serves'])}: {done.stdout.splitlines()[-1]}", file=sys.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def served_at(url, slots):
    served = {"base_url": url, "serves": "it", "served_as": "it", "dialect": "llamacpp"}
    return served | {"top_logprobs": 20, "concurrency": slots}


def run_served(job, side, slots, kind="f32", flags=()):
    """On a new server, whose cache is empty. A unified cache is slower: each slot sees all of it, through a mask."""
    context = slots * (1500 + job["model"]["max_new_tokens"])
    flags = ["--ignore-eos", "-t", machine.cores(), "-np", slots, "-c", context, "-no-kvu", *flags]
    with llama_server(job["model"]["id"], *map(str, flags), kind=kind, quiet=True) as url:
        return run(job | {"model": job["model"] | served_at(url, slots)}, side)


def ratio(what, slow, fast, **goal):
    seconds = [median(result["seconds"] for result in results) for results in (slow, fast)]
    probes = " / ".join(str(results[0]["probes"]) for results in (slow, fast) if results[0]["probes"])
    detail = f"{seconds[0]:.1f} s / {seconds[1]:.1f} s" + f"; {probes} probes" * bool(probes)
    return row(what, seconds[0] / seconds[1], "×", detail, **goal)


def compare(job, repeats, slot_counts):
    """The server gets the best of `slot_counts`."""
    yield f"{len(job['asks'])} traces, {sum(ask['length'] for ask in job['asks'].values()):,} new tokens"
    counts = run(job, "prompts")
    detail = f"{counts['computed']:,} computed of {counts['sent']:,}, with {sides.SAMPLES} samples a prompt"
    share = counts["computed"] / counts["distinct"]
    yield row("Prompt tokens computed / distinct prefixes", share, "×", detail, at_most=1.1)

    actions = {side: partial(run, job, side) for side in ("generate", "both")}
    tried = {slots: run_served(job, "generate", slots) for slots in slot_counts}
    if tried:
        best = min(tried, key=lambda slots: tried[slots]["seconds"])
        times = (f"{slots} slots: {result['seconds']:.1f} s" for slots, result in tried.items())
        yield f"llama-server generates with {'; '.join(times)}"
        actions |= {f"served {side}": partial(run_served, job, side, best) for side in ("generate", "both")}
    found = {name: [tried[best]] if name == "served generate" else [] for name in actions}
    for turn in range(repeats):
        for name, action in actions.items():
            found[name] += [action()] if len(found[name]) == turn else []

    yield ratio("Generate and probe / generation alone", found["both"], found["generate"], at_most=1.1)
    if share := median(result["probing"] / result["seconds"] for result in found["both"]):
        yield row("Share of the job in passes that hold a probe", 100 * share, "%", "timed within each run")
    for what, theirs, ours, goal in [
        ("Generation: speed-up over llama-server", "served generate", "generate", 1),
        ("Generate and probe: speed-up over llama-server", "served both", "both", 1.3),
    ]:
        if theirs in found:
            yield ratio(what, found[theirs], found[ours], at_least=goal)


def rows(repeats):
    if CUDA:
        yield f"Qwen2.5-7B's shape, bfloat16, on {torch.cuda.get_device_name()}"
        yield from compare(workload("smollm2-360m", 80, 1024), repeats, [])
        return
    yield "SmolLM2-360M, float32, on the CPU"
    yield from compare(workload("smollm2-360m", 5, 768), repeats, [5, 10, 15])
