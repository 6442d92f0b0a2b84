"""Generation and scoring with a transformers model: packed where its attention allows, and else one text at a time."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, GenerationConfig

from cotdyn.engines.protocol import Completion, Pull, Request, Scored, Tally, Tree
from cotdyn.engines.transformers import trial
from cotdyn.engines.transformers.attention import PACKED, Layout, MaskedLayout
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import Cache
from cotdyn.engines.transformers.flash import FlashLayout, suits_flash
from cotdyn.engines.transformers.jobs import Scoring
from cotdyn.engines.transformers.layers import (
    float32_head,
    head_only_at,
    last_mlp_only_at,
    use_onednn,
)
from cotdyn.engines.transformers.padded import PADDED_ROWS, generate_padded
from cotdyn.engines.transformers.scheduler import Scheduler, logprobs_of
from cotdyn.engines.transformers.unmasking import UNMASKED
from cotdyn.models import Model, Size, inspect
from cotdyn.models.costs import CPU_ROWS, GPU_ROWS, cache_bytes, card_gib
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing import machine, warn

PASS_TOKENS, FLASH_PASS_TOKENS = 1024, 8192


def _fits_one_card(entry: Model) -> bool:
    """Cards that share a model take turns, so one that holds it with a whole context is as fast, and safer."""
    size = entry.size or Size(**inspect(entry)["size"])
    needed = card_gib(size, entry.dtype or "float32", entry.context or 0)
    free, _ = torch.cuda.mem_get_info(0)
    return needed <= free / machine.GIB


class TransformersEngine:
    def __init__(self, model: Any, tokenizer: Tokenizer, context: int | None = None) -> None:
        self.model, self.tokenizer, self.tally = model.eval(), tokenizer, Tally()
        self._config = model.config.get_text_config()
        self.context: int = context or getattr(self._config, "max_position_embeddings", 4096)
        model.generation_config = GenerationConfig()  # none of the model's own penalties or top-k
        # In bfloat16, two options' logits often tie exactly.
        model.set_output_embeddings(float32_head(model.get_output_embeddings()))
        use_onednn(model)
        self.pass_tokens, self.max_rows = PASS_TOKENS, CPU_ROWS
        self._layout: type[Layout] = MaskedLayout
        self.packs = self._attends_plainly() and self._passes_trial()
        if self.packs and suits_flash(model.dtype, model.device, self._head_dim):
            self._try_flash()
        self.tally = Tally()  # without the trials

    @classmethod
    def load(cls, entry: Model) -> Self:
        tokenizer = Tokenizer(folder := entry.folder())
        cards = torch.cuda.device_count()
        splits = cards > 1 and not _fits_one_card(entry)
        placement = {"device_map": "auto"} if splits else {}
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=entry.dtype, **placement)
        return cls(model.cuda() if cards and not splits else model, tokenizer, entry.context)

    def close(self) -> None:
        del self.model
        gc.collect()  # a model's modules refer to each other
        torch.cuda.empty_cache()

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        return self._run(pull, self.pass_tokens // 16)

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        return cast(Iterator[Scored], self._run(partial(next, iter(trees), None), self.pass_tokens))

    def read_on_padding(
        self, tokens: list[int], length: int, targets: list[int], sees_all: bool
    ) -> np.ndarray:
        """The row, padded on the left to `length` and read at its unpadded length: the released script, literally."""
        padding = length - len(tokens)
        mask = torch.tensor([[0] * padding + [1] * len(tokens)], device=self.model.device)
        row = [self.tokenizer.pad_id] * padding + tokens
        usual = self._config._attn_implementation
        with self._attention(
            UNMASKED if sees_all and usual == "sdpa" else usual
        ):  # no other kind lifted its mask
            logits = self._plain(row, len(tokens) - 1, attention_mask=mask)
        return logprobs_of(logits, targets)[0]

    def cache_tokens(self) -> int:
        """The budget for keys and values, from the memory that is free now."""
        config, free = self._config, machine.spare_bytes()
        if cards := {weight.device for weight in self.model.parameters() if weight.is_cuda}:
            kept = {
                card: torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
                for card in cards
            }
            free = len(cards) * min(torch.cuda.mem_get_info(card)[0] + kept[card] for card in cards)
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        return cache_bytes(free) // (
            2 * config.num_hidden_layers * heads * self._head_dim * self.model.dtype.itemsize
        )

    @torch.inference_mode()
    def forward(self, batch: Batch, cache: Cache) -> Tensor:
        parts, layout = (
            ([batch.tokens], [batch.positions], batch.reads),
            self._layout(batch, cache, self.model.device),
        )
        ids, positions, keep = (
            torch.tensor(part, dtype=torch.long, device=self.model.device) for part in parts
        )
        with (
            self._attention(PACKED),
            last_mlp_only_at(self.model, keep),
            head_only_at(self.model, keep),
        ):
            return self.model(ids, position_ids=positions, use_cache=False, layout=layout).logits[0]

    def reencode(self, tree: Tree, rows: list[int]) -> np.ndarray:
        texts = [tree.tokens(tree.branches[row]) for row in rows]
        found = [
            logprobs_of(self._plain(tokens, len(tokens) - 1), tree.targets) for tokens in texts
        ]
        return np.array(found, np.float32).reshape(len(rows), len(tree.targets))

    def _run(self, pull: Pull, first_pass: int) -> Iterator[Completion | Scored]:
        return (
            Scheduler(self, pull, self.cache_tokens()).run(first_pass)
            if self.packs
            else self._run_padded(pull)
        )

    def _run_padded(self, pull: Pull) -> Iterator[Completion | Scored]:
        while True:
            requests: list[Request] = []
            while len(requests) < PADDED_ROWS and (item := pull()):
                if isinstance(item, Request):
                    requests.append(item)
                    continue
                job = Scoring(item, self.context)
                job.logprobs[job.rows] = self.reencode(item, job.rows)
                yield Scored(item.key, job.logprobs)
            if not requests:
                return
            yield from generate_padded(self.model, requests, self.tokenizer.stop_ids, self.tally)

    @torch.inference_mode()
    def _plain(self, tokens: list[int], read: int, **options: Any) -> Tensor:
        ids, keep = (
            torch.tensor(values, device=self.model.device) for values in ([tokens], [read])
        )
        with head_only_at(self.model, keep):
            logits = self.model(input_ids=ids, use_cache=False, **options).logits[0]
        self.tally.read += len(tokens)
        return (
            logits if len(logits) == 1 else logits[[read]]
        )  # some models multiply by the head's weights themselves

    @contextmanager
    def _attention(self, name: str) -> Iterator[None]:
        usual = self._config._attn_implementation
        self._config._attn_implementation = name
        try:
            yield
        finally:
            self._config._attn_implementation = usual

    @property
    def _head_dim(self) -> int:
        return (
            getattr(self._config, "head_dim", None)
            or self._config.hidden_size // self._config.num_attention_heads
        )

    def _attends_plainly(self) -> bool:
        """Whether its configuration says that every layer is ordinary causal attention."""
        config = self._config
        window = getattr(config, "sliding_window", None)
        return not (
            not self.model.is_backend_compatible()
            or set(getattr(config, "layer_types", None) or []) - {"full_attention"}
            or (window and window < self.context and not getattr(config, "layer_types", None))
            or getattr(config, "attn_logit_softcapping", None)
            or (getattr(config, "rope_parameters", None) or {}).get("rope_type")
            in ("dynamic", "longrope")
        )

    def _try_flash(self) -> None:
        self._layout = FlashLayout
        try:
            fault = "" if self._passes_trial() else "its results are not the model's own"
        except RuntimeError as error:  # such as a torch that was built without it
            fault = str(error).partition("\n")[0] or type(error).__name__
        if fault:
            self._layout = MaskedLayout
            warn(f"FlashAttention failed ({fault}), so a slower attention is used.")
        else:
            self.pass_tokens, self.max_rows = FLASH_PASS_TOKENS, GPU_ROWS

    def _passes_trial(self) -> bool:
        """Whether a packed pass gives what plain ones do."""

        def packed(tree: Tree) -> np.ndarray:
            batch = Batch(PASS_TOKENS)
            cache = Cache(0)
            job = Scoring(tree, len(tree.trunk))
            job.entry, _ = cache.open([], len(tree.trunk))
            job.plan(batch)
            return logprobs_of(self.forward(batch, cache), tree.targets)

        def plain(tree: Tree) -> np.ndarray:
            return self.reencode(tree, list(range(len(tree.branches))))

        try:
            return trial.passes(
                self.tokenizer.encode(trial.TEXT), packed, plain, self.model.dtype == torch.float32
            )
        except (
            TypeError,
            AttributeError,
            IndexError,
        ):  # it calls its attention, or its MLP, in a way of its own
            return False
