"""A model as an experiment names it, and the shipped catalogue of known models."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from cotdyn.errors import CotdynError, suggest
from cotdyn.plumbing import SHIPPED, hub, name_from, read_text, read_toml
from cotdyn.plumbing.settings import Count, Name, Seconds, Settings, Text, Url
from cotdyn.text.probes import default_suffix
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

Dtype = Literal["float32", "bfloat16", "float16"]
PAPER_GROUPS = ("instruction", "reasoning", "distilled")
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Size(Settings):
    billions: float
    kv_bytes: int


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
    """None means "work it out": `resolve` fills in what the model's own files decide."""

    id: Name
    source: Text
    revision: str | None = None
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
    delimiters: tuple[Text, Text] = THINK.marks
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
    def _by_name(cls, given: object) -> object:
        if isinstance(given, str) and given not in FORMATS:
            raise ValueError(
                f"there is no format '{given}'. {suggest(given, FORMATS)} Or give a table"
            )
        return FORMATS[given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_format(self) -> Self:
        if self.reasoning and self.delimiters not in (THINK.marks, self.reasoning.marks):
            raise ValueError("reasoning and delimiters disagree; keep one of them")
        if (
            self.think_budget_close is not None
            and self.format.closes not in self.think_budget_close
        ):
            raise ValueError(
                f"think_budget_close must contain {self.format.closes}, or set `reasoning` to its format"
            )
        return self

    @property
    def format(self) -> Reasoning:
        return self.reasoning or Reasoning(opens=self.delimiters[0], closes=self.delimiters[1])

    @property
    def has_files(self) -> bool:
        """False for a name that only a server knows."""
        return Path(self.source).is_absolute() or bool(HUB_ID.fullmatch(self.source))

    @property
    def is_here(self) -> bool:
        return bool(hub.cached(self.source, self.revision))

    def folder(self, weights: bool = True) -> Path:
        """Downloads what is not on this machine."""
        return hub.model_folder(self.source, self.revision, weights)

    def config(self) -> dict[str, Any]:
        try:
            config = json.loads(read_text(path := self.folder(weights=False) / "config.json"))
        except ValueError:
            raise CotdynError(
                f"{path} is not valid JSON. Save or download the model again."
            ) from None
        return config.get("text_config", config)

    @property
    def suffix(self) -> str:
        """What each of its probes ends in."""
        return self.probe_suffix or default_suffix(bool(self.thinking), self.format)

    @property
    def thinking_close(self) -> str:
        return self.format.closes if self.thinking else ""


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return read_toml(SHIPPED / "models.toml")


def model_entry(entry: dict[str, Any], folder: Path, served: bool = False) -> dict[str, Any]:
    """The entry over the catalogue's settings for the model that it names, if any. A `served` one may have any name."""
    source = str(entry.get("source", entry.get("id", "")))
    for name, known in catalogue().items():
        if source == name or (source == known["source"] and known["group"] in PAPER_GROUPS):
            return {"id": name} | known | entry | {"source": known["source"]}
    path = folder / Path(source).expanduser()
    if source and path.is_dir():
        return {"id": name_from(path.resolve().name)} | entry | {"source": str(path.resolve())}
    if HUB_ID.fullmatch(source) or (source and served and not Path(source).is_absolute()):
        return {"id": name_from(source.rpartition("/")[2])} | entry | {"source": source}
    if not source or (set(entry) - set(Model.model_fields)):
        return entry  # validation names the mistyped key
    cure = suggest(source, catalogue())
    raise CotdynError(f"'{source}' is not a folder, a hub id (owner/name) or a known model. {cure}")
