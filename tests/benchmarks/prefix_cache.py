"""What vLLM computes for a trace's probes, by its own counters."""

import os
import subprocess
from pathlib import Path

import cotdyn
from cotdyn.engines.trees import build_tree
from cotdyn.plumbing.machine import version
from tests.benchmarks import texts
from tests.benchmarks.measure import row

TEST_PYTHON = Path(".venv-vllm/bin/python")


def rows(repeats):
    if not version("vllm"):
        if not TEST_PYTHON.exists():
            yield "vLLM probe stage: NOT RUN. It needs the gpu stack, or the venv that `make test-vllm` makes."
            return
        command = [TEST_PYTHON, "-m", "tests.benchmarks", "prefix_cache"]
        done = subprocess.run(command, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, capture_output=True, text=True)
        yield done.stderr if done.returncode else done.stdout.splitlines()[-1]
        return
    engine = cotdyn.open_model("smollm2-135m", engine="vllm")
    cases = [sample.probes(i % 2) for i, sample in enumerate(texts.nearest(engine.tokenizer, 20, 1000, 8))]
    trees = [build_tree(engine.tokenizer, str(i), case, "ABCD") for i, case in enumerate(cases)]
    probes = sum(len(logprobs) for _, logprobs in engine.score(trees))
    computed, allowed = (
        engine.prompt_tokens - engine.cached_tokens,
        sum(tree.size for tree in trees) + probes * engine.block_size,
    )
    own = sum(len(tree.trunk) for tree in trees)
    detail = f"{computed:,} computed of {engine.prompt_tokens:,} sent; the traces hold {own:,}"
    yield row(
        "vLLM probes: tokens / (traces + a tail and a block per probe)", computed / allowed, "×", detail, at_most=1
    )
