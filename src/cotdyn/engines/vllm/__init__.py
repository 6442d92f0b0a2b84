"""The vLLM engine: the environment and the options with which it is started."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cotdyn.engines.protocol import Engine, EngineKind
from cotdyn.plumbing.machine import GPU_USABLE, Gpu, gpus, has_cuda

if TYPE_CHECKING:
    from cotdyn.models import Model

MAX_REQUESTS = 256
# A 32B model with 35,400 tokens of context leaves little of 80 GB. It would not fit with vLLM's
# own defaults.
GPU_OPTIONS = {"max_num_batched_tokens": 4096, "max_num_seqs": MAX_REQUESTS}
CPU_OPTIONS = {"enforce_eager": True, "kv_cache_memory_bytes": 1 << 30, "block_size": 32}
# The CUDA context and NCCL take this much before vLLM compares its share with what is free.
CUDA_CONTEXT_GIB = 1.5
MIN_MEMORY_SHARE = 0.01

QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_LOGGING_LEVEL": "WARNING"}
ONE_NODE = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
DEFAULT_ENVIRONMENT = {
    **QUIET,
    **ONE_NODE,
    # FlashInfer's sampler is compiled at start-up, with an nvcc that a venv lacks. Seeded requests
    # never use it.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}


def tensor_parallel_size(config: dict[str, Any], visible: int) -> int:
    """Return the largest power of two of the `visible` GPUs that can share the model.

    It must divide the attention heads, and split or repeat the key-value heads evenly.
    """
    heads = config.get("num_attention_heads", 1)
    kv_heads = config.get("num_key_value_heads") or heads
    largest = 1
    size = 2
    while size <= visible:
        suits_kv_heads = kv_heads % size == 0 or size % kv_heads == 0
        if heads % size == 0 and suits_kv_heads:
            largest = size
        size *= 2
    return largest


def memory_share(used: Sequence[Gpu]) -> float:
    """Return the `gpu_memory_utilization` that the fullest of these GPUs allows.

    vLLM takes that share of every GPU's total memory, and refuses to start unless it is free.
    """
    share = GPU_USABLE
    for gpu in used:
        if gpu.gib:
            share = min(share, (gpu.gib - gpu.used_gib - CUDA_CONTEXT_GIB) / gpu.gib)
    return max(MIN_MEMORY_SHARE, share)


def load(model: "Model", fast: bool) -> Engine:
    for name, value in DEFAULT_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    os.environ["VLLM_BATCH_INVARIANT"] = "1" if has_cuda() and not fast else "0"
    # vLLM reads those variables when it is imported, so this import must come after them.
    from cotdyn.engines.vllm.engine import VllmEngine

    visible_gpus = len(gpus()) if has_cuda() else 0
    size = tensor_parallel_size(model.config(), visible_gpus)
    if not has_cuda():
        return VllmEngine(model, tensor_parallel_size=size, **CPU_OPTIONS)
    share = memory_share(gpus()[:size])
    return VllmEngine(model, tensor_parallel_size=size, **GPU_OPTIONS, gpu_memory_utilization=share)


KIND = EngineKind(
    name="vllm",
    package="vllm",
    load=load,
    stack="gpu",
    own_process=True,
    batch_invariant=True,
    reserves_cache=True,
    splits_evenly=True,
    compiles=True,
)
