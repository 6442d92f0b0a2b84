"""A dataset as an experiment names it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing import slug
from cotdyn.plumbing.answer_kinds import ANSWER_KINDS
from cotdyn.plumbing.hub import Address
from cotdyn.plumbing.settings import Count, Name, Settings, Text
from cotdyn.questions.benchmarks import BENCHMARKS, family
from cotdyn.questions.question import YES_NO

_FIXED_IN_A_BENCHMARK = {
    "config",
    "split",
    "revision",
    "columns",
    "answer_base",
    "option_separator",
    "worksheet",
    "answers",
}
# These fields are no keys of an entry. Each leads to the setting that decides it.
FILLED_IN = {"cue_columns": "a cue's `column`", "yes_no": "`yes` and `no` under [language]"}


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
    answers: Literal[ANSWER_KINDS] | None = None  # type: ignore[valid-type]
    cues: tuple[str, ...] = ()
    task_group: Text
    private: bool = False
    limit: Count | None = None
    skip: Annotated[int, Field(strict=True, ge=0)] = 0

    # The experiment fills in these two: the columns that hold its cues' texts, and its own words
    # for Yes and No.
    cue_columns: tuple[str, ...] = ()
    yes_no: tuple[str, ...] = YES_NO

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if self.file and self.hub:
            raise ValueError("give either file or hub, not both")
        fixed_keys = sorted(self.model_fields_set & _FIXED_IN_A_BENCHMARK)
        if self.is_benchmark and fixed_keys:
            raise ValueError(
                f"a benchmark's {fixed_keys[0]} is fixed; "
                "to choose your own, give the dataset as hub or file"
            )
        if self.is_benchmark and self.cue_columns:
            raise ValueError(
                f"a cue takes its text from the column '{self.cue_columns[0]}', which the "
                f"benchmark {self.id} lacks; give this dataset `cues` of its own"
            )
        return self

    @property
    def is_benchmark(self) -> bool:
        return not (self.file or self.hub)

    @property
    def address(self) -> Address:
        """Where a hub dataset or a benchmark is on the hub."""
        if self.hub:
            return Address(self.hub, self.revision, self.config, (self.split,))
        return BENCHMARKS[self.id].hub


def names_gpqa(*names: str) -> bool:
    """Tell whether any of the names suggests GPQA, whose questions must never be published.

    Its makers ask for that, and it comes in many copies and subsets, so its id alone is not enough.
    """
    return any(re.search(r"(?<![a-z])gpqa", name.lower()) for name in names)


def dataset_entry(entry: dict[str, Any], folder: Path, cues: Sequence[str]) -> dict[str, Any]:
    """Fill in the defaults of a `[[datasets]]` entry, before `Dataset` validates it.

    A relative path starts from `folder`. `cues` are the experiment's.
    """
    for key in FILLED_IN.keys() & entry.keys():
        raise CotdynError(f"A dataset has no key `{key}`. Give {FILLED_IN[key]}.")
    if "file" in entry:
        path = (folder / Path(str(entry["file"])).expanduser()).resolve()
        filled = _with_user_defaults(entry, cues, default_id=slug(path.stem), origin=path.name)
        return {**filled, "file": path}
    if "hub" in entry:
        repository = str(entry["hub"])
        default_id = slug(repository.split("/")[-1])
        return _with_user_defaults(entry, cues, default_id=default_id, origin=repository)
    if set(entry) - set(Dataset.model_fields):
        # An unknown key may be a misspelt `file`. Let validation name it, and not a missing id.
        return {"id": "unnamed", "task_group": "unnamed", **entry}
    return _with_benchmark_defaults(entry, cues)


def _with_user_defaults(
    entry: dict[str, Any], cues: Sequence[str], *, default_id: str, origin: str
) -> dict[str, Any]:
    id_ = entry.get("id", default_id)
    private = names_gpqa(str(id_), origin)
    return {"id": id_, "task_group": id_, "cues": cues, "private": private, **entry}


def _with_benchmark_defaults(entry: dict[str, Any], cues: Sequence[str]) -> dict[str, Any]:
    name = str(entry.get("id", ""))
    if name not in BENCHMARKS:
        raise CotdynError(
            f"{unknown('benchmark', name, BENCHMARKS)} Your own questions need `file` or `hub`."
        )
    benchmark = BENCHMARKS[name]
    return {
        "task_group": family(name),
        "cues": cues if benchmark.cued else (),
        "private": benchmark.private,
        **entry,
    }
