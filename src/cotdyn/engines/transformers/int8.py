"""Turn a model's linear layers into 8-bit ones, for `dtype = "int8"` on a CPU.

Weights have a scale for each output, and activations have one for each token, so a layer treats a
token alike in any batch. Nothing is calibrated on data. The rest of the model computes in float32.
A record's key says only "int8", so another way of rounding would need another name.
"""

import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from transformers import AutoModelForCausalLM

from cotdyn.engines.transformers.int8_products import fastest_product
from cotdyn.engines.transformers.layers import CompactHead, Float32Linear
from cotdyn.errors import CotdynError
from cotdyn.plumbing import machine

LARGEST = 127
# The rotation mixes this many channels. Four times as many would lessen the error by under a sixth.
ROTATION_BLOCK = 32
# Weights are quantised this many rows at a time, which stay in the processor's cache.
ROWS_AT_ONCE = 64
# Siblings with these names are given the same input, which is then prepared once.
SHARED_INPUTS = ({"q_proj", "k_proj", "v_proj"}, {"gate_proj", "up_proj"})
# A model is refused unless this share of its layers' weights can be quantised.
MIN_QUANTISED_SHARE = 0.9


class Activations(NamedTuple):
    """Rotated inputs, with a row for each token. They are `rows * scales`."""

    rows: Tensor  # between -LARGEST and LARGEST
    scales: Tensor


def rotate(rows: Tensor) -> Tensor:
    """Multiply each block of channels by an orthogonal matrix, in float32.

    A few channels are far larger than the rest, and would take up the whole 8-bit range. The
    rotation spreads them out. It leaves a product as it was if both sides are rotated alike.
    """
    block = math.gcd(rows.shape[1], ROTATION_BLOCK)
    blocks = rows.float().reshape(-1, block)
    return (blocks @ _rotation(block)).view(rows.shape)


@cache
def _rotation(size: int) -> Tensor:
    return torch.tensor(hadamard(size) / math.sqrt(size), dtype=torch.float32)


def quantise_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return a layer's rotated weights as int8, and the scale of each output.

    Without VNNI, a processor adds each two neighbouring products in 16 bits. That cannot overflow
    if the two weights' sum is at most 128, which costs half a bit. Every processor gets the same
    weights.
    """
    whole_numbers = torch.empty(weight.shape, dtype=torch.int8)
    scales = torch.empty(len(weight), 1)
    for start in range(0, len(weight), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        rotated = rotate(weight[rows])
        pair_sums = rotated[:, :-1:2] + rotated[:, 1::2]
        scales[rows] = torch.maximum(_largest(rotated), _largest(pair_sums)) / LARGEST
        whole_numbers[rows] = rotated.div_(scales[rows]).round_()
    return whole_numbers, scales.flatten()


def scale_activations(rows: Tensor) -> Activations:
    rotated = rotate(rows)
    scales = _largest(rotated) / LARGEST
    return Activations(rotated.div_(scales), scales)


def _largest(rows: Tensor) -> Tensor:
    """Return each row's largest magnitude, which is never 0. `abs` would copy the rows."""
    highest = rows.amax(dim=1, keepdim=True)
    lowest = rows.amin(dim=1, keepdim=True)
    return torch.maximum(highest, -lowest).clamp_min_(1e-20)


class LayerInput:
    """Scales the input of one layer, or of several that are given the same tensor in turn."""

    def __init__(self) -> None:
        self.num_readers = 0
        self._reads_left = 0
        self._kept: tuple[Tensor, Activations] | None = None

    def scaled(self, hidden: Tensor) -> Activations:
        if self._kept is None or self._kept[0] is not hidden:
            self._kept = (hidden, scale_activations(hidden.flatten(0, -2)))
            self._reads_left = self.num_readers
        _, activations = self._kept
        self._reads_left -= 1
        if not self._reads_left:
            self._kept = None
        return activations


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, layer_input: LayerInput) -> None:
        super().__init__()
        self.in_features = layer.in_features
        self.out_features = layer.out_features
        self.product = fastest_product(*quantise_weights(layer.weight.detach()))
        self.bias = None if layer.bias is None else layer.bias.detach().to(torch.float32, copy=True)
        self._input = layer_input
        layer_input.num_readers += 1

    def forward(self, hidden: Tensor) -> Tensor:
        shape = (*hidden.shape[:-1], self.out_features)
        if hidden.numel() == 0:
            return hidden.new_empty(shape)
        rows, scales = self._input.scaled(hidden)
        output = self.product(rows).mul_(scales)
        if self.bias is not None:
            output += self.bias
        return output.view(shape)


def load(folder: Path, name: str) -> Any:
    """Load the model in int8. Its weights are read from their files one layer at a time."""
    if not torch.cpu.get_capabilities().get("avx2"):
        raise _refusal(name, "this processor lacks AVX2")
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="auto")
    head = model.get_output_embeddings()
    embedding = model.get_input_embeddings()
    names = [
        layer_name
        for layer_name, layer in model.named_modules()
        if type(layer) is nn.Linear and layer is not head
    ]
    quantised = {model.get_submodule(layer_name) for layer_name in names}
    _require_linear_layers(model, quantised, name)

    # A file stays in memory for as long as any of its tensors is in use, so the others are copied.
    # The embedding is large, and is widened only row by row.
    for module in model.modules():
        if module not in quantised:
            for weight in module.parameters(recurse=False):
                dtype = weight.dtype if module in (embedding, head) else torch.float32
                weight.data = weight.data.to(dtype, copy=True)
    embedding.register_forward_hook(lambda _, inputs, output: output.float())
    del quantised

    _quantise(model, names)
    has_16_bits = head.weight.dtype != torch.float32
    model.set_output_embeddings(CompactHead(head) if has_16_bits else Float32Linear(head))
    del head
    machine.release_memory()
    _require_a_pass(model, name)
    return model


def _quantise(model: nn.Module, names: list[str]) -> None:
    inputs: dict[tuple[str, str], LayerInput] = {}
    for name in names:
        parent, _, own_name = name.rpartition(".")
        readers = next((group for group in SHARED_INPUTS if own_name in group), {own_name})
        layer_input = inputs.setdefault((parent, min(readers)), LayerInput())
        layer = cast(nn.Linear, model.get_submodule(name))
        model.set_submodule(name, Int8Linear(layer, layer_input))
        machine.release_memory()  # Otherwise the peak holds gigabytes of freed working copies.


def _require_linear_layers(model: Any, quantised: set[nn.Module], name: str) -> None:
    """Refuse a model that would stay mostly in float32, as a mixture of experts would."""
    counts = {
        module: sum(weight.numel() for weight in module.parameters(recurse=False))
        for module in model.modules()
        if not isinstance(module, nn.Embedding) and module is not model.get_output_embeddings()
    }
    share = sum(counts[module] for module in quantised) / sum(counts.values())
    if share < MIN_QUANTISED_SHARE:
        raise _refusal(name, f"only {share:.0%} of its layers' weights are in plain linear layers")


@torch.inference_mode()
def _require_a_pass(model: Any, name: str) -> None:
    try:
        model(input_ids=torch.tensor([[0, 0]]), use_cache=False)
    except AttributeError:
        raise _refusal(name, "its code reads its layers' weights directly") from None


def _refusal(name: str, reason: str) -> CotdynError:
    return CotdynError(
        f"{name} cannot run in int8: {reason}. Use float32, or bfloat16 for half the memory."
    )
