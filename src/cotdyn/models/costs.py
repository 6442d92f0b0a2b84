"""Estimates of the time and memory that a model needs."""

import math

from cotdyn.errors import CotdynError
from cotdyn.models.entry import Size
from cotdyn.models.resolved import Resolved
from cotdyn.plumbing import machine
from cotdyn.plumbing.dtypes import INT8
from cotdyn.plumbing.machine import GIB, GPU_USABLE

# An engine runs at most this many sequences at once.
CPU_ROWS = 64
GPU_ROWS = 256

GPU_OVERHEAD_GIB = 2.5
# Python and torch take this much.
CPU_OVERHEAD_GIB = 1.0
# This factor covers one pass's activations and the allocator's slack, which grow with the model.
CPU_SLACK = 1.1
# In int8, the embedding and the output head keep 16 bits, so this is the mean of a usual model.
INT8_BYTES_PER_WEIGHT = 1.3
# A run asks for this much KV cache. It then takes less or more, by what is free.
CPU_KV_BYTES = 2 << 30
# The KV cache may take this share of the free memory. The rest is for a pass, and other programs.
CACHE_SHARE = 0.75
CACHE_STEPS_PER_DOUBLING = 4

# The estimates of time assume prompts and responses of these lengths.
GPU_PROMPT_TOKENS = 500
GPU_DIRECT_TOKENS = 400
GPU_THINKING_TOKENS = 3000
CPU_PROMPT_TOKENS = 300
CPU_DIRECT_TOKENS = 200
CPU_THINKING_TOKENS = 700
# The probes' suffixes add this many tokens for each one that is generated.
SUFFIX_SHARE = 0.3

# They assume this GPU.
GPU_GIB = 80
GPU_FLOPS = 3e14
GPU_BYTES_PER_SECOND = 1.5e12
BATCH_INVARIANCE_SLOWDOWN = 2
# They assume these rates for each core, and no gain from more than MAX_CORES.
CORE_FLOPS = 8e10
INT8_CORE_FLOPS = 1.5e11
CORE_BYTES_PER_SECOND = 1e10
MAX_CORES = 16
SECONDS_PER_HOUR = 3600

GPU_METHOD = (
    "Method: 500 prompt tokens and, on average, 400 new ones a trace (3,000 if the model thinks); "
    "decoding reads the weights and the batch's KV cache once a token, at 1.5 TB/s, in batches "
    "that fill 80 GB a GPU; prompts and probes' suffixes cost 2 FLOPs a parameter and token, at "
    "300 TFLOP/s; batch invariance doubles the sum. Not measured: allow a factor of 3."
)
CPU_METHOD = (
    "Method: 300 prompt tokens and, on average, 200 new ones a trace (700 if the model thinks); "
    "those and the probes' suffixes cost 2 FLOPs a parameter and token, at 80 GFLOP/s a core (150 "
    "in int8); each decoding step reads the weights, at 10 GB/s a core. Those are one machine's "
    "rates: allow a factor of 3. The judge's time is left out."
)


def usual_tokens(model: Resolved, on_gpu: bool = False) -> int:
    """Guess the length of a response. A run on a CPU is taken to have easier questions."""
    if on_gpu:
        thinks = model.thinking or model.hides_reasoning
        usual = GPU_THINKING_TOKENS if thinks else GPU_DIRECT_TOKENS
    else:
        usual = CPU_THINKING_TOKENS if model.thinking else CPU_DIRECT_TOKENS
    return min(usual, model.max_new_tokens)


def usual_length(model: Resolved, on_gpu: bool, cot: bool = True) -> int:
    """Guess the length of a prompt, and with `cot` that of its response too."""
    prompt_tokens = GPU_PROMPT_TOKENS if on_gpu else CPU_PROMPT_TOKENS
    if not cot:
        return prompt_tokens
    return prompt_tokens + usual_tokens(model, on_gpu)


def gpus_of(model: Resolved) -> int:
    """Return the number of GPUs here, or else the number that its Slurm job would ask for."""
    return len(machine.gpus()) or model.gpus


def reading_hours(model: Resolved, tokens: int, on_gpu: bool, cores: int) -> float:
    """Estimate the time to run this many tokens through the model, generating none."""
    flops = tokens * 2e9 * model.size.billions  # 2 for each parameter and token
    flops_per_second = GPU_FLOPS if on_gpu else _core_flops(model.dtype) * min(cores, MAX_CORES)
    return flops / flops_per_second / SECONDS_PER_HOUR


def gpu_hours(model: Resolved, traces: float, fast: bool, gpus: int) -> float:
    """Estimate the GPU hours to generate and probe this many traces, by GPU_METHOD."""
    new_tokens = usual_tokens(model, on_gpu=True)
    weight_bytes = 2e9 * model.size.billions
    flops_per_token = 2e9 * model.size.billions

    # Long traces stay in the batch longest. With exponential lengths, a running trace has the mean
    # length, and not half of it.
    kv_bytes_per_trace = max(1, model.size.kv_bytes) * (GPU_PROMPT_TOKENS + new_tokens)
    free_bytes = gpus * (GPU_GIB * GPU_USABLE - GPU_OVERHEAD_GIB) * GIB - weight_bytes
    batch_size = min(GPU_ROWS, max(1, free_bytes / kv_bytes_per_trace))

    bytes_per_token = weight_bytes / batch_size + kv_bytes_per_trace
    decode_seconds = new_tokens * bytes_per_token / GPU_BYTES_PER_SECOND
    prefill_tokens = GPU_PROMPT_TOKENS + SUFFIX_SHARE * new_tokens
    prefill_seconds = flops_per_token * prefill_tokens / GPU_FLOPS

    seconds = traces * (decode_seconds + prefill_seconds)
    if not fast:
        seconds *= BATCH_INVARIANCE_SLOWDOWN
    return seconds / SECONDS_PER_HOUR


