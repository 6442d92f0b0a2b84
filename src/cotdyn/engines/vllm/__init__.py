"""The vLLM engine: how it is started."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cotdyn.engines.protocol import Engine, EngineKind
from cotdyn.plumbing.machine import GPU_USABLE, Gpu, gpus, has_cuda

if TYPE_CHECKING:
    from cotdyn.models import Model

MAX_REQUESTS = 256
# A 32B model at 35,400 tokens of context leaves 80 GB little room; vLLM's own defaults would not fit it.
GPU_OPTIONS = {"max_num_batched_tokens": 4096, "max_num_seqs": MAX_REQUESTS}
CPU_OPTIONS = {"enforce_eager": True, "kv_cache_memory_bytes": 1 << 30, "block_size": 32}
QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_LOGGING_LEVEL": "WARNING"}
# FlashInfer's sampler is compiled at start-up, with an nvcc that a venv lacks. Seeded requests never use it.
NO_NVCC = {"VLLM_USE_FLASHINFER_SAMPLER": "0"}
# The CUDA context and NCCL take this much before vLLM compares its share with what is free.
CONTEXT_GIB = 1.5
ONE_NODE = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}


def tensor_parallel_size(config: dict[str, Any], visible: int) -> int:
    """The largest power of two that divides the attention heads, and splits or repeats the key heads evenly."""
    heads = config.get("num_attention_heads", 1)
    keys = config.get("num_key_value_heads") or heads
    sizes = (2**power for power in range(max(1, visible).bit_length()))
    return max(
        size for size in sizes if heads % size == 0 and (keys % size == 0 or size % keys == 0)
    )


def memory_share(used: Sequence[Gpu]) -> float:
    """vLLM takes one share of every GPU's total memory, and refuses to start unless that much is free."""
    shares = [(gpu.gib - gpu.used_gib - CONTEXT_GIB) / gpu.gib for gpu in used if gpu.gib]
    return max(0.01, min([GPU_USABLE, *shares]))


def load(model: "Model", fast: bool) -> Engine:
    for name, value in (
        QUIET | ONE_NODE | NO_NVCC | {"VLLM_LOGGING_STREAM": "ext://sys.stderr"}
    ).items():
        os.environ.setdefault(name, value)
    os.environ["VLLM_BATCH_INVARIANT"] = str(int(has_cuda() and not fast))
    from cotdyn.engines.vllm.engine import (
        VllmEngine,  # only now, as vLLM reads those variables on import
    )

    size = tensor_parallel_size(model.config(), len(gpus()) if has_cuda() else 0)
    options = (
        GPU_OPTIONS | {"gpu_memory_utilization": memory_share(gpus()[:size])}
        if has_cuda()
        else CPU_OPTIONS
    )
    return VllmEngine(model, tensor_parallel_size=size, **options)


KIND = EngineKind(
    "vllm",
    load,
    "gpu",
    own_process=True,
    batch_invariant=True,
    reserves_cache=True,
    splits_evenly=True,
    compiles=True,
)
