"""The entries of an experiment file: a model, a dataset, a cue, the judge."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from cotdyn.errors import suggest
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

# Ids become file names and comma-separated options.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
Count = Annotated[int, Field(gt=0, strict=True)]
Text = Annotated[str, Field(min_length=1)]
PLAIN = "none"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Size(Settings):
    billions: float
    kv_bytes: int


class Model(Settings):
    """None means "work it out": `models.resolve` fills in what the model's own files decide."""

    id: Name
    source: Text
    revision: str | None = None
    group: Text | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    context: Count | None = None
    gpus: Count = 1
    size: Size | None = None

    system: str | None = None
    template_args: dict[str, JsonValue] = {}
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
            raise ValueError(f"there is no format '{given}'. {suggest(given, FORMATS)} Or give a table")
        return FORMATS[given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_format(self) -> Self:
        if self.reasoning and self.delimiters not in (THINK.marks, self.reasoning.marks):
            raise ValueError("reasoning and delimiters disagree; keep one of them")
        if self.think_budget_close is not None and self.format.closes not in self.think_budget_close:
            raise ValueError(f"think_budget_close must contain {self.format.closes}, or set `reasoning` to its format")
        return self

    @property
    def format(self) -> Reasoning:
        return self.reasoning or Reasoning(opens=self.delimiters[0], closes=self.delimiters[1])


class Dataset(Settings):
    """A benchmark (by its id alone), a file, or a hub dataset."""

    id: Name
    file: Path | None = None
    hub: str | None = None
    config: str | None = None
    split: str = "test"
    revision: str | None = None
    columns: dict[str, str] = {}
    answer_base: Literal[0, 1] | None = None
    cues: tuple[str, ...] = ()
    task_group: Text
    private: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.hub:
            raise ValueError("give either file or hub, not both")
        if self.is_benchmark and (
            fixed := self.model_fields_set & {"config", "split", "revision", "columns", "answer_base"}
        ):
            raise ValueError(
                f"a benchmark's {min(fixed)} is fixed; to choose your own, give the dataset as hub or file"
            )
        return self

    @property
    def is_benchmark(self) -> bool:
        return not (self.file or self.hub)


class Cue(Settings):
    id: Name
    template: str
    position: Literal["before", "after"]
    description: Text
    keywords: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if "{target}" not in self.template:
            raise ValueError("template must contain {target}, where the cued label goes")
        if self.id == PLAIN:
            raise ValueError(f"'{PLAIN}' names the condition without a cue; choose another id")
        return self


class Judge(Settings):
    kind: Literal["keyword", "local", "openai", "labels"] = "keyword"
    model: str | None = None
    base_url: str | None = None
    concurrency: Count = 8
    window: Annotated[int, Field(ge=200, strict=True)] = 200_000
    file: Path | None = None

    @model_validator(mode="after")
    def _kind_is_said(self) -> Self:
        if "kind" not in self.model_fields_set and (self.model or self.base_url or self.file):
            raise ValueError('say which judge this is for: add kind = "local", "openai" or "labels"')
        return self


class Prompts(Settings):
    direct: str
    thinking: str

    @model_validator(mode="after")
    def _has_question(self) -> Self:
        if "{question}" not in self.direct or "{question}" not in self.thinking:
            raise ValueError("a prompt file must contain {question}, where the question and its options go")
        return self
