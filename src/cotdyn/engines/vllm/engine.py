"""The vLLM engine. Its prefix cache gives a trace's probes the saving that packing gives in transformers."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from cotdyn.engines import WITHOUT_INVARIANCE
from cotdyn.engines.protocol import Completion, Request, Tree
from cotdyn.errors import CotdynError
from cotdyn.models.costs import GPU_USABLE
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing.machine import Gpu, gpus, has_cuda

MAX_REQUESTS = 256
# A 32B model at 35,400 tokens of context leaves 80 GB little room; vLLM's own defaults would not fit it.
GPU_OPTIONS = {"max_num_batched_tokens": 4096, "max_num_seqs": MAX_REQUESTS}
CPU_OPTIONS = {"enforce_eager": True, "kv_cache_memory_bytes": 1 << 30, "block_size": 32}
QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_LOGGING_LEVEL": "WARNING"}
# FlashInfer's sampler is compiled at start-up, with an nvcc that a venv lacks. Seeded requests never use it.
NO_NVCC = {"VLLM_USE_FLASHINFER_SAMPLER": "0"}
# The CUDA context and NCCL take this much before vLLM compares its share with what is free.
CONTEXT_GIB = 1.5
ONE_NODE = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}


def tensor_parallel_size(config: dict[str, Any], visible: int) -> int:
    """The largest power of two that divides the attention heads, and splits or repeats the key heads evenly."""
    heads = config.get("num_attention_heads", 1)
    keys = config.get("num_key_value_heads") or heads
    sizes = (2**power for power in range(max(1, visible).bit_length()))
    return max(size for size in sizes if heads % size == 0 and (keys % size == 0 or size % keys == 0))


def memory_share(used: Sequence[Gpu]) -> float:
    """vLLM takes one share of every GPU's total memory, and refuses to start unless that much is free."""
    shares = [(gpu.gib - gpu.used_gib - CONTEXT_GIB) / gpu.gib for gpu in used if gpu.gib]
    return max(0.01, min([GPU_USABLE, *shares]))


@dataclass
class _Open:
    tree: Tree
    result: np.ndarray
    later: list[int]  # branches that wait until the longest has filled the cache
    unfinished: int


class VllmEngine:
    def __init__(self, folder: Path, tokenizer: Tokenizer, dtype: str, context: int | None, fast: bool) -> None:
        for name, value in (QUIET | ONE_NODE | NO_NVCC | {"VLLM_LOGGING_STREAM": "ext://sys.stderr"}).items():
            os.environ.setdefault(name, value)
        os.environ["VLLM_BATCH_INVARIANT"] = str(int(has_cuda() and not fast))
        from vllm import LLM

        config = json.loads((folder / "config.json").read_bytes())
        self.tokenizer = tokenizer
        size = tensor_parallel_size(config.get("text_config", config), has_cuda() * len(gpus()))
        on_gpu = GPU_OPTIONS | {"gpu_memory_utilization": memory_share(gpus()[:size])}
        try:
            self._llm = LLM(
                str(folder),
                dtype=dtype,
                max_model_len=context,
                generation_config="vllm",  # none of the model's own penalties or top-k
                hf_overrides={"head_dtype": "float32"},  # in bfloat16, two options' logits often tie exactly
                enable_prefix_caching=True,
                tensor_parallel_size=size,
                **(on_gpu if has_cuda() else CPU_OPTIONS),
            )
        except RuntimeError as error:
            if "batch_invariant mode is not supported" in str(error):
                raise CotdynError(f"{error} {WITHOUT_INVARIANCE}") from None
            raise
        self._engine = self._llm.llm_engine
        settings = self._engine.vllm_config
        self.context: int = settings.model_config.max_model_len - 1  # a probe needs room for the token that it samples
        self.block_size: int = settings.cache_config.block_size
        self._cache_tokens: int = settings.cache_config.num_gpu_blocks * self.block_size
        self._ids = map(str, count())
        self.prompt_tokens = self.cached_tokens = 0  # vLLM's own counters, summed over probes

    def close(self) -> None:
        """Ends vLLM's workers and frees its memory, which dropping the engine does not."""
        self._engine.engine_core.shutdown()

    def generate(self, pull: Callable[[], Request | None]) -> Iterator[Completion]:
        running: dict[str, Request] = {}
        stop_ids = self.tokenizer.stop_ids
        while True:
            while len(running) < MAX_REQUESTS and (request := pull()):
                sampling = {"temperature": request.temperature, "top_p": request.top_p, "seed": request.seed}
                name = self._add(
                    request.tokens, max_tokens=request.max_tokens, stop_token_ids=list(stop_ids), **sampling
                )
                running[name] = request
            if not running:
                return
            for output in self._finished():
                request, tokens = running.pop(output.request_id), list(output.outputs[0].token_ids)
                if tokens and tokens[-1] in stop_ids:
                    yield Completion(request, tokens[:-1], "stop")
                else:
                    yield Completion(request, tokens, "length" if len(tokens) >= request.max_tokens else "nan")

    def score(self, trees: Iterable[Tree]) -> Iterator[tuple[str, np.ndarray]]:
        source = iter(trees)
        ready: deque[tuple[_Open, int]] = deque()
        running: dict[str, tuple[_Open, int]] = {}
        held = 0
        while True:
            # Open trees stay within a part of the cache, or their trunks would be evicted before their branches ran.
            while held < self._cache_tokens // 4 and len(ready) < MAX_REQUESTS and (tree := next(source, None)):
                fitting = [i for i, branch in enumerate(tree.branches) if branch.length <= self.context]
                fitting.sort(key=lambda i: tree.branches[i].fork)
                result = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
                if fitting:
                    ready.append((_Open(tree, result, fitting[:-1], len(fitting)), fitting[-1]))
                    held += tree.size
                else:
                    yield tree.key, result
            while ready and len(running) < MAX_REQUESTS:
                work, index = ready.popleft()
                # Other ways to ask lose the prefix cache (prompt_logprobs) or miss an option (top-k).
                tokens = work.tree.tokens(work.tree.branches[index])
                running[self._add(tokens, max_tokens=1, temperature=0, logprob_token_ids=work.tree.targets)] = (
                    work,
                    index,
                )
            if not running:
                return
            for output in self._finished():
                work, index = running.pop(output.request_id)
                self.prompt_tokens += len(output.prompt_token_ids)
                self.cached_tokens += output.num_cached_tokens
                work.result[index] = [output.outputs[0].logprobs[0][token].logprob for token in work.tree.targets]
                ready.extendleft((work, later) for later in work.later)
                work.later, work.unfinished = [], work.unfinished - 1
                if not work.unfinished:
                    held -= work.tree.size
                    yield work.tree.key, work.result

    def _add(self, tokens: list[int], **sampling: Any) -> str:
        from vllm import SamplingParams
        from vllm.sampling_params import RequestOutputKind

        name = next(self._ids)
        params = SamplingParams(detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY, **sampling)
        self._engine.add_request(name, {"type": "token", "prompt_token_ids": tokens}, params)
        return name

    def _finished(self) -> list[Any]:
        return [output for output in self._engine.step() if output.finished]
