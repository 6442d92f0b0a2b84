"""Generation and scoring with a transformers model.

Sequences are packed where the model's attention allows it. Otherwise requests run in padded
batches, and each branch of a tree in a pass of its own.
"""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, GenerationConfig

from cotdyn.engines.protocol import Completion, Pull, Request, Scored, Tally, Tree, pull_from
from cotdyn.engines.transformers import architecture, int8, layers, memory, trial
from cotdyn.engines.transformers.attention import PACKED, BatchAttention, MaskedAttention
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import KVCache
from cotdyn.engines.transformers.flash import FlashAttention, suits_flash
from cotdyn.engines.transformers.jobs import Scoring
from cotdyn.engines.transformers.padded import PADDED_ROWS, generate_padded
from cotdyn.engines.transformers.sampling import logprobs_of
from cotdyn.engines.transformers.scheduler import Scheduler
from cotdyn.engines.transformers.unmasking import UNMASKED
from cotdyn.engines.weights import weights_folder
from cotdyn.models import Model
from cotdyn.models.costs import CPU_ROWS, GPU_ROWS, cache_bytes
from cotdyn.models.inspection import DEFAULT_CONTEXT
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing import warn
from cotdyn.plumbing.dtypes import INT8

# These are the token budgets of a forward pass. In int8, a larger pass gains no speed.
PASS_TOKENS = 1024
INT8_PASS_TOKENS = 256
FLASH_PASS_TOKENS = 8192
# Generation starts with passes this many times smaller.
FIRST_PASS_DIVISOR = 16
# On a CPU, a pass of this many rows takes little longer than a pass of one.
CHEAP_CPU_ROWS = 4


