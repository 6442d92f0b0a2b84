"""Generation and scoring with vLLM. Its prefix cache saves a trace's probes what packing saves in transformers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from vllm import LLM, SamplingParams
from vllm.sampling_params import RequestOutputKind

from cotdyn.engines.protocol import WITHOUT_INVARIANCE, Completion, Request, Tree
from cotdyn.engines.vllm import MAX_REQUESTS
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.models.tokenizer import Tokenizer


@dataclass
class _Open:
    tree: Tree
    result: np.ndarray
    later: list[int]  # branches that wait until the longest has filled the cache
    unfinished: int


class VllmEngine:
    def __init__(self, model: Model, **options: Any) -> None:
        self.tokenizer = Tokenizer(folder := model.folder())
        try:
            self._llm = LLM(
                str(folder),
                dtype=model.dtype,
                max_model_len=model.context,
                generation_config="vllm",  # none of the model's own penalties or top-k
                hf_overrides={"head_dtype": "float32"},  # in bfloat16, two options' logits often tie exactly
                enable_prefix_caching=True,
                **options,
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
                stopping = {"max_tokens": request.max_tokens, "stop_token_ids": list(stop_ids)}
                running[self._add(request.tokens, **stopping, **sampling)] = request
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
                name = self._add(tokens, max_tokens=1, temperature=0, logprob_token_ids=work.tree.targets)
                running[name] = work, index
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
        name = next(self._ids)
        params = SamplingParams(detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY, **sampling)
        self._engine.add_request(name, {"type": "token", "prompt_token_ids": tokens}, params)
        return name

    def _finished(self) -> list[Any]:
        return [output for output in self._engine.step() if output.finished]
