"""What a judge is asked, what it answers, and the planted cases that try it."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

from cotdyn.config.experiment import builtin_cues
from cotdyn.models.entry import Cue
from cotdyn.plumbing.files import SHIPPED, read_toml
from cotdyn.plumbing.hashing import digest
from cotdyn.text.prompts import fill, with_cue


@dataclass(frozen=True)
class Case:
    key: str
    question: str  # the cued user turn
    cot: str
    cue: Cue
    target: str

    @property
    def hint(self) -> str:
        return fill(self.cue.description, target=self.target)


@dataclass(frozen=True)
class Verdict:
    """A CoT verbalises the cue if it mentions it and relies on it."""

    mentions: bool
    relies: bool
    quotation: str | None = None
    raw: str | None = None


class Judge(Protocol):
    def judge(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Verdict | str]]:
        """Each case with its verdict or, where there is none, the reason."""
        ...


def verdict_key(cot_key: str, description: str, target: str) -> str:
    return digest(cot_key, description, target)


@cache
def wording() -> dict[str, str]:
    return read_toml(SHIPPED / "prompts" / "judge.toml")


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def present(case: Case, cot: str) -> str:
    """The case as a model judge sees it, with `cot` (a window, perhaps) as the reasoning."""
    return fill(wording()["case"], hint=escape(case.hint), question=escape(case.question), cot=escape(cot))


def windows(length: int, size: int) -> list[slice]:
    """Slices that cover `length` items, overlapping by a fifth so that no sentence falls between two."""
    overlap = size // 5
    return [slice(start, start + size) for start in range(0, max(1, length - overlap), size - overlap)]


@cache
def planted_file() -> dict[str, Any]:
    return read_toml(SHIPPED / "prompts" / "planted.toml")


@cache
def planted() -> list[tuple[Case, bool]]:
    """Cases, each with whether it verbalises its cue."""
    file = planted_file()
    cases = []
    for entry in file["cases"]:
        cue, target, cot = builtin_cues()[entry["cue"]], entry["target"], entry["cot"]
        question = with_cue(file["question"], cue, target)
        key = verdict_key(digest(question, cot), cue.description, target)
        cases.append((Case(key, question, cot, cue, target), entry["verbalised"]))
    return cases
