"""The memory that is free for a model's weights and for its KV cache."""

import torch
from torch import nn

from cotdyn.models import Model, Size, inspect
from cotdyn.models.costs import card_gib
from cotdyn.plumbing import machine


def fits_one_gpu(entry: Model) -> bool:
    """Say whether the first GPU has room for the model and one whole context."""
    size = entry.size or Size(**inspect(entry)["size"])
    needed_gib = card_gib(size, entry.dtype or "float32", entry.context or 0)
    free, _ = torch.cuda.mem_get_info(0)
    return needed_gib <= free / machine.GIB


def free_bytes(model: nn.Module) -> float:
    """Return the memory that is free now on the model's devices.

    Each GPU holds its own layers' share of the cache, so the fullest one sets the limit for all.
    """
    gpus = {weight.device for weight in model.parameters() if weight.is_cuda}
    if not gpus:
        return machine.spare_bytes()
    return len(gpus) * min(_free_on(gpu) for gpu in gpus)


def _free_on(gpu: torch.device) -> int:
    reserved_but_unused = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    free, _ = torch.cuda.mem_get_info(gpu)
    return free + reserved_but_unused
