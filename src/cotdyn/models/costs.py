"""Estimates of the time and memory that a model needs."""

import math

from cotdyn.errors import CotdynError
from cotdyn.models.entry import Size
from cotdyn.models.resolving import Resolved
from cotdyn.plumbing import machine
from cotdyn.plumbing.machine import GIB, GPU_USABLE

GPU_OVERHEAD_GIB = 2.5
# Python and torch; then the activations of one pass and the allocator's slack, which grow with the model.
CPU_OVERHEAD_GIB, CPU_SLACK = 1.0, 1.1
CPU_KV_BYTES = 2 << 30  # what a run asks for; it takes less or more, by what is free
CACHE_SHARE = 0.75
CPU_ROWS, GPU_ROWS = 64, 256
PROMPT_TOKENS, CPU_PROMPT_TOKENS = 500, 300
GPU_FLOPS = 3e14
SUFFIX_SHARE = 0.3  # the probes' tokens, for each that is generated
# Per core, in float32.
CORE_FLOPS, CORE_BYTES, MAX_CORES = 8e10, 1e10, 16
GPU_METHOD = (
    "Method: 500 prompt tokens and, on average, 400 new ones a trace (3,000 if the model thinks); decoding reads the "
    "weights and the batch's KV cache once a token, at 1.5 TB/s, in batches that fill 80 GB a GPU; prompts and probes' "
    "suffixes cost 2 FLOPs a parameter and token, at 300 TFLOP/s; batch invariance doubles the sum. Not measured: "
    "allow a factor of 3."
)
CPU_METHOD = (
    "Method: 300 prompt tokens and, on average, 200 new ones a trace (700 if the model thinks); those and the probes' "
    "suffixes cost 2 FLOPs a parameter and token, at 80 GFLOP/s a core; each decoding step reads the weights, at 10 "
    "GB/s a core. Those are one machine's rates: allow a factor of 3. The judge's time is left out."
)


def _width(dtype: str) -> int:
    """Bytes per number."""
    return 4 if dtype == "float32" else 2


def cache_bytes(free: float) -> int:
    """What the transformers engine may take for keys and values. The rest is for a pass, and for other programs.

    It moves in steps of a fifth, so that runs with about the same free memory make the same batches.
    """
    return int(2 ** (math.floor(4 * math.log2(max(1, CACHE_SHARE * free))) / 4))


def usual_tokens(model: Resolved) -> int:
    """A guess at a response's length, on questions that are not hard."""
    return min(700 if model.thinking else 200, model.max_new_tokens)


def usual_length(model: Resolved, on_gpu: bool, cot: bool = True) -> int:
    """Of a prompt and any response, as the estimates of time take them."""
    new = (
        min(3000 if model.thinking else 400, model.max_new_tokens)
        if on_gpu
        else usual_tokens(model)
    )
    return (PROMPT_TOKENS if on_gpu else CPU_PROMPT_TOKENS) + new * cot


def reading_hours(model: Resolved, tokens: int, on_gpu: bool, cores: int) -> float:
    return (
        tokens
        * 2e9
        * model.size.billions
        / (GPU_FLOPS if on_gpu else CORE_FLOPS * min(cores, MAX_CORES))
        / 3600
    )


def gpus_of(model: Resolved) -> int:
    """Here, or else in a Slurm job."""
    return len(machine.gpus()) or model.gpus


def gpu_hours(model: Resolved, traces: float, fast: bool, gpus: int) -> float:
    """On GPUs of 80 GB."""
    new, weights = usual_length(model, True) - PROMPT_TOKENS, 2e9 * model.size.billions
    # Long traces stay in the batch longest. With exponential lengths, a running one has the mean length, not half.
    cache = max(1, model.size.kv_bytes) * (PROMPT_TOKENS + new)
    room = gpus * (80 * GPU_USABLE - GPU_OVERHEAD_GIB) * GIB - weights
    batch = min(GPU_ROWS, max(1, room / cache))
    decoding = new * (weights / batch + cache) / 1.5e12
    reading = weights * (PROMPT_TOKENS + SUFFIX_SHARE * new) / GPU_FLOPS
    return traces * (decoding + reading) * (1 if fast else 2) / 3600


def cpu_hours(model: Resolved, traces: float, cores: int) -> float:
    prompt, new = CPU_PROMPT_TOKENS, usual_tokens(model)
    parameters, half_width = 1e9 * model.size.billions, _width(model.dtype) // 2
    batch = min(
        CPU_ROWS,
        max(1, CPU_KV_BYTES / (half_width * max(1, model.size.kv_bytes) * (prompt + 2 * new))),
    )
    # The longest trace goes on alone at the end.
    steps = traces * new / batch + min(2 * new, model.max_new_tokens) if traces else 0
    computing = traces * (prompt + (1 + SUFFIX_SHARE) * new) * 2 * parameters / CORE_FLOPS
    return (
        (computing + steps * _width(model.dtype) * parameters / CORE_BYTES)
        / min(cores, MAX_CORES)
        / 3600
    )


def gpu_gib(model: Resolved, cache: bool = True) -> float:
    """The weights, and with `cache` the keys and values of one whole context."""
    return card_gib(model.size, model.dtype, model.context if cache else 0)


def card_gib(size: Size, dtype: str, tokens: int) -> float:
    """The GPU memory for the weights, and for the keys and values of that many tokens."""
    total = _width(dtype) / 2 * (2e9 * size.billions + size.kv_bytes * tokens)
    return (total / GIB + GPU_OVERHEAD_GIB) / GPU_USABLE


def cpu_gib(size: Size, dtype: str, tokens: int = 0) -> float:
    """The weights, and the keys and values of that many tokens, as far as the engine keeps them at once."""
    cache = min(CPU_KV_BYTES, _width(dtype) // 2 * size.kv_bytes * tokens)
    return CPU_SLACK * (_width(dtype) * 1e9 * size.billions + cache) / GIB + CPU_OVERHEAD_GIB


def run_gib(model: Resolved, traces: int) -> float:
    tokens = min(traces, CPU_ROWS) * min(model.context, PROMPT_TOKENS + model.max_new_tokens)
    return cpu_gib(model.size, model.dtype, tokens)


def require_memory(name: str, dtype: str, gib: float) -> None:
    if gib > (free := machine.free_gib()):
        halve = ', set dtype = "bfloat16" to halve its weights' if dtype == "float32" else ""
        cure = (
            f"Close other programs, ask for more (Slurm: MEMORY){halve}, or choose a smaller model."
        )
        raise CotdynError(f"{name} needs {gib:.1f} GiB of memory, and {free:.1f} are free. {cure}")
