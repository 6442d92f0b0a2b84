"""Generation and scoring with vLLM. Its prefix cache saves a trace's probes what packing saves in transformers."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, cast

import numpy as np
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
)
from cotdyn.engines.vllm import MAX_REQUESTS
from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.models.tokenizer import Tokenizer

# Probes go before the requests that wait, which would otherwise evict the trace that has just ended.
FIRST, LATER = 0, 1
REPORT_TOKENS = 16


@dataclass
class _Writing:
    request: Request
    tokens: list[int] = field(default_factory=list)

    def completion(self, stop_ids: set[int]) -> Completion:
        request, tokens = self.request, self.tokens
        if tokens and tokens[-1] in stop_ids:
            return Completion(request, tokens[:-1], "stop")
        return Completion(request, tokens, "length" if len(tokens) >= request.max_tokens else "nan")


class _Open:
    def __init__(self, tree: Tree, context: int) -> None:
        self.tree, self.result = (
            tree,
            np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32),
        )
        fitting = [i for i, branch in enumerate(tree.branches) if branch.length <= context]
        # vLLM shares a block from the moment that it is scheduled, so the longest branch fills the cache for the rest.
        self.order, self.unfinished = (
            sorted(fitting, key=lambda i: -tree.branches[i].fork),
            len(fitting),
        )


class VllmEngine:
    def __init__(self, model: Model, **options: Any) -> None:
        self.tokenizer = Tokenizer(folder := model.folder())
        try:
            self._llm = LLM(
                str(folder),
                dtype=model.dtype,
                max_model_len=model.context,
                generation_config="vllm",  # none of the model's own penalties or top-k
                hf_overrides={
                    "head_dtype": "float32"
                },  # in bfloat16, two options' logits often tie exactly
                enable_prefix_caching=True,
                scheduling_policy="priority",
                **options,
            )
        except RuntimeError as error:
            if "batch_invariant mode is not supported" in str(error):
                raise CotdynError(f"{error} {WITHOUT_INVARIANCE}") from None
            raise
        self._engine = self._llm.llm_engine
        settings = self._engine.vllm_config
        self.context: int = (
            settings.model_config.max_model_len - 1
        )  # a probe needs room for the token that it samples
        self.block_size: int = settings.cache_config.block_size
        self._cache_tokens: int = settings.cache_config.num_gpu_blocks * self.block_size
        self._ids, self.tally = map(str, count()), Tally()

    def close(self) -> None:
        """Ends vLLM's workers and frees its memory, which dropping the engine does not."""
        self._engine.engine_core.shutdown()

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        return self._run(pull, math.inf)

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        # Open trees stay within a part of the cache, or their trunks would be evicted before their branches ran.
        return cast(
            Iterator[Scored], self._run(partial(next, iter(trees), None), self._cache_tokens // 4)
        )

    def _run(self, pull: Pull, most_held: float) -> Iterator[Completion | Scored]:
        writing: dict[str, _Writing] = {}
        probing: dict[str, tuple[_Open, int]] = {}
        ready: deque[tuple[_Open, int]] = deque()
        held = owed = (
            0  # the open trees' tokens; pulls that completions have earned, however full vLLM is
        )
        while True:
            while owed or (
                held < most_held and len(writing) + len(probing) + len(ready) < MAX_REQUESTS
            ):
                owed = max(0, owed - 1)
                if isinstance(item := pull(), Request):
                    writing[self._write(item)] = _Writing(item)
                elif item is None:
                    break
                elif (work := _Open(item, self.context)).unfinished:
                    ready += [(work, index) for index in work.order]
                    held += item.size
                else:
                    yield Scored(item.key, work.result)
            while ready and len(probing) < MAX_REQUESTS:
                work, index = ready.popleft()
                probing[self._probe(work.tree, index)] = work, index
            if not (writing or probing):
                return
            for output in self._engine.step():
                if going := writing.get(output.request_id):
                    self.tally.read += (
                        0 if going.tokens else len(going.request.tokens) - output.num_cached_tokens
                    )
                    self.tally.written += len(new := output.outputs[0].token_ids)
                    going.tokens += new
                    if output.finished:
                        owed += 1
                        yield writing.pop(output.request_id).completion(self.tokenizer.stop_ids)
                    continue
                work, index = probing.pop(output.request_id)
                self.tally.read += len(output.prompt_token_ids) - output.num_cached_tokens
                work.result[index] = [
                    output.outputs[0].logprobs[0][token].logprob for token in work.tree.targets
                ]
                work.unfinished -= 1
                if not work.unfinished:
                    held -= work.tree.size
                    yield Scored(work.tree.key, work.result)

    def _write(self, request: Request) -> str:
        sampling = {
            "temperature": request.temperature,
            "top_p": request.top_p,
            "seed": request.seed,
        }
        stopping = {
            "max_tokens": request.max_tokens,
            "stop_token_ids": list(self.tokenizer.stop_ids),
        }
        reporting = {"output_kind": RequestOutputKind.DELTA, "stream_interval": REPORT_TOKENS}
        return self._add(request.tokens, LATER, **stopping, **sampling, **reporting)

    def _probe(self, tree: Tree, index: int) -> str:
        # Other ways to ask lose the prefix cache (prompt_logprobs) or miss an option (top-k).
        asked = {"logprob_token_ids": tree.targets, "output_kind": RequestOutputKind.FINAL_ONLY}
        return self._add(
            tree.tokens(tree.branches[index]), FIRST, max_tokens=1, temperature=0, **asked
        )

    def _add(self, tokens: list[int], priority: int, **sampling: Any) -> str:
        name, params = next(self._ids), SamplingParams(detokenize=False, **sampling)
        self._engine.add_request(
            name, {"type": "token", "prompt_token_ids": tokens}, params, priority=priority
        )
        return name
