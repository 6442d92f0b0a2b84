"""What vLLM computes for probes, by its own counters: of stored traces, and of those that it has just written."""

import os
import subprocess
from pathlib import Path

import cotdyn
from cotdyn.engines.protocol import Completion
from cotdyn.engines.trees import build_tree
from cotdyn.models import Resolved
from cotdyn.plumbing.machine import version
from tests.benchmarks import sides, texts
from tests.benchmarks.measure import row
from tests.benchmarks.workload import workload

TEST_PYTHON = Path(".venv-vllm/bin/python")


def stored(engine):
    cases = [sample.probes(i % 2) for i, sample in enumerate(texts.nearest(engine.tokenizer, 20, 1000, 8))]
    trees = [build_tree(engine.tokenizer, str(i), case, "ABCD") for i, case in enumerate(cases)]
    before, probes = engine.tally.read, sum(len(logprobs) for _, logprobs in engine.score(trees))
    computed, allowed = engine.tally.read - before, sum(tree.size for tree in trees) + probes * engine.block_size
    detail = f"{computed:,} computed; the traces hold {sum(len(tree.trunk) for tree in trees):,}"
    return row("vLLM probes: tokens / (traces + a tail and a block a probe)", computed / allowed, "×", detail, 1)


def warm(engine, job):
    """The allowance counts a probe's own tail alone: not what follows a place where the text leaves the ids."""
    model, trees, own = Resolved.model_validate(job["model"]), [], []
    run, generate = sides.generation(engine, model, trees), engine.generate

    def counting(pull):
        for result in generate(pull):
            if isinstance(result, Completion):
                own.append(len(result.request.tokens) + len(result.tokens))
            yield result

    engine.generate = counting
    sides.with_lengths(engine, {key: ask["length"] for key, ask in job["asks"].items()})
    before, probes = engine.tally.read + engine.tally.written, run(job["asks"])
    suffix = len(engine.tokenizer.encode(model.suffix))
    tails = sum(len(branch.tail) or suffix for tree in trees for branch in tree.branches)
    computed, allowed = engine.tally.read + engine.tally.written - before, sum(own) + tails + probes * engine.block_size
    detail = f"{computed:,} computed; {sum(own):,} prompted and generated; {probes} probes"
    return row("vLLM, generate and probe: tokens / (the same allowance)", computed / allowed, "×", detail, 1)


def rows(repeats):
    if version("vllm"):
        engine = cotdyn.open_model("smollm2-360m", engine="vllm")
        yield stored(engine)
        yield warm(engine, workload("smollm2-360m", 5, 768))
    elif TEST_PYTHON.exists():
        command = [TEST_PYTHON, "-m", "tests.benchmarks", "prefix_cache"]
        done = subprocess.run(command, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, capture_output=True, text=True)
        yield from [done.stderr] if done.returncode else done.stdout.splitlines()[-2:]
    else:
        yield "vLLM: NOT RUN. It needs the gpu stack, or the venv that `make test-vllm` makes."
