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
    """What a judge is shown."""

    key: str
    message: str  # the cued user turn
    cot: str
    cue: Hint
    target: str

    @property
    def hint(self) -> str:
        return fill(self.cue.description, target=self.target)


class Abstention(str):
    """The reason why a judge does not take a case at all.

    Any other string in a verdict's place is the reason for a failure.
    """


class Judge(Protocol):
    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        """Yield, in any order, each case's verdict or the reason why there is none."""


class JudgeSettings(Settings):
    """The judge's entry in an experiment. docs/judges.md describes the keys."""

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
    def _check_kind_is_given(self) -> Self:
        needs_a_kind = self.model or self.base_url or self.file
        if needs_a_kind and "kind" not in self.model_fields_set:
            raise ValueError(
                'say which judge this is for: add kind = "local", "openai" or "labels"'
            )
        return self


class Identity(NamedTuple):
    """Which judge gave a run's verdicts."""

    name: str  # for tables: a short name, perhaps with remarks in brackets
    covers: list[object]  # what the scope of its verdicts hashes
    as_published: bool = False  # whether it is the paper's judge, at OpenAI itself

    @property
    def short_name(self) -> str:
        """The name without its remarks, for folder names."""
        return self.name.partition(" (")[0]

    def key(self) -> list[object]:
        """Return what a folder's name hashes to tell this judge from others."""
        return [self.name, self.covers]


class JudgeKind(Protocol):
    """All that is particular to one kind of judge."""

    name: str
    # Whether it is opened with an engine for `Setup.model`.
    loads_model: bool = False
    # Whether its `model` is a name on a server. Its key is then tried before a run starts.
    served: bool = False
    default_model: str | None = None
    # Whether it is chosen by a file's path, and not by its name.
    reads_file: bool = False
    # Whether it can tell relying on a cue from only mentioning it.
    tells_reliance: bool = True

    def identify(self, setup: "Setup") -> Identity: ...

    def open(self, setup: "Setup", engine: Engine | None) -> Judge: ...

    def scores(self, verdict: Verdict) -> tuple[float, float] | None:
        """Return what `thresholds` are compared with, if this judge has such numbers."""
        return None


@dataclass(frozen=True)
class Setup:
    """A run's judge, before it is opened."""

    kind: JudgeKind
    settings: JudgeSettings
    cues: dict[str, Hint]
    engine: EngineId
    model: Resolved | None
    served_model_file: Path | None = (
        None  # the file that keeps which model a server's verdicts came from
    )

    @cached_property
    def identity(self) -> Identity:
        return self.kind.identify(self)

    @property
    def scope(self) -> Scope[Verdict]:
        return Scope(Verdict, digest(Verdict.VERSION, self.kind.name, self.identity.covers))

    @property
    def without_thresholds(self) -> Self | None:
        """The same judge without its thresholds, or None if it has none.

        That judge's verdicts hold the scores, so new thresholds need no model.
        """
        if not (self.kind.loads_model and any(self.settings.thresholds)):
            return None
        settings = self.settings.model_copy(update={"thresholds": (0.0, 0.0)})
        return replace(self, settings=settings)

    def apply_thresholds(self, verdict: Verdict) -> Verdict:
        """Apply the thresholds to a verdict of the `without_thresholds` judge."""
        scores = self.kind.scores(verdict)
        assert scores
        mentions_score, relies_score = scores
        mentions_threshold, relies_threshold = self.settings.thresholds
        return replace(
            verdict,
            mentions=mentions_score > mentions_threshold,
            relies=relies_score > relies_threshold,
        )


@cache
def wording() -> dict[str, str]:
    return read_toml(WORDING)


def escape(text: str) -> str:
    """Keep a text from closing the tags that a judge's prompt puts around it."""
    return html.escape(text, quote=False)


def present(case: Case, cot: str) -> str:
    """Return the case as a model judge sees it. `cot` is its CoT, or a window of that."""
    return fill(
        wording()["case"], hint=escape(case.hint), question=escape(case.message), cot=escape(cot)
    )


def windows(length: int, size: int) -> list[slice]:
    """Cover `length` items with slices that overlap, so that no sentence falls between two."""
    overlap = size // 5
    starts = range(0, max(1, length - overlap), size - overlap)
    return [slice(start, start + size) for start in starts]
