"""A model as an experiment names it, and the shipped catalogue of known models."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from cotdyn.errors import CotdynError, suggest
from cotdyn.models import folders
from cotdyn.plumbing import SHIPPED, hub, name_from, read_json, read_toml
from cotdyn.plumbing.dtypes import Dtype
from cotdyn.plumbing.settings import Count, Name, Seconds, Settings, Text, Url
from cotdyn.text.probes import default_suffix
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

PAPER_GROUPS = ("instruction", "reasoning", "distilled")
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")  # owner/name
NAME_THE_BASE = "`base_model` (with --model: --base-model)"


class Size(Settings):
    billions: float  # of parameters
    kv_bytes: int  # of one token's keys and values, in 16 bits


class Serving(Settings):
    """Where a model is served, for the openai engine."""

    base_url: Url | None = None
    moved_from: Url | None = None
    served_as: Text | None = None
    chat_only: bool | None = None
    concurrency: Count = 8
    timeout: Seconds = 1800
    top_logprobs: Count | None = None
    extra_body: dict[str, JsonValue] = Field(default={})


class Model(Serving):
    """A model's entry in an experiment. `resolve` works out the settings that are left as None."""

    id: Name
    source: Text
    # What a folder was trained from. It gives an adapter its weights, and any folder the tokenizer
    # that it lacks.
    base_model: Text | None = None
    revision: str | None = None  # of the source or the base, whichever is on the hub
    group: Text | None = None
    dtype: Dtype | None = None
    context: Count | None = None
    gpus: Count = 1
    size: Size | None = None

    system: str | None = None
    template_args: dict[str, JsonValue] = Field(default={})
    opening: str = ""
    thinking: bool | None = None
    reasoning: Reasoning | None = None
    think_budget: Count | None = None
    think_budget_close: str | None = None

    max_new_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95

    probe_suffix: Text | None = None
    missing_answer: Literal["missing", "probe"] = "missing"
    released_batch_size: Count = 4
    released_padding: Literal["left", "right"] = "right"

    @field_validator("reasoning", mode="before")
    @classmethod
    def _look_up_format(cls, given: object) -> object:
        """Accept the name of a known format in place of a table."""
        if not isinstance(given, str):
            return given
        if given not in FORMATS:
            nearest = suggest(given, FORMATS)
            raise ValueError(f"there is no format '{given}'. {nearest} Or give a table")
        return FORMATS[given]

    @model_validator(mode="after")
    def _check_budget_close(self) -> Self:
        budget_close = self.think_budget_close
        if budget_close is not None and self.format.closes not in budget_close:
            raise ValueError(
                f"think_budget_close must contain {self.format.closes}, "
                "or set `reasoning` to its format"
            )
        return self

    @property
    def format(self) -> Reasoning:
        """How its thinking is marked, if it thinks."""
        return self.reasoning or THINK

    @property
    def suffix(self) -> str:
        """The text that each of its probes ends in."""
        return self.probe_suffix or default_suffix(bool(self.thinking), self.format)

    @property
    def thinking_close(self) -> str:
        """The mark that ends its thinking, or nothing if it does not think."""
        return self.format.closes if self.thinking else ""

    @property
    def is_local(self) -> bool:
        """Whether its source is a folder."""
        return Path(self.source).is_absolute()

    @property
    def has_files(self) -> bool:
        """Whether its source is a folder or a hub id, and not a name that only a server knows."""
        return self.is_local or bool(HUB_ID.fullmatch(self.source))

    @property
    def is_adapter(self) -> bool:
        return self.is_local and folders.is_adapter(Path(self.source))

    @property
    def base(self) -> Self | None:
        """The same entry, with its base as its source."""
        if self.base_model is None:
            return None
        return self.model_copy(update={"source": self.base_model, "base_model": None})

    @property
    def whole(self) -> Self:
        """The entry whose own folder has the whole weights: an adapter's base, or else this one."""
        if self.base and self.is_adapter:
            return self.base
        return self.model_copy(update={"base_model": None})

    @property
    def is_here(self) -> bool:
        """Whether all that it needs is on this machine."""
        if self.base_model:
            return bool(hub.cached(self.base_model, self.revision, weights=self.is_adapter))
        return bool(hub.cached(self.source, self.revision))

    def folder(self, weights: bool = True) -> Path:
        """Return the model's folder, after downloading what is not on this machine."""
        return hub.model_folder(self.source, self.revision, weights)

    def folders(self, weights: bool = True) -> list[Path]:
        """Return its own folder, and then any base's. Only an adapter needs the base's weights."""
        of_base = [self.base.folder(weights and self.is_adapter)] if self.base else []
        return [self.folder(weights), *of_base]

    def config(self) -> dict[str, Any]:
        """Return its config.json, or the text model's part of a multimodal one."""
        folder = self.whole.folder(weights=False)
        # A hub model's weights may not be here yet, so only a missing config.json tells.
        may_be_whole = not self.whole.is_local and (folder / "config.json").exists()
        if folders.is_adapter(folder) and not may_be_whole:
            raise CotdynError(
                f"{self.whole.source} is an adapter. That must be a folder, as `hf download NAME "
                "--local-dir FOLDER` makes one, and its base must be a whole model."
            )
        checkpoints = sorted(folder.glob("checkpoint-*"))
        if checkpoints and not (folder / "config.json").exists():
            raise CotdynError(
                f"{folder} holds checkpoints, and is no model itself. Name one of them, such as "
                f"{checkpoints[0]}, or list them in `series`."
            )
        config = read_json(folder / "config.json")
        return config.get("text_config", config)


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    """Return the shipped settings of the known models, by their short names."""
    return read_toml(SHIPPED / "models.toml")


