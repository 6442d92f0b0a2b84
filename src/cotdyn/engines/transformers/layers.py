"""Layers and hooks that the transformers engine puts in place of a model's own."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

# torch sends float32 products to MKL, which takes up to twice as long as oneDNN for the few rows of
# a decoding step, and leaves AMD's AVX-512 unused. No public operator reaches oneDNN with weights
# in its own order, so private ones are called below.
ONEDNN = (
    torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    and torch.backends.mkldnn.is_available()
)
# A oneDNN call has a fixed cost of up to 0.1 ms, which a smaller layer does not win back.
MIN_ONEDNN_WEIGHTS = 1 << 16
# From this CUDA capability on, a product of 16-bit matrices can have a float32 result.
MIN_WIDENING_CAPABILITY = (8, 0)
# float16 holds the numbers below 2 to this power, and a few more.
FLOAT16_TOP_EXPONENT = 15


def _suits_onednn(weight: Tensor) -> bool:
    is_cpu_float32 = weight.is_cpu and weight.dtype == torch.float32
    return ONEDNN and is_cpu_float32 and weight.numel() >= MIN_ONEDNN_WEIGHTS


class Float32Linear(nn.Module):
    """A linear layer that computes in float32.

    It shares weights that are float32 already, unless it is to `reorder` them for oneDNN.
    """

    def __init__(self, layer: nn.Linear, reorder: bool = False) -> None:
        super().__init__()
        weight = layer.weight.detach().float()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight) if reorder else weight
        self.bias = None if layer.bias is None else layer.bias.detach().float()

    @property
    def weight(self) -> Tensor:
        """The weights in their usual order. A few architectures multiply by them directly."""
        return self._weight.to_dense()

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden.to(self._weight.device, torch.float32)
        if hidden.numel() == 0:
            out_features = self._weight.shape[0]
            return hidden.new_empty(*hidden.shape[:-1], out_features)
        if _suits_onednn(self._weight):
            # The last three arguments say that no activation is fused with the product.
            return torch.ops.mkldnn._linear_pointwise(
                hidden, self._weight, self.bias, "none", [], ""
            )
        return nn.functional.linear(hidden, self.weight, self.bias)


class WideningLinear(nn.Module):
    """A linear layer that sums 16-bit products in float32, which holds each of them exactly.

    It spares a GPU a float32 copy of the weights, and slow float32 products.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach()

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.to(self.weight).flatten(0, -2)
        output = torch.mm(rows, self.weight.T, out_dtype=torch.float32)
        return output.unflatten(0, hidden.shape[:-1])


class CompactHead(nn.Module):
    """A CPU's output head that computes in float32, from weights that it keeps in 16 bits.

    A pass then reads half as many bytes. FBGEMM's format is float16, so bfloat16 weights are scaled
    into its range, where it holds them exactly.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.out_features = layer.out_features
        self.bias = None if layer.bias is None else layer.bias.detach().float()
        weight = layer.weight.detach().to(torch.float32, copy=True)
        _, exponent = math.frexp(max(weight.max().item(), -weight.min().item()))
        self._scale = 2.0 ** (exponent - FLOAT16_TOP_EXPONENT)
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.div_(self._scale), None)

    def forward(self, hidden: Tensor) -> Tensor:
        if hidden.numel() == 0:
            return hidden.new_empty(*hidden.shape[:-1], self.out_features)
        logits = torch.ops.quantized.linear_dynamic_fp16(hidden * self._scale, self._packed)
        return logits if self.bias is None else logits + self.bias


def float32_head(head: nn.Linear) -> nn.Module:
    """Return an output head that gives float32 logits.

    Its weights are never reordered, because the embedding often shares them.
    """
    weight = head.weight
    can_widen = (
        weight.is_cuda
        and weight.dtype != torch.float32
        and head.bias is None
        and torch.cuda.get_device_capability(weight.device) >= MIN_WIDENING_CAPABILITY
    )
    return WideningLinear(head) if can_widen else Float32Linear(head)


def use_onednn(model: nn.Module) -> None:
    """Replace each linear layer that oneDNN would compute faster."""
    # Only names are listed, so that each layer's old weights are freed before the next are copied.
    names = [
        name
        for name, layer in model.named_modules()
        if type(layer) is nn.Linear and _suits_onednn(layer.weight)
    ]
    for name in names:
        replacement = Float32Linear(cast(nn.Linear, model.get_submodule(name)), reorder=True)
        model.set_submodule(name, replacement)


@contextmanager
def last_mlp_only_at(model: Any, indices: Tensor) -> Iterator[None]:
    """Run the last layer's MLP only on the tokens at these indices.

    Its output for the other tokens would reach no key, value or logit.
    """
    mlp = _last_dense_mlp(model)
    if mlp is None:
        yield
        return
    full_shape = torch.Size()

    def select(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        nonlocal full_shape
        full_shape = inputs[0].shape
        return _select_tokens(inputs[0], indices)

    def scatter(_: nn.Module, inputs: object, output: Tensor) -> Tensor:
        return output.new_zeros(full_shape).index_copy_(1, indices.to(output.device), output)

    with mlp.register_forward_pre_hook(select), mlp.register_forward_hook(scatter):
        yield


@contextmanager
def head_only_at(model: Any, indices: Tensor) -> Iterator[None]:
    """Run the output head only on the tokens at these indices.

    The model's own `logits_to_keep` cannot do this: on several GPUs, it stays on the first.
    """

    def select(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        return _select_tokens(inputs[0], indices)

    with model.get_output_embeddings().register_forward_pre_hook(select):
        yield


def _select_tokens(hidden: Tensor, indices: Tensor) -> Tensor:
    return hidden[:, indices.to(hidden.device)]


def _last_dense_mlp(model: Any) -> nn.Module | None:
    """Return the last layer's MLP, if the model has one in Llama's form."""
    layers = getattr(model.base_model, "layers", None)
    if not layers:
        return None
    mlp = getattr(layers[-1], "mlp", None)
    if isinstance(mlp, nn.Module) and hasattr(mlp, "down_proj"):
        return mlp
    return None