def cpu_hours(model: Resolved, traces: float, cores: int) -> float:
    """Estimate the hours to generate and probe this many traces, by CPU_METHOD."""
    if not traces:
        return 0.0
    new_tokens = usual_tokens(model)
    parameters = 1e9 * model.size.billions
    bytes_per_weight = _bytes_per_weight(model.dtype)

    kv_bytes_per_token = _times_16_bits(model.dtype) * max(1, model.size.kv_bytes)
    kv_bytes_per_trace = kv_bytes_per_token * (CPU_PROMPT_TOKENS + 2 * new_tokens)
    batch_size = min(CPU_ROWS, max(1, CPU_KV_BYTES / kv_bytes_per_trace))

    # The longest trace goes on alone at the end.
    final_steps = min(2 * new_tokens, model.max_new_tokens)
    decode_steps = traces * new_tokens / batch_size + final_steps
    memory_seconds = decode_steps * bytes_per_weight * parameters / CORE_BYTES_PER_SECOND

    tokens_per_trace = CPU_PROMPT_TOKENS + (1 + SUFFIX_SHARE) * new_tokens
    compute_seconds = traces * tokens_per_trace * 2 * parameters / _core_flops(model.dtype)
    return (compute_seconds + memory_seconds) / min(cores, MAX_CORES) / SECONDS_PER_HOUR


def cache_bytes(free: float) -> int:
    """Return how many of the `free` bytes the transformers engine may take for its KV cache.

    The result moves in steps of a fifth, so that runs with about the same free memory make the same
    batches.
    """
    allowed = max(1, CACHE_SHARE * free)
    steps = math.floor(CACHE_STEPS_PER_DOUBLING * math.log2(allowed))
    return int(2 ** (steps / CACHE_STEPS_PER_DOUBLING))


def gpu_gib(model: Resolved, cache: bool = True) -> float:
    """Estimate the GPU memory for the weights, and with `cache` for one whole context too."""
    return card_gib(model.size, model.dtype, model.context if cache else 0)


def card_gib(size: Size, dtype: str, tokens: int) -> float:
    """Estimate the GPU memory for the weights, and for the keys and values of this many tokens."""
    bytes_in_16_bits = 2e9 * size.billions + size.kv_bytes * tokens
    total_bytes = _times_16_bits(dtype) * bytes_in_16_bits
    return (total_bytes / GIB + GPU_OVERHEAD_GIB) / GPU_USABLE


def cpu_gib(size: Size, dtype: str, tokens: int = 0) -> float:
    """Estimate the memory for the weights, and for as many of these tokens as the cache holds."""
    weight_bytes = _bytes_per_weight(dtype) * 1e9 * size.billions
    kv_bytes = min(CPU_KV_BYTES, _times_16_bits(dtype) * size.kv_bytes * tokens)
    return CPU_SLACK * (weight_bytes + kv_bytes) / GIB + CPU_OVERHEAD_GIB


def run_gib(model: Resolved, traces: int) -> float:
    """Estimate the memory to generate this many traces on a CPU, with the longer prompts."""
    return cpu_gib(model.size, model.dtype, _tokens_at_once(model, traces))


def require_room_to_run(model: Resolved, traces: int) -> None:
    require_memory(model.id, model.size, model.dtype, _tokens_at_once(model, traces))


def require_memory(name: str, size: Size, dtype: str, tokens: int = 0) -> None:
    """Raise an error with advice, unless there is free memory for the model and these tokens."""
    gib = cpu_gib(size, dtype, tokens)
    free_gib = machine.free_gib()
    if gib <= free_gib:
        return
    smaller = INT8 if machine.is_x86() else "bfloat16"
    smaller_gib = cpu_gib(size, smaller, tokens)
    offer = ""
    if smaller_gib <= free_gib:
        # A model with no traces of its own to make may be a judge. --dtype would change the others.
        setting = f"--dtype {smaller} (Make: DTYPE={smaller})" if tokens else f'dtype = "{smaller}"'
        offer = f" With {setting} it needs only {smaller_gib:.1f}."
    raise CotdynError(
        f"{name} needs {gib:.1f} GiB of memory, and {free_gib:.1f} are free. "
        f"Close other programs, ask for more (Slurm: MEMORY), or choose a smaller model.{offer}"
    )


def _tokens_at_once(model: Resolved, traces: int) -> int:
    longest_trace = min(model.context, GPU_PROMPT_TOKENS + model.max_new_tokens)
    return min(traces, CPU_ROWS) * longest_trace


def _core_flops(dtype: str) -> float:
    return INT8_CORE_FLOPS if dtype == INT8 else CORE_FLOPS


def _bytes_per_weight(dtype: str) -> float:
    if dtype == INT8:
        return INT8_BYTES_PER_WEIGHT
    return 2 * _times_16_bits(dtype)


def _times_16_bits(dtype: str) -> int:
    """Return the factor from `Size.kv_bytes` to this dtype's size. int8 keeps keys in 16 bits."""
    return 2 if dtype == "float32" else 1
