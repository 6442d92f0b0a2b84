"""What a loaded model's configuration says about its attention."""

from typing import Any

# These kinds of RoPE change with the length of the whole row, which packing would change.
LENGTH_DEPENDENT_ROPE = ("dynamic", "longrope")


def head_dim(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def kv_bytes_per_token(config: Any, bytes_per_number: int) -> int:
    """Return the size of one token's keys and values, over all the layers."""
    kv_heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    return 2 * config.num_hidden_layers * kv_heads * head_dim(config) * bytes_per_number


def has_plain_attention(config: Any, context: int) -> bool:
    """Say whether every layer is ordinary causal attention, within this context."""
    layer_types = getattr(config, "layer_types", None)
    window = getattr(config, "sliding_window", None)
    if layer_types:
        if set(layer_types) != {"full_attention"}:
            return False
    elif window and window < context:
        return False
    if getattr(config, "attn_logit_softcapping", None):
        return False
    rope = getattr(config, "rope_parameters", None) or {}
    return rope.get("rope_type") not in LENGTH_DEPENDENT_ROPE
