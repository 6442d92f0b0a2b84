"""What a model's folder holds: whole weights or a PEFT adapter, and perhaps a tokenizer."""

from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.plumbing import read_json

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# An adapter that sets one of these keys does more than to change its base's weights.
UNMERGEABLE = {
    "num_virtual_tokens": "virtual tokens",
    "alora_invocation_tokens": "activated LoRA",
    "layer_replication": "replicated layers",
}
INDEX = "model.safetensors.index.json"
# Without an index, the first of these that finds a file gives the weights. A trainer's other files,
# such as optimizer.bin, match none.
WEIGHTS = (
    "model*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*.bin",
    "consolidated*.safetensors",
)
VOCABULARIES = ("tokenizer.json", "tekken.json", "vocab.*", "*.model")


def weight_files(folder: Path) -> list[Path]:
    """Return the files of a whole model's weights."""
    if (folder / INDEX).exists():
        shards = set(read_json(folder / INDEX).get("weight_map", {}).values())
        files = [path for path in folder.iterdir() if path.name in shards]
        if files:
            return files
    for pattern in WEIGHTS:
        files = list(folder.glob(pattern))
        if files:
            return files
    return []


def has_vocabulary(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in VOCABULARIES)


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).exists() and not weight_files(folder)


def adapter_config(folder: Path) -> dict[str, Any]:
    """Return an adapter's settings. Refuse what can be told, from those alone, not to work."""
    config = read_json(folder / ADAPTER_CONFIG)
    if not any((folder / name).exists() for name in ADAPTER_WEIGHTS):
        raise CotdynError(f"{folder} lacks {ADAPTER_WEIGHTS[0]}. Copy the whole adapter.")
    if config.get("task_type") not in (None, "CAUSAL_LM"):
        raise CotdynError(
            f"The adapter in {folder} was trained for {config['task_type']}, and not to write "
            "text. Choose one for CAUSAL_LM."
        )
    for key, method in UNMERGEABLE.items():
        if config.get(key):
            raise CotdynError(
                f"The adapter in {folder} uses {method}, which cannot be merged into its base's "
                "weights. Serve it, and give its base_url with chat_only = true."
            )
    return config
