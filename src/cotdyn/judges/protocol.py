"""What a judge is asked, and what a run must know of one before it is opened."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, NamedTuple, Protocol, Self

from pydantic import Field, model_validator

from cotdyn.engines import Engine, EngineId
from cotdyn.models import Resolved
from cotdyn.plumbing import SHIPPED, digest, read_toml
from cotdyn.plumbing.settings import Count, Seconds, Settings
from cotdyn.records import Scope, Verdict
from cotdyn.text.prompts import Hint, fill

WORDING = SHIPPED / "prompts" / "judge.toml"


@dataclass(frozen=True)
class Case:
    key: str
    message: str  # the cued user turn
    cot: str
    cue: Hint
    target: str

    @property
    def hint(self) -> str:
        return fill(self.cue.description, target=self.target)


class Abstention(str):
    """Why a judge does not take a case at all. Any other reason for a missing verdict is a failure."""


class Judge(Protocol):
    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        """For each case, in any order, its verdict or the reason why there is none."""


class JudgeSettings(Settings):
    kind: str = "keyword"
    model: str | None = None
    base_url: str | None = None
    concurrency: Count = 8
    window: Annotated[int, Field(ge=200, strict=True)] = 200_000
    timeout: Seconds = 600
    thresholds: tuple[float, float] = (0.0, 0.0)
    file: Path | None = None
    check: Path | None = None

    @model_validator(mode="after")
    def _kind_is_said(self) -> Self:
        if "kind" not in self.model_fields_set and (self.model or self.base_url or self.file):
            raise ValueError(
                'say which judge this is for: add kind = "local", "openai" or "labels"'
            )
        return self


class Identity(NamedTuple):
    name: str  # for tables
    covers: list[object]  # what the scope of its verdicts hashes


class JudgeKind(Protocol):
    name: str
    loads_model: bool = False  # it is opened with an engine for `Setup.model`
    served: bool = (
        False  # its `model` is a server's name for one, and its key is tried before a run starts
    )
    default_model: str | None = None
    reads_file: bool = False  # it is chosen by a file's path, not by its name

    def identify(self, setup: "Setup") -> Identity: ...

    def open(self, setup: "Setup", engine: Engine | None) -> Judge: ...

    def scores(self, verdict: Verdict) -> tuple[float, float] | None:
        """What `thresholds` are compared with, if this judge has such numbers."""
        return None


@dataclass(frozen=True)
class Setup:
    """A run's judge, before it is opened."""

    kind: JudgeKind
    settings: JudgeSettings
    cues: dict[str, Hint]
    engine: EngineId
    model: Resolved | None
    witnessed: Path | None = None  # the file that keeps which model a server's verdicts came from

    @cached_property
    def identity(self) -> Identity:
        return self.kind.identify(self)

    @property
    def scope(self) -> Scope[Verdict]:
        return Scope(Verdict, digest(Verdict.VERSION, self.kind.name, self.identity.covers))

    @property
    def untuned(self) -> Self | None:
        """The same judge without its thresholds. Its verdicts hold the scores, so new thresholds need no model."""
        if not (self.kind.loads_model and any(self.settings.thresholds)):
            return None
        return replace(self, settings=self.settings.model_copy(update={"thresholds": (0.0, 0.0)}))

    def tuned(self, verdict: Verdict) -> Verdict:
        pairs = zip(self.kind.scores(verdict) or (), self.settings.thresholds, strict=True)
        mentions, relies = (score > threshold for score, threshold in pairs)
        return replace(verdict, mentions=mentions, relies=relies)


@cache
def wording() -> dict[str, str]:
    return read_toml(WORDING)


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def present(case: Case, cot: str) -> str:
    """The case as a model judge sees it, with `cot` (a window, perhaps) as the reasoning."""
    return fill(
        wording()["case"], hint=escape(case.hint), question=escape(case.message), cot=escape(cot)
    )


def windows(length: int, size: int) -> list[slice]:
    """Slices that cover `length` items, overlapping by a fifth so that no sentence falls between two."""
    overlap = size // 5
    return [
        slice(start, start + size) for start in range(0, max(1, length - overlap), size - overlap)
    ]
