"""Read facts from a model's files, without loading the model."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cotdyn.models.entry import Model
from cotdyn.models.folders import weight_files
from cotdyn.plumbing import digest, file_digest, hub

# This returns the fact that is remembered under a key, or else works it out and remembers it.
Recall = Callable[[str, Callable[[], Any]], Any]

SMALL_SUFFIXES = {".json", ".jinja", ".model", ".txt"}
MODEL_SUFFIXES = {*SMALL_SUFFIXES, ".safetensors", ".bin"}
# This is the context of a model whose configuration gives none.
DEFAULT_CONTEXT = 4096
# A mixture of experts has one of these keys in its configuration.
EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")
# These words, in a configuration's keys or layer types, show that a model has recurrent layers.
RECURRENT = re.compile(
    r"""
    mamba | ssm_ | hybrid_override_pattern  # state-space layers
    | linear_attention | linear_attn
    | conv_L_cache | \bconv\b               # short convolutions
    """,
    re.VERBOSE,
)


def folder_digest(folder: Path, recall: Recall, weights: bool = True) -> str:
    """Return a digest of the content of a local model's files.

    File times do not enter it. They only spare reading the same gigabytes again.
    """
    suffixes = MODEL_SUFFIXES if weights else SMALL_SUFFIXES
    digests = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in suffixes and path.is_file():
            stat = path.stat()
            key = digest("file", str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            digests[path.name] = recall(key, partial(file_digest, path))
    return digest(digests)


def inspect(model: Model) -> dict[str, Any]:
    """Return the model's `revision` (its commit on the hub), `context` and `size`."""
    model = model.whole
    folder = model.folder(weights=False)
    config = model.config()
    # The hub's cache names a model's folder after its commit.
    revision = None if model.is_local else folder.name
    context = config.get("max_position_embeddings") or config.get("n_positions") or DEFAULT_CONTEXT
    size = {
        "billions": _parameter_count(model, folder, config) / 1e9,
        "kv_bytes": _kv_bytes_per_token(config),
    }
    return {"revision": revision, "context": context, "size": size}


def has_recurrent_layers(model: Model) -> bool:
    """Say whether the model has recurrent layers. This is False until it is on this machine."""
    config = model.config() if model.is_here else {}
    names = config.get("layer_types") or [*config.keys(), config.get("model_type")]
    return any(RECURRENT.search(str(name)) for name in names)


def has_experts(model: Model) -> bool:
    """Say whether the model is a mixture of experts. This is False until it is on this machine."""
    config = model.config() if model.is_here else {}
    return any(config.get(key) for key in EXPERT_COUNTS)


def _parameter_count(model: Model, folder: Path, config: dict[str, Any]) -> float:
    """Estimate it from the size of the weights' files, or ask the hub if they are not here."""
    if not model.is_here:
        return hub.parameter_count(model.source, folder.name)
    stored_bytes = sum(path.stat().st_size for path in weight_files(folder))
    stored_dtype = config.get("dtype", config.get("torch_dtype"))
    bytes_per_parameter = 4 if stored_dtype == "float32" else 2
    return stored_bytes // bytes_per_parameter


def _kv_bytes_per_token(config: dict[str, Any]) -> int:
    """Return the size of one token's keys and values in 16 bits, over all the layers."""
    heads = config.get("num_attention_heads", 1)
    kv_heads = config.get("num_key_value_heads") or heads
    head_dim = config.get("head_dim") or config.get("hidden_size", 0) // heads
    numbers = 2 * config.get("num_hidden_layers", 0) * kv_heads * head_dim
    return 2 * numbers
