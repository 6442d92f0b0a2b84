"""Linear layers that the transformers engine puts in place of a model's own."""

import torch
from torch import Tensor, nn

# torch sends float32 products to MKL, which leaves AMD's AVX-512 unused and then takes twice as long as oneDNN.
# Without AVX-512, MKL is the faster.
ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
# A oneDNN call has a fixed cost of up to 0.1 ms, which a layer with fewer weights does not win back.
MIN_WEIGHTS = 1 << 16


def _suits_onednn(weight: Tensor) -> bool:
    return ONEDNN and weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= MIN_WEIGHTS


class Float32Linear(nn.Module):
    """Computes in float32. Weights that already are float32 are shared, not copied."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach().float()
        self.bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden.to(self.weight)
        if _suits_onednn(self.weight) and hidden.numel():
            return torch.ops.mkldnn._linear_pointwise(hidden, self.weight, self.bias, "none", [], "")
        return nn.functional.linear(hidden, self.weight, self.bias)


def use_onednn(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and _suits_onednn(layer.weight):
            model.set_submodule(name, Float32Linear(layer))
