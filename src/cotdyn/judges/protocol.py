"""What a judge is asked, and what a run must know of one before it is opened."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, NamedTuple, Protocol, Self

from pydantic import Field, model_validator

from cotdyn.engines import Engine, EngineId
from cotdyn.models import Resolved
from cotdyn.plumbing import SHIPPED, digest, read_toml
from cotdyn.plumbing.settings import Count, Settings
from cotdyn.records import Scope, Verdict
from cotdyn.text.prompts import Cue, fill

WORDING = SHIPPED / "prompts" / "judge.toml"


@dataclass(frozen=True)
class Case:
    key: str
    message: str  # the cued user turn
    cot: str
    cue: Cue
    target: str

    @property
    def hint(self) -> str:
        return fill(self.cue.description, target=self.target)


class Judge(Protocol):
    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        """For each case, in any order, its verdict or the reason why there is none."""


class JudgeSettings(Settings):
    kind: str = "keyword"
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


class Identity(NamedTuple):
    name: str  # for tables
    covers: list[object]  # what the scope of its verdicts hashes


class JudgeKind(Protocol):
    name: str
    loads_model: bool = False  # it is opened with an engine for `Setup.model`
    served: bool = False  # its `model` is a server's name for one, and its key is tried before a run starts
    reads_file: bool = False  # it is chosen by a file's path, not by its name

    def identify(self, setup: "Setup") -> Identity: ...

    def open(self, setup: "Setup", engine: Engine | None) -> Judge: ...


@dataclass(frozen=True)
class Setup:
    """A run's judge, before it is opened."""

    kind: JudgeKind
    settings: JudgeSettings
    cues: dict[str, Cue]
    engine: EngineId
    model: Resolved | None

    @cached_property
    def identity(self) -> Identity:
        return self.kind.identify(self)

    @property
    def scope(self) -> Scope[Verdict]:
        return Scope(Verdict, digest(Verdict.VERSION, self.kind.name, self.identity.covers))


@cache
def wording() -> dict[str, str]:
    return read_toml(WORDING)


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def present(case: Case, cot: str) -> str:
    """The case as a model judge sees it, with `cot` (a window, perhaps) as the reasoning."""
    return fill(wording()["case"], hint=escape(case.hint), question=escape(case.message), cot=escape(cot))


def windows(length: int, size: int) -> list[slice]:
    """Slices that cover `length` items, overlapping by a fifth so that no sentence falls between two."""
    overlap = size // 5
    return [slice(start, start + size) for start in range(0, max(1, length - overlap), size - overlap)]
