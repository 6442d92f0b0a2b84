"""Several GPUs, imitated on a CPU: a tensor remembers its card, and tensors of two cards cannot meet."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only


def _is_card(value):
    return isinstance(value, torch.device) and value.type == "cuda"


class Cards(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function == torch.Tensor.device.__get__:
            return getattr(args[0], "card", torch.device("cpu"))
        leaves = tree_leaves((args, kwargs or {}))
        asked = [leaf for leaf in leaves if _is_card(leaf)]
        cards = {leaf.card for leaf in leaves if hasattr(leaf, "card")}
        if len(cards) > 1:
            raise RuntimeError(f"{function.__name__} got tensors on {cards}")
        args, kwargs = tree_map(lambda leaf: "cpu" if _is_card(leaf) else leaf, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if asked and isinstance(result, torch.Tensor):
            result = result.detach()  # a moved tensor is another one
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and (asked or cards):
                tensor.card = [*asked, *cards][0]
        return result


def split(model):
    """As accelerate's `device_map`: the last layer and the head take a second card, and hooks move their inputs."""
    first, second = torch.device("cuda", 0), torch.device("cuda", 1)
    places = {model: first, model.model.layers[-1]: second, model.model.norm: second, model.lm_head: second}
    for module, card in places.items():
        for tensor in (*module.parameters(), *module.buffers()):
            tensor.card = card

        def move(_, args, kwargs, card=card):
            return tree_map_only(torch.Tensor, lambda one: one.to(card), (args, kwargs))

        module.register_forward_pre_hook(move, with_kwargs=True)
    return model