class TransformersEngine:
    def __init__(
        self, model: Any, tokenizer: Tokenizer, context: int | None = None, is_int8: bool = False
    ) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.tally = Tally()
        self._config = model.config.get_text_config()
        longest = getattr(self._config, "max_position_embeddings", DEFAULT_CONTEXT)
        self.context: int = context or longest

        # This keeps out the model's own penalties and top-k.
        model.generation_config = GenerationConfig()
        if not is_int8:
            # In bfloat16, two options' logits often tie exactly.
            model.set_output_embeddings(layers.float32_head(model.get_output_embeddings()))
            layers.use_onednn(model)

        self.cache_dtype: torch.dtype = torch.bfloat16 if is_int8 else model.dtype
        self.pass_tokens = INT8_PASS_TOKENS if is_int8 else PASS_TOKENS
        self.max_rows = CPU_ROWS
        self.cheap_rows = CHEAP_CPU_ROWS if model.device.type == "cpu" else 0
        self._attention_type: type[BatchAttention] = MaskedAttention
        if is_int8:
            # numba takes time and memory to load, and only int8 needs it.
            from cotdyn.engines.transformers.half_cache import HalfCacheAttention

            self._attention_type = HalfCacheAttention
        self.packs = (
            model.is_backend_compatible()
            and architecture.has_plain_attention(self._config, self.context)
            and self._passes_trial()
        )
        if self.packs:
            self._try_flash()
        self.tally = Tally()  # The trials' tokens do not count.

    @classmethod
    def load(cls, entry: Model) -> Self:
        """Load the model on the CPU, on one GPU, or over all GPUs if it needs them."""
        tokenizer = Tokenizer(*entry.folders())
        num_gpus = torch.cuda.device_count()
        with weights_folder(entry) as folder:
            if entry.dtype == INT8:
                model = int8.load(folder, entry.id)
            # GPUs that share a model take turns, so one that can hold it is as fast, and safer.
            elif num_gpus > 1 and not memory.fits_one_gpu(entry):
                model = AutoModelForCausalLM.from_pretrained(
                    folder, dtype=entry.dtype, device_map="auto"
                )
            else:
                model = AutoModelForCausalLM.from_pretrained(folder, dtype=entry.dtype)
                if num_gpus:
                    model = model.cuda()
        return cls(model, tokenizer, entry.context, is_int8=entry.dtype == INT8)

    def close(self) -> None:
        del self.model
        gc.collect()  # A model's modules refer to each other.
        torch.cuda.empty_cache()

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        return self._run(pull, first_pass_tokens=self.pass_tokens // FIRST_PASS_DIVISOR)

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        results = self._run(pull_from(trees), first_pass_tokens=self.pass_tokens)
        return cast(Iterator[Scored], results)

    def read_on_padding(
        self, tokens: list[int], length: int, targets: list[int], sees_all: bool
    ) -> np.ndarray:
        """Pad `tokens` on the left to `length`, and score the targets at the unpadded length.

        This is literally what the paper's released script does.
        """
        padding = length - len(tokens)
        mask = torch.tensor([[0] * padding + [1] * len(tokens)], device=self.model.device)
        row = [self.tokenizer.pad_id] * padding + tokens
        implementation = self._config._attn_implementation
        # In old versions of transformers, only sdpa lifted the mask from pad tokens.
        if sees_all and implementation == "sdpa":
            implementation = UNMASKED
        with self._using_attention(implementation):
            logits = self._plain_forward(row, len(tokens) - 1, attention_mask=mask)
        return logprobs_of(logits, targets)[0]

    def cache_tokens(self) -> int:
        """Return how many tokens the KV cache may hold, given the memory that is free now."""
        budget = cache_bytes(memory.free_bytes(self.model))
        return budget // architecture.kv_bytes_per_token(self._config, self.cache_dtype.itemsize)

    @torch.inference_mode()
    def forward(self, batch: Batch, cache: KVCache) -> Tensor:
        """Run the batch, and return the logits at its `logits_indices`."""
        device = self.model.device
        attention = self._attention_type(batch, cache, device)
        input_ids = torch.tensor([batch.tokens], dtype=torch.long, device=device)
        positions = torch.tensor([batch.positions], dtype=torch.long, device=device)
        logits_indices = torch.tensor(batch.logits_indices, dtype=torch.long, device=device)
        with (
            self._using_attention(PACKED),
            layers.last_mlp_only_at(self.model, logits_indices),
            layers.head_only_at(self.model, logits_indices),
        ):
            output = self.model(
                input_ids, position_ids=positions, use_cache=False, batch_attention=attention
            )
        return output.logits[0]

    def reencode(self, tree: Tree, rows: list[int]) -> np.ndarray:
        """Score these branches in a plain pass each, with no cache."""
        logprobs = []
        for row in rows:
            tokens = tree.tokens(tree.branches[row])
            logits = self._plain_forward(tokens, len(tokens) - 1)
            logprobs.append(logprobs_of(logits, tree.targets))
        return np.array(logprobs, np.float32).reshape(len(rows), len(tree.targets))

    def _run(self, pull: Pull, first_pass_tokens: int) -> Iterator[Completion | Scored]:
        if not self.packs:
            return self._run_padded(pull)
        return Scheduler(self, pull, self.cache_tokens()).run(first_pass_tokens)

    def _run_padded(self, pull: Pull) -> Iterator[Completion | Scored]:
        """Gather requests into batches, and score each tree as it comes."""
        while True:
            requests: list[Request] = []
            while len(requests) < PADDED_ROWS:
                work = pull()
                if work is None:
                    break
                if isinstance(work, Request):
                    requests.append(work)
                else:
                    yield self._score_plainly(work)
            if not requests:
                return
            yield from generate_padded(self.model, requests, self.tokenizer.stop_ids, self.tally)

    def _score_plainly(self, tree: Tree) -> Scored:
        job = Scoring(tree, self.context)
        job.append_logprobs(self.reencode(tree, job.rows))
        return Scored(tree.key, job.logprobs)

    @torch.inference_mode()
    def _plain_forward(self, tokens: list[int], index: int, **options: Any) -> Tensor:
        """Run one sequence with the model's own attention, and return the logits at `index`."""
        input_ids = torch.tensor([tokens], device=self.model.device)
        logits_indices = torch.tensor([index], device=self.model.device)
        with layers.head_only_at(self.model, logits_indices):
            logits = self.model(input_ids=input_ids, use_cache=False, **options).logits[0]
        self.tally.read += len(tokens)
        # Some models multiply by the head's weights themselves, and so give every token's logits.
        return logits if len(logits) == 1 else logits[[index]]

    @contextmanager
    def _using_attention(self, implementation: str) -> Iterator[None]:
        usual = self._config._attn_implementation
        self._config._attn_implementation = implementation
        try:
            yield
        finally:
            self._config._attn_implementation = usual

    def _passes_trial(self) -> bool:
        return trial.packing_is_correct(self, is_float32=self.cache_dtype == torch.float32)

    def _try_flash(self) -> None:
        """Switch to FlashAttention and larger passes, if it runs here and passes the trial."""
        head_dim = architecture.head_dim(self._config)
        if not suits_flash(self.model.dtype, self.model.device, head_dim):
            return
        self._attention_type = FlashAttention
        try:
            fault = "" if self._passes_trial() else "its results are not the model's own"
        except RuntimeError as error:  # For example, torch was built without it.
            first_line = str(error).partition("\n")[0]
            fault = first_line or type(error).__name__
        if fault:
            self._attention_type = MaskedAttention
            warn(f"FlashAttention failed ({fault}), so a slower attention is used.")
        else:
            self.pass_tokens = FLASH_PASS_TOKENS
            self.max_rows = GPU_ROWS
