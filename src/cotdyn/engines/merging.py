"""Merge a PEFT adapter into its base's weights, on the CPU.

If this comes to give other weights, raise `MERGING_VERSION` in models/resolving.py.
"""

import gc
import re
import textwrap
import warnings
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel, load_peft_weights
from peft.tuners.tuners_utils import BaseTunerLayer
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, GenerationConfig

from cotdyn.errors import CotdynError
from cotdyn.models.entry import NAME_THE_BASE, Model
from cotdyn.plumbing.dtypes import INT8

# peft raises all of these for an adapter that is damaged, does not fit, or cannot be merged.
REFUSALS = (AttributeError, KeyError, RuntimeError, SafetensorError, TypeError, ValueError)
MAX_CAUSE_CHARACTERS = 300
# Once tokens have been added, peft saves an embedding's weights again under these names.
SECOND_COPY = re.compile(r"\.modules_to_save\.weight$|lm_head\.token_adapter\.")


def save_merged(entry: Model, folder: Path) -> None:
    """Save the adapter's base, with the adapter merged into it, as an ordinary model."""
    # The seed fixes the rounding, and whatever peft draws as it loads.
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        model = _merged(entry)
    # No engine uses the model's own, and transformers refuses to save some.
    model.generation_config = GenerationConfig()
    try:
        model.save_pretrained(folder)
    except (OSError, SafetensorError) as error:
        raise CotdynError(
            f"Cannot write the merged weights to {folder.parent} ({error}). "
            "Set TMPDIR to a folder that has room for a copy of the base model."
        ) from None
    del model
    gc.collect()  # A model's modules refer to each other.


def rounded_at_random(exact: Tensor, dtype: torch.dtype) -> Tensor:
    """Round each number up or down, with the odds that leave its expected value as it is.

    A base's weights are exact in 16 bits. Rounding to the nearest would therefore undo every small
    change to them, and make an early checkpoint look like its base.
    """
    if dtype == exact.dtype:
        return exact
    nearest = exact.to(dtype)
    error = exact - nearest
    other = nearest.nextafter(torch.full_like(nearest, torch.inf).copysign(error).to(dtype))
    gap = other.float() - nearest
    return other.where(torch.rand_like(exact) < error / gap, nearest)


def _merged(entry: Model) -> Any:
    if entry.config().get("quantization_config"):
        raise CotdynError(
            f"Its base, {entry.base_model}, is quantised, so the adapter cannot be merged into it. "
            f"Name the unquantised model as {NAME_THE_BASE}."
        )
    dtype = "auto" if entry.dtype == INT8 else entry.dtype
    base = AutoModelForCausalLM.from_pretrained(entry.whole.folder(), dtype=dtype)
    try:
        # This warns of settings that only a later peft knows. Its other warnings are for trainers.
        config = PeftConfig.from_pretrained(entry.source)
        with warnings.catch_warnings(action="ignore"):
            _resize_vocabulary(base, load_peft_weights(entry.source, device="cpu"))
            adapted = PeftModel(base, config)
            _load_whole(adapted, entry.source)
            for layer in adapted.modules():
                if isinstance(layer, BaseTunerLayer):
                    _merge_layer(layer)
            return adapted.merge_and_unload()
    except REFUSALS as error:
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", MAX_CAUSE_CHARACTERS)
        raise CotdynError(
            f"The adapter in {entry.source} cannot be merged into {entry.base_model} ({cause}). "
            "Check that it is whole, and that this is the model that it was trained from. "
            f"Name another as {NAME_THE_BASE}."
        ) from None


def _load_whole(adapted: Any, folder: str) -> None:
    """Load the adapter's weights. peft alone would only warn of those that find no place."""
    loaded = adapted.load_adapter(folder, "default", torch_device="cpu")
    unplaced = [name for name in loaded.unexpected_keys if not SECOND_COPY.search(name)]
    if unplaced:
        raise ValueError(f"the base has no place for {unplaced[0]}")
    if loaded.missing_keys:
        raise ValueError(f"the adapter lacks {loaded.missing_keys[0]}")


def _resize_vocabulary(base: Any, saved: dict[str, Tensor]) -> None:
    """Make room for the tokens that were added in training. peft then saves the whole embedding."""
    embedding = base.get_input_embeddings()
    name = next(name for name, module in base.named_modules() if module is embedding)
    for wrapper in ("", ".base_layer", ".token_adapter.base_layer"):
        weight = saved.get(f"base_model.model.{name}{wrapper}.weight")
        if weight is not None and len(weight) != embedding.num_embeddings:
            base.resize_token_embeddings(len(weight), mean_resizing=False)


def _merge_layer(layer: BaseTunerLayer) -> None:
    """Merge in float32, into a copy of the weights, since a head may share the embedding's."""
    inner = layer.get_base_layer()
    dtypes = {}
    for name, weight in list(inner.named_parameters(recurse=False)):
        dtypes[name] = weight.dtype
        setattr(inner, name, nn.Parameter(weight.to(torch.float32, copy=True)))
    layer.merge(safe_merge=True)
    for name, dtype in dtypes.items():
        weight = inner.get_parameter(name)
        weight.data = rounded_at_random(weight.data, dtype)
