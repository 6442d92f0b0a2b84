"""Attention in which a pad token sees its whole row, as in transformers up to 4.52 on a GPU.

The mask of a row that is padded on the left lets a pad token see nothing. Those versions lifted the
mask from such tokens, and later ones leave it. Only a probe that is read on padding can tell the
two apart.
"""

from typing import Any

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

UNMASKED = "cotdyn_unmasked"


def _lifted_mask(*arguments: Any, **options: Any) -> Tensor | None:
    """Return the usual mask, except that a token which would see nothing sees everything."""
    visible = sdpa_mask(*arguments, **options)
    if visible is None:
        return None
    sees_nothing = ~visible.any(dim=-1, keepdim=True)
    return visible | sees_nothing


AttentionInterface.register(UNMASKED, sdpa_attention_forward)
AttentionMaskInterface.register(UNMASKED, _lifted_mask)
