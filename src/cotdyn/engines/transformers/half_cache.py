"""Attention in float32 over keys and values in bfloat16, which is how int8 models attend.

torch has no fast attention for a few queries over many 16-bit keys on a CPU. A decode step's is
therefore written out here, and numba compiles it for the processor when it is first needed.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import numba
import numpy as np
import torch
from torch import Tensor

from cotdyn.engines.transformers.attention import MaskedAttention

# These let the compiler sum in any order, as vector instructions need. A NaN still spreads.
FAST_MATH = {"reassoc", "contract"}


class HalfCacheAttention(MaskedAttention):
    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        return super().attend(layer, query, key.bfloat16(), value.bfloat16(), scale)

    def attend_steps(
        self, query: Tensor, key_cache: Tensor, value_cache: Tensor, scale: float | None
    ) -> Tensor:
        steps = self.batch.steps
        _, heads, _, key_dim = query.shape
        _, kv_heads, _, value_dim = value_cache.shape
        group_size = heads // kv_heads
        if scale is None:
            scale = key_dim**-0.5
        by_step = query[0, :, : len(steps)].transpose(0, 1) * scale
        queries = by_step.reshape(len(steps), kv_heads, group_size, key_dim).contiguous()
        slots = np.array([(step.entry.start, step.entry.start + step.seq_len) for step in steps])

        outputs = query.new_zeros(len(steps), kv_heads, group_size, value_dim)
        _use_threads(torch.get_num_threads())
        kernel = _kernel(group_size, key_dim, value_dim)
        kernel(queries.numpy(), _bits(key_cache), _bits(value_cache), slots, outputs.numpy())
        return outputs.view(1, len(steps), heads, value_dim)


@lru_cache(maxsize=1)
def _use_threads(count: int) -> None:
    """Give numba torch's number of threads. Starting numba's would otherwise change torch's."""
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)


def _bits(cached: Tensor) -> np.ndarray:
    """View a layer's cache as whole numbers, since numpy has no bfloat16."""
    return cached[0].view(torch.uint16).numpy()


@numba.njit(inline="always")
def _widen(bits: np.uint16) -> np.float32:
    """A bfloat16 is the upper half of a float32."""
    return np.uint32(np.uint32(bits) << 16).view(np.float32)


@cache
def _kernel(group_size: int, key_dim: int, value_dim: int) -> Callable[..., None]:
    """Compile attention for these sizes. As constants, they let the compiler unroll the loops."""

    @numba.njit(fastmath=FAST_MATH)
    def attend_group(
        queries: np.ndarray, keys: np.ndarray, values: np.ndarray, outputs: np.ndarray
    ) -> None:
        """Attend for the query heads that share one key head, and add to `outputs`."""
        weights = np.empty((group_size, len(keys)), np.float32)
        for token in range(len(keys)):
            for head in range(group_size):
                score = np.float32(0)
                for channel in range(key_dim):
                    score += queries[head, channel] * _widen(keys[token, channel])
                weights[head, token] = score

        for head in range(group_size):
            _softmax(weights[head])

        for token in range(len(values)):
            for head in range(group_size):
                weight = weights[head, token]
                for channel in range(value_dim):
                    outputs[head, channel] += weight * _widen(values[token, channel])

    @numba.njit(parallel=True)
    def attend_all(
        queries: np.ndarray,
        keys: np.ndarray,
        values: np.ndarray,
        slots: np.ndarray,
        outputs: np.ndarray,
    ) -> None:
        num_steps = len(queries)
        # Each thread gets a run of tasks. In this order, its run has long and short sequences.
        for task in numba.prange(len(keys) * num_steps):
            kv_head = task // num_steps
            step = task % num_steps
            start = slots[step, 0]
            end = slots[step, 1]
            attend_group(
                queries[step, kv_head],
                keys[kv_head, start:end],
                values[kv_head, start:end],
                outputs[step, kv_head],
            )

    return attend_all


@numba.njit(fastmath=FAST_MATH, error_model="numpy")
def _softmax(scores: np.ndarray) -> None:
    """Turn the scores into weights, in place."""
    highest = scores.max()
    total = np.float32(0)
    for token in range(len(scores)):
        scores[token] = np.exp(scores[token] - highest)
        total += scores[token]
    for token in range(len(scores)):
        scores[token] /= total
