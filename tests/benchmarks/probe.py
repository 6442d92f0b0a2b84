"""The probe, against the released script's method and against plain forward passes."""

import ctypes
from pathlib import Path

import numpy as np
import torch

import cotdyn
from cotdyn.engines.transformers.engine import TransformersEngine
from cotdyn.engines.trees import build_tree
from cotdyn.models import Model, catalogue, open_tokenizer
from tests.benchmarks import texts
from tests.benchmarks.measure import medians, peak_bytes, row
from tests.benchmarks.sides import random_7b
from tests.benchmarks.workload import CUDA
from tests.support.models import reencode


def open_engine():
    if not CUDA:
        return cotdyn.open_model("smollm2-135m"), "SmolLM2-135M, float32, on the CPU"
    tokenizer = open_tokenizer(Model(id="m", **catalogue()["smollm2-360m"]).folder(weights=False))
    name = f"Qwen2.5-7B's shape, bfloat16, on {torch.cuda.get_device_name()}"
    return TransformersEngine(random_7b(), tokenizer), name


def probe(engine, cases):
    return dict(engine.score(build_tree(engine.tokenizer, str(i), case, "ABCD") for i, case in enumerate(cases)))


@torch.inference_mode()
def plain(engine, strings, batch=1, keep=1):
    """Padded batches in the order given. `keep` is 1 for the last position's logits, and 0 for all."""
    for start in range(0, len(strings), batch):
        rows = [torch.tensor(engine.tokenizer.encode(text)) for text in strings[start : start + batch]]
        ids, mask = (
            torch.nn.utils.rnn.pad_sequence(x, True).to(engine.model.device)
            for x in (rows, [*map(torch.ones_like, rows)])
        )
        engine.model(ids, attention_mask=mask, use_cache=False, logits_to_keep=keep).logits[0, -1, 0].item()


def whole(case):
    return case.text + case.cuts[-1][1]


def peak(action):
    """Bytes at the peak: in all, and above the level before."""
    if CUDA:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        action()
        return torch.cuda.max_memory_allocated(), torch.cuda.max_memory_allocated() - before

    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    action()
    return peak_bytes(), peak_bytes() - before


def against_plain(engine, what, cases, repeats, goal, batch=1):
    strings = sorted(map(whole, cases), key=lambda text: len(engine.tokenizer.encode(text)))
    ours, theirs = medians(repeats, lambda: probe(engine, cases), lambda: plain(engine, strings, batch))
    length = sum(len(engine.tokenizer.encode(text)) for text in strings)
    size = sum(build_tree(engine.tokenizer, "", case, "AB").size for case in cases)
    detail = f"{ours:.2f} s / {theirs:.2f} s; {len(cases)} × {length // len(cases)} tokens; floor {size / length:.2f}"
    return row(what, ours / theirs, "×", detail, at_most=goal)


def rows(repeats):
    engine, name = open_engine()
    yield name
    medium = texts.nearest(engine.tokenizer, 20, 1000, 3)
    first = medium[0].probes()
    gap = np.abs(probe(engine, [first])["0"][::10] - reencode(engine, first.texts()[::10], "ABCD")).max()
    yield row("Probe against re-encoding: largest difference", gap, "", at_most=None if CUDA else 1e-3)

    ours, theirs = medians(repeats, lambda: probe(engine, [first]), lambda: plain(engine, first.texts(), 4, keep=0))
    yield row(
        "Probe, 20 steps: speed-up over the released method",
        theirs / ours,
        "×",
        f"{theirs:.1f} s / {ours:.2f} s",
        at_least=14,
    )
    for thinking, goal in ((False, 1.15), (True, 1.25)):
        what = f"Probe, 20 steps{', thinking suffix' * thinking}: plain passes"
        yield against_plain(engine, what, [sample.probes(thinking) for sample in medium], 2 * repeats + 1, goal)

    for steps, length in [(200, 6000), (1000, 30_000)][: 1 + CUDA]:
        long = texts.joined(engine.tokenizer, steps, length).probes()
        yield against_plain(engine, f"Probe, {steps} steps: plain passes", [long], repeats, 1.35)
        ours, theirs = (
            peak(lambda long=long: probe(engine, [long])),
            peak(lambda long=long: plain(engine, [whole(long)])),
        )
        detail = (
            f"{ours[0] / 1e9:.2f} GB / {theirs[0] / 1e9:.2f} GB; above the loaded model {ours[1] / theirs[1]:.2f} ×"
        )
        yield row(
            f"Probe, {steps} steps: peak memory against a plain pass", ours[0] / theirs[0], "×", detail, at_most=1.5
        )

    short = [sample.probes() for sample in texts.nearest(engine.tokenizer, 3, 150, 32)]
    yield against_plain(engine, "Probe, many short traces: sorted batches of 16", short, repeats, 1.3, batch=16)

    if not CUDA:
        yield "SmolLM2-360M, float32, on the CPU"
        cases, what = [sample.probes(True) for sample in medium], "Probe, 20 steps, thinking suffix: plain passes"
        yield against_plain(cotdyn.open_model("smollm2-360m"), what, cases, repeats, 1.2)
