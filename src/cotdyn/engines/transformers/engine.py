"""Generation and scoring with a transformers model: packed where its attention allows, and else one text at a time."""

import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, GenerationConfig

from cotdyn.engines.protocol import Branch, Completion, Request, Tree
from cotdyn.engines.transformers.attention import PACKED, Layout, TreeLayout
from cotdyn.engines.transformers.decoding import Decoder, decode_padded
from cotdyn.engines.transformers.layers import Float32Linear, use_onednn
from cotdyn.models import Model
from cotdyn.models.costs import CPU_KV_BYTES
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing import warn

PASS_TOKENS = {"cpu": 1024, "cuda": 16384}
# Branches per pass: the logits of more would outweigh everything else.
MAX_READS = 512


class TransformersEngine:
    def __init__(self, model: Any, tokenizer: Tokenizer, context: int | None = None) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer
        self._config = model.config.get_text_config()
        self.context: int = context or getattr(self._config, "max_position_embeddings", 4096)
        model.generation_config = GenerationConfig()  # none of the model's own penalties or top-k
        # In bfloat16, two options' logits often tie exactly.
        model.set_output_embeddings(Float32Linear(model.get_output_embeddings()))
        use_onednn(model)
        self.pass_tokens = PASS_TOKENS[model.device.type]
        self.packs = self._can_pack()

    @classmethod
    def load(cls, entry: Model) -> Self:
        tokenizer = Tokenizer(folder := entry.folder())
        placement = {"device_map": "auto"} if torch.cuda.device_count() > 1 else {}
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=entry.dtype, **placement)
        return cls(model.cuda() if torch.cuda.device_count() == 1 else model, tokenizer, entry.context)

    def close(self) -> None:
        del self.model
        gc.collect()  # a model's modules refer to each other
        torch.cuda.empty_cache()

    def generate(self, pull: Callable[[], Request | None]) -> Iterator[Completion]:
        if not self.packs:
            return decode_padded(self.model, pull, self.tokenizer.stop_ids)
        config, device = self._config, self.model.device
        head = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        per_token = 2 * config.num_hidden_layers * heads * head * self.model.dtype.itemsize
        room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else CPU_KV_BYTES
        return Decoder(self._packed, device, room // per_token).run(pull, self.tokenizer.stop_ids)

    def score(self, trees: Iterable[Tree]) -> Iterator[tuple[str, np.ndarray]]:
        batch: list[Tree] = []
        for tree in trees:
            if batch and sum(other.size for other in batch) + tree.size > self.pass_tokens:
                yield from self._score_batch(batch)
                batch = []
            batch.append(tree)
        yield from self._score_batch(batch)

    def read_on_padding(self, tokens: list[int], length: int, targets: list[int]) -> np.ndarray:
        """The row, padded on the left to `length` and read at its unpadded length: the released script, literally."""
        padding = length - len(tokens)
        mask = torch.tensor([[0] * padding + [1] * len(tokens)], device=self.model.device)
        logits = self._plain([self.tokenizer.pad_id] * padding + tokens, len(tokens) - 1, attention_mask=mask)
        return _logprobs(logits, targets)[0]

    def _score_batch(self, trees: list[Tree]) -> Iterator[tuple[str, np.ndarray]]:
        fitting = [replace(tree, branches=[b for b in tree.branches if b.length <= self.context]) for tree in trees]
        for tree, rows in zip(trees, self._read(fitting), strict=True):
            result = np.full((len(tree.branches), len(tree.targets)), np.nan, np.float32)
            result[[branch.length <= self.context for branch in tree.branches]] = rows
            yield tree.key, result

    def _read(self, trees: list[Tree]) -> list[np.ndarray]:
        counts = [len(tree.branches) for tree in trees]
        if not self.packs or not sum(counts):
            return [self._reencode(tree) for tree in trees]
        if sum(counts) <= MAX_READS:
            try:
                logits = self._packed(TreeLayout(trees, self.model.device)).split(counts)
                results = [_logprobs(part, tree.targets) for tree, part in zip(trees, logits, strict=True)]
                # A NaN passes through a mask, so one bad token would spoil probes that never see it.
                if sum(counts) == 1 or not any(np.isnan(result).any() for result in results):
                    return results
            except torch.OutOfMemoryError:
                if sum(counts) == 1:
                    raise
                self.pass_tokens = min(self.pass_tokens, sum(tree.size for tree in trees) // 2)
                warn(f"Out of memory: going on with passes of {self.pass_tokens} tokens.")
        if len(trees) > 1:
            return self._read(trees[: len(trees) // 2]) + self._read(trees[len(trees) // 2 :])
        halves = trees[0].branches[: counts[0] // 2], trees[0].branches[counts[0] // 2 :]
        return [np.concatenate([self._read([replace(trees[0], branches=half)])[0] for half in halves])]

    def _reencode(self, tree: Tree) -> np.ndarray:
        rows = [_logprobs(self._plain(tree.tokens(b), b.length - 1), tree.targets)[0] for b in tree.branches]
        return np.array(rows, np.float32).reshape(len(rows), len(tree.targets))

    @torch.inference_mode()
    def _plain(self, tokens: list[int], read: int, **options: Any) -> Tensor:
        ids, keep = (torch.tensor(values, device=self.model.device) for values in ([tokens], [read]))
        logits = self.model(input_ids=ids, use_cache=False, logits_to_keep=keep, **options).logits[0]
        return logits if len(logits) == 1 else logits[keep]  # some models ignore logits_to_keep

    @torch.inference_mode()
    def _packed(self, layout: Layout) -> Tensor:
        parts = [layout.tokens], [layout.positions], layout.reads
        ids, positions, keep = (torch.tensor(part, device=self.model.device) for part in parts)
        usual, self._config._attn_implementation = self._config._attn_implementation, PACKED
        try:
            output = self.model(ids, position_ids=positions, use_cache=False, logits_to_keep=keep, layout=layout)
            return output.logits[0]
        finally:
            self._config._attn_implementation = usual

    def _can_pack(self) -> bool:
        """Whether every layer is ordinary causal attention. The configuration says so first, then a trial."""
        config = self._config
        window = getattr(config, "sliding_window", None)
        if (
            not self.model.is_backend_compatible()
            or set(getattr(config, "layer_types", None) or []) - {"full_attention"}
            or (window and window < self.context and not getattr(config, "layer_types", None))
            or getattr(config, "attn_logit_softcapping", None)
            or (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope")
        ):
            return False
        tokens = self.tokenizer.encode("One, two, three, four, five, six, seven.")
        tree = Tree("", tokens, [Branch(2, tokens[5:8]), Branch(len(tokens), [])], tokens)
        try:
            packed = _logprobs(self._packed(TreeLayout([tree, tree], self.model.device))[2:], tokens)
        except (TypeError, AttributeError):  # the model does not hand `layout`, or a layer's index, to its attention
            return False
        tolerance = 1e-3 if self.model.dtype == torch.float32 else 1.0
        return packed.shape[0] == 2 and np.allclose(packed, self._reencode(tree), atol=tolerance, equal_nan=True)


def _logprobs(logits: Tensor, targets: list[int]) -> np.ndarray:
    return (logits[:, targets] - logits.logsumexp(dim=-1, keepdim=True)).float().cpu().numpy()
