"""Generation and scoring with vLLM.

Each branch of a tree is a request of its own. vLLM's prefix cache computes their trunk only once.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, cast

from vllm import LLM, SamplingParams
from vllm.sampling_params import RequestOutputKind

from cotdyn.engines.protocol import (
    WITHOUT_INVARIANCE,
    Completion,
    Pull,
    Request,
    Scored,
    Tally,
    Tree,
    pull_from,
)
from cotdyn.engines.vllm.dispatcher import Dispatcher
from cotdyn.engines.weights import weights_folder
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.models.tokenizer import Tokenizer

# The lower number runs first. Probes go before the waiting requests, which would otherwise evict
# the trace that has just ended from the cache.
PROBE_PRIORITY = 0
GENERATION_PRIORITY = 1
# vLLM reports a request's new tokens once it has this many.
STREAM_INTERVAL = 16


class VllmEngine:
    def __init__(self, model: Model, **options: Any) -> None:
        self.tokenizer = Tokenizer(*model.folders())
        self.tally = Tally()
        try:
            with weights_folder(model) as folder:
                self._llm = LLM(
                    str(folder),
                    tokenizer=str(self.tokenizer.folder),
                    dtype=model.dtype,
                    max_model_len=model.context,
                    # This keeps out the model's own penalties and top-k.
                    generation_config="vllm",
                    # In bfloat16, two options' logits often tie exactly.
                    hf_overrides={"head_dtype": "float32"},
                    enable_prefix_caching=True,
                    scheduling_policy="priority",
                    **options,
                )
        except RuntimeError as error:
            if "batch_invariant mode is not supported" in str(error):
                raise CotdynError(f"{error} {WITHOUT_INVARIANCE}") from None
            raise
        self._engine = self._llm.llm_engine
        self._request_ids = count()
        config = self._engine.vllm_config
        # A probe needs room for the one token that it samples.
        self.context: int = config.model_config.max_model_len - 1
        self.block_size: int = config.cache_config.block_size
        self._cache_tokens: int = config.cache_config.num_gpu_blocks * self.block_size

    def close(self) -> None:
        """End vLLM's workers and free its memory, which dropping the engine does not do."""
        self._engine.engine_core.shutdown()

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        return Dispatcher(self, pull, max_tree_tokens=math.inf).run()

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        # Unfinished trees stay within a quarter of the cache. Otherwise their trunks would be
        # evicted before their branches ran.
        dispatcher = Dispatcher(self, pull_from(trees), max_tree_tokens=self._cache_tokens // 4)
        return cast(Iterator[Scored], dispatcher.run())

    def add_generation(self, request: Request) -> str:
        params = SamplingParams(
            detokenize=False,
            max_tokens=request.max_tokens,
            stop_token_ids=list(self.tokenizer.stop_ids),
            temperature=request.temperature,
            top_p=request.top_p,
            seed=request.seed,
            output_kind=RequestOutputKind.DELTA,
            stream_interval=STREAM_INTERVAL,
        )
        return self._add_request(request.tokens, params, GENERATION_PRIORITY)

    def add_probe(self, tokens: list[int], targets: list[int]) -> str:
        params = SamplingParams(
            detokenize=False,
            max_tokens=1,
            temperature=0,
            # The other ways to ask lose the prefix cache (prompt_logprobs) or miss a label (top-k).
            logprob_token_ids=targets,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        return self._add_request(tokens, params, PROBE_PRIORITY)

    def step(self) -> list[Any]:
        return self._engine.step()

    def _add_request(self, tokens: list[int], params: SamplingParams, priority: int) -> str:
        request_id = str(next(self._request_ids))
        prompt = {"type": "token", "prompt_token_ids": tokens}
        self._engine.add_request(request_id, prompt, params, priority=priority)
        return request_id