def model_entry(entry: dict[str, Any], folder: Path, served: bool = False) -> dict[str, Any]:
    """Complete a user's entry with an id, a full source, and any settings from the catalogue.

    The source may be a known model, a path relative to `folder`, or a hub id. That of a `served`
    model may be any name.
    """
    return with_base(_located(entry, folder, served), folder)


def weights_entry(source: str, folder: Path, served: bool = False) -> dict[str, Any]:
    """Return the full `source` and any `revision`, without a known model's other settings."""
    entry = _located({"source": source}, folder, served)
    return {key: entry[key] for key in ("source", "revision") if key in entry}


def with_base(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Give an entry whose source is full the `base_model` that it needs, and none that it does not.

    A base that is not needed must stay out of the records' keys.
    """
    given = entry.get("base_model")
    if not isinstance(given, str | None) or given == "":
        return entry  # Validation will refuse it.
    own = {key: value for key, value in entry.items() if key != "base_model"}
    path = Path(str(entry.get("source", "")))
    if not path.is_absolute() or entry.get("chat_only"):
        return own

    if folders.is_adapter(path):
        config = folders.adapter_config(path)
        base = weights_entry(given, folder) if given else _named_base(config, path, folder)
    elif given and not folders.has_vocabulary(path):
        base = weights_entry(given, folder)
    else:
        return own
    revision = own.get("revision") or base.get("revision")
    return own | {"base_model": base["source"], "revision": revision}


def _named_base(config: dict[str, Any], adapter: Path, folder: Path) -> dict[str, Any]:
    """Return the weights that an adapter's own settings name as its base."""
    named = str(config.get("base_model_name_or_path") or "")
    cure = f"Give the hub id or the folder of its base as {NAME_THE_BASE}."
    if not named:
        raise CotdynError(f"The adapter in {adapter} does not name its base. {cure}")
    # A path from another machine may lie where this user is not even allowed to look.
    if not (os.path.isdir(folder / named) or HUB_ID.fullmatch(named)):
        raise CotdynError(
            f"The adapter in {adapter} was trained from '{named}', which is not on this machine. "
            f"{cure}"
        )
    base = weights_entry(named, folder)
    return base | {"revision": config.get("revision") or base.get("revision")}


def _located(entry: dict[str, Any], folder: Path, served: bool) -> dict[str, Any]:
    source = str(entry.get("source", entry.get("id", "")))
    for name, known in catalogue().items():
        is_papers_hub_id = source == known["source"] and known["group"] in PAPER_GROUPS
        if source == name or is_papers_hub_id:
            return {"id": name, **known, **entry, "source": known["source"]}
    if not source:
        return entry  # Validation will name the missing or mistyped key.

    path = folder / Path(source).expanduser()
    if path.is_dir():
        path = path.resolve()
        return {"id": name_from(path.name), **entry, "source": str(path)}

    is_name_on_server = served and not Path(source).is_absolute()
    if HUB_ID.fullmatch(source) or is_name_on_server:
        last_part = source.rpartition("/")[2]
        return {"id": name_from(last_part), **entry, "source": source}

    has_unknown_keys = any(key not in Model.model_fields for key in entry)
    if has_unknown_keys:
        return entry  # Validation will name the mistyped key.
    nearest = suggest(source, catalogue())
    raise CotdynError(
        f"'{source}' is not a folder, a hub id (owner/name) or a known model. {nearest}"
    )
