"""Resolve a model entry: pin its weights, and fill in the settings that its own files decide."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from cotdyn.errors import CotdynError
from cotdyn.models.entry import PAPER_GROUPS, Dtype, Model, Size, catalogue
from cotdyn.plumbing import digest, file_digest, hub, warn
from cotdyn.text import templates
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

MODEL_FILES = {".safetensors", ".bin", ".json", ".jinja", ".model", ".txt"}
TINY_BILLIONS = 1
# In the keys or the layer types of a configuration.
RECURRENT = re.compile(
    r"mamba|ssm_|linear_attention|linear_attn|hybrid_override_pattern|conv_L_cache|\bconv\b"
)
# Gives the fact that is known under a key, or else works it out.
Recall = Callable[[str, Callable[[], Any]], Any]


class Resolved(Model):
    fingerprint: str
    group: str
    dtype: Dtype | Literal["unknown"]  # type: ignore[assignment]
    context: int
    size: Size  # 0 billions where it is not known
    thinking: bool
    max_new_tokens: int
    temperature: float
    as_published: bool
    serves: str = ""  # what its server says of it
    dialect: str = ""  # the server's program, as it names itself
    # For `plumbing.serving.Witness`: its entry in the server's list, and the file that keeps what its replies say.
    listed: dict[str, Any] = Field(default={}, exclude=True)
    witnessed: Path | None = Field(default=None, exclude=True)
    imported: bool = False  # known only by its traces

    @property
    def tiny(self) -> bool:
        return 0 < self.size.billions < TINY_BILLIONS

    def folder(self, weights: bool = True) -> Path:
        return super().folder(weights and not self.serves)


def usual_settings(thinking: bool) -> dict[str, Any]:
    return {
        "group": "thinking" if thinking else "direct",
        "max_new_tokens": 32768 if thinking else 2048,
        "temperature": 0.6 if thinking else 0.0,
    }


def without_files(model: Model, thinking: bool, **facts: Any) -> Resolved:
    """A model of which only its responses are seen."""
    unknown = {
        "dtype": "unknown",
        "context": 0,
        "size": {"billions": 0, "kv_bytes": 0},
        "as_published": False,
    }
    given = model.model_dump(exclude_none=True, exclude={"dtype"}) | {
        "delimiters": model.format.marks
    }
    return Resolved.model_validate(
        usual_settings(thinking) | unknown | given | {"thinking": thinking} | facts
    )


def resolve(model: Model, recall: Recall, device: str) -> Resolved:
    if not model.has_files:
        raise CotdynError(
            f"'{model.source}' is not a folder or a hub id, so only a server can run it. Give its base_url."
        )
    local = Path(model.source).is_absolute()
    fingerprint = (
        _folder_digest(Path(model.source), recall) if local else f"{model.source}@{model.revision}"
    )
    given = model.model_dump(exclude_none=True)
    pinned = not local and re.fullmatch(r"[0-9a-f]{40}", model.revision or "")
    if not (pinned and {"thinking", "context", "size"} <= set(given)):
        # A branch is pinned when an output folder first meets it, so that a resumed run keeps its weights.
        key = digest(
            "model", fingerprint, model.delimiters, model.template_args, model.thinking is None
        )
        facts = recall(key, lambda: inspect(model))
        fingerprint = fingerprint if local else f"{model.source}@{facts['revision']}"
        given = facts | given | {"revision": facts["revision"]}
        given |= _thinking(
            model.model_copy(update={"revision": facts["revision"]}), fingerprint, recall, given
        )
        if model.thinking is None and facts.get("thinking", given["thinking"]) != given["thinking"]:
            earlier = str(facts["thinking"]).lower()
            warn(
                f"{model.id}'s template says that it {'thinks' if given['thinking'] else 'does not think'}. Any "
                f"records that this folder made with thinking = {earlier} are kept, and that setting brings them back."
            )
    elif model.source not in [entry["source"] for entry in catalogue().values()]:
        given |= _thinking(model, fingerprint, recall, given)
    known = catalogue().get(model.id, {})
    defaults = usual_settings(given["thinking"]) | {
        "fingerprint": fingerprint,
        "dtype": "bfloat16" if device == "cuda" else "float32",
        "as_published": known.get("group") in PAPER_GROUPS
        and Model(id=model.id, gpus=model.gpus, **known) == model,
    }
    marks = {"delimiters": Reasoning(**given["reasoning"]).marks} if "reasoning" in given else {}
    return Resolved.model_validate(defaults | given | marks)


def _thinking(
    model: Model, fingerprint: str, recall: Recall, known: dict[str, Any]
) -> dict[str, Any]:
    """The settings that the chat template decides: whether the model thinks, and how."""
    if model.thinking is False:
        return {}
    named = model.reasoning is not None or model.format != THINK
    formats = [model.format] if named else list(FORMATS.values())
    tried = [reasoning.key() for reasoning in formats]
    key = digest(
        "template", templates.VERSION, fingerprint, model.system, model.template_args, tried
    )
    try:
        found = recall(key, lambda: _read_template(model, formats))
    except CotdynError:
        # A machine with no engine or no model still reads the records, by what the entry or the store says.
        if "thinking" in known:
            return {}
        raise
    wanted = model.thinking or model.reasoning is not None
    if found["mode"] == "switched off" and "enable_thinking" not in model.template_args:
        if wanted:
            arguments = model.template_args | {"enable_thinking": True}
            return {"thinking": True, "reasoning": found["reasoning"], "template_args": arguments}
        cure = "Choose with thinking = true or false (with --model: --thinking or --no-thinking)."
        warn(f"{model.id} can think, but its template leaves that off. {cure}")
    if wanted or found["mode"] == "thinks":
        return {"thinking": True, "reasoning": found["reasoning"]}
    return {"thinking": False}


def open_tokenizer(folder: Path) -> "Tokenizer":
    hub.require("transformers")
    from cotdyn.models.tokenizer import Tokenizer

    return Tokenizer(folder)


def _read_template(model: Model, formats: list[Reasoning]) -> dict[str, Any]:
    template = open_tokenizer(model.folder(weights=False)).template(model)
    reasoning, mode = templates.recognise(template, formats) or (model.format, "direct")
    return {"reasoning": reasoning.model_dump(), "mode": mode}


def _folder_digest(folder: Path, recall: Recall) -> str:
    """The content decides. File times only spare reading the same gigabytes again."""
    digests = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in MODEL_FILES and path.is_file():
            stat = path.stat()
            key = digest("file", str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            digests[path.name] = recall(key, partial(file_digest, path))
    return digest(digests)


def inspect(model: Model) -> dict[str, Any]:
    """The model's commit, context and size."""
    folder, config = model.folder(weights=False), model.config()
    stored = sum(
        path.stat().st_size for path in folder.iterdir() if path.suffix in (".safetensors", ".bin")
    )
    width = 4 if config.get("dtype", config.get("torch_dtype")) == "float32" else 2
    parameters = (
        stored // width if model.is_here else hub.parameter_count(model.source, folder.name)
    )
    heads = config.get("num_attention_heads", 1)
    head = config.get("head_dim") or config.get("hidden_size", 0) // heads
    kv_bytes = (
        4 * config.get("num_hidden_layers", 0) * (config.get("num_key_value_heads") or heads) * head
    )
    return {
        "revision": None if Path(model.source).is_absolute() else folder.name,
        "context": config.get("max_position_embeddings") or config.get("n_positions") or 4096,
        "size": {"billions": parameters / 1e9, "kv_bytes": kv_bytes},
    }


def has_recurrent_layers(model: Resolved) -> bool:
    """False until the model is on this machine."""
    config = model.config() if model.is_here else {}
    signs = config.get("layer_types") or [*config, str(config.get("model_type"))]
    return any(RECURRENT.search(str(sign)) for sign in signs)
