"""Layers that the transformers engine puts in place of a model's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

# torch sends float32 products to MKL, which takes up to twice as long as oneDNN for the few rows of a decoding step,
# and leaves AMD's AVX-512 unused. No public operator reaches oneDNN with weights in its own order.
ONEDNN = (
    torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    and torch.backends.mkldnn.is_available()
)
# A oneDNN call has a fixed cost of up to 0.1 ms, which a layer with fewer weights does not win back.
MIN_WEIGHTS = 1 << 16


def _suits_onednn(weight: Tensor) -> bool:
    return (
        ONEDNN and weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= MIN_WEIGHTS
    )


class Float32Linear(nn.Module):
    """Computes in float32. Weights that already are float32 are shared, unless they are reordered for oneDNN."""

    def __init__(self, layer: nn.Linear, reorder: bool = False) -> None:
        super().__init__()
        weight = layer.weight.detach().float()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight) if reorder else weight
        self.bias = None if layer.bias is None else layer.bias.detach().float()

    @property
    def weight(self) -> Tensor:
        """A few architectures multiply by it themselves."""
        return self._weight.to_dense()

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden.to(self._weight.device, torch.float32)
        if not hidden.numel():
            return hidden.new_empty(*hidden.shape[:-1], self._weight.shape[0])
        if _suits_onednn(self._weight):
            return torch.ops.mkldnn._linear_pointwise(
                hidden, self._weight, self.bias, "none", [], ""
            )
        return nn.functional.linear(hidden, self.weight, self.bias)


class WideningLinear(nn.Module):
    """Sums 16-bit products in float32, which holds each exactly. It spares a GPU a float32 copy, and slow products."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach()

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.to(self.weight).flatten(0, -2)
        return torch.mm(rows, self.weight.T, out_dtype=torch.float32).unflatten(
            0, hidden.shape[:-1]
        )


def float32_head(head: nn.Linear) -> nn.Module:
    """It is never reordered: the embedding often shares its weights."""
    weight = head.weight
    narrow = weight.is_cuda and weight.dtype != torch.float32 and head.bias is None
    widens = narrow and torch.cuda.get_device_capability(weight.device) >= (8, 0)
    return WideningLinear(head) if widens else Float32Linear(head)


def use_onednn(model: nn.Module) -> None:
    """By name, so that each layer's old weights are freed before the next are copied."""
    linear = [
        name
        for name, layer in model.named_modules()
        if type(layer) is nn.Linear and _suits_onednn(layer.weight)
    ]
    for name in linear:
        model.set_submodule(
            name, Float32Linear(cast(nn.Linear, model.get_submodule(name)), reorder=True)
        )


@contextmanager
def last_mlp_only_at(model: Any, rows: Tensor) -> Iterator[None]:
    """What it gives for the other tokens reaches no key, value or logit."""
    mlp = getattr((getattr(model.base_model, "layers", None) or [None])[-1], "mlp", None)
    if not isinstance(mlp, nn.Module) or not hasattr(mlp, "down_proj"):
        yield
        return
    whole: list[Tensor] = []

    def narrow(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        whole[:] = inputs
        return inputs[0][:, rows.to(inputs[0].device)]

    def widen(_: nn.Module, inputs: object, output: Tensor) -> Tensor:
        return output.new_zeros(whole[0].shape).index_copy_(1, rows.to(output.device), output)

    with mlp.register_forward_pre_hook(narrow), mlp.register_forward_hook(widen):
        yield


@contextmanager
def head_only_at(model: Any, rows: Tensor) -> Iterator[None]:
    """The model's own `logits_to_keep` cannot do this: on several cards, it stays on the first."""

    def narrow(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        return inputs[0][:, rows.to(inputs[0].device)]

    with model.get_output_embeddings().register_forward_pre_hook(narrow):
        yield
