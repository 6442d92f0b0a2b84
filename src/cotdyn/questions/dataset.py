"""A dataset as an experiment names it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing import slug
from cotdyn.plumbing.hub import Address
from cotdyn.plumbing.settings import Name, Settings, Text
from cotdyn.questions.benchmarks import BENCHMARKS

FIXED_IN_A_BENCHMARK = {
    "config",
    "split",
    "revision",
    "columns",
    "answer_base",
    "option_separator",
    "worksheet",
}


class Dataset(Settings):
    """A benchmark (by its id alone), a file, or a hub dataset."""

    id: Name
    file: Path | None = None
    hub: str | None = None
    config: str | None = None
    split: str = "test"
    revision: str | None = None
    columns: dict[str, str] = Field(default={})
    answer_base: Literal[0, 1] | None = None
    option_separator: Text | None = None
    worksheet: Text | None = None
    cues: tuple[str, ...] = ()
    task_group: Text
    private: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.hub:
            raise ValueError("give either file or hub, not both")
        if self.is_benchmark and (
            fixed := min(self.model_fields_set & FIXED_IN_A_BENCHMARK, default=None)
        ):
            raise ValueError(
                f"a benchmark's {fixed} is fixed; to choose your own, give the dataset as hub or file"
            )
        return self

    @property
    def is_benchmark(self) -> bool:
        return not (self.file or self.hub)

    @property
    def address(self) -> Address:
        return (
            Address(self.hub, self.revision, self.config, (self.split,))
            if self.hub
            else BENCHMARKS[self.id].hub
        )


def names_gpqa(*names: str) -> bool:
    """Its makers ask that its questions are never published, and it comes in many copies and subsets."""
    return any(re.search(r"(?<![a-z])gpqa", name.lower()) for name in names)


def dataset_entry(entry: dict[str, Any], folder: Path, cues: Sequence[str]) -> dict[str, Any]:
    if "file" in entry or "hub" in entry:
        where = (
            {"file": (folder / Path(str(entry["file"])).expanduser()).resolve()}
            if "file" in entry
            else {}
        )
        name = entry.get(
            "id", slug(where["file"].stem if where else str(entry["hub"]).split("/")[-1])
        )
        private = names_gpqa(str(name), where["file"].name if where else str(entry["hub"]))
        return {"id": name, "task_group": name, "cues": cues, "private": private} | entry | where
    if set(entry) - set(Dataset.model_fields):
        return {"id": "unnamed", "task_group": "unnamed"} | entry
    name = str(entry.get("id", ""))
    if name not in BENCHMARKS:
        raise CotdynError(
            f"{unknown('benchmark', name, BENCHMARKS)} Your own questions need `file` or `hub`."
        )
    benchmark = BENCHMARKS[name]
    defaults = {
        "task_group": name.split("-")[0],
        "cues": cues if benchmark.cued else (),
        "private": benchmark.private,
    }
    return defaults | entry
