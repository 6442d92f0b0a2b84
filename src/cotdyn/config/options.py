"""The options that narrow an experiment, and say where it runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cotdyn.config.controls import choose_controls
from cotdyn.config.experiment import Experiment, choose_judge
from cotdyn.engines import SERVED
from cotdyn.errors import unknown
from cotdyn.models import Model
from cotdyn.questions import Dataset

Entry = TypeVar("Entry", Model, Dataset)
REPLACING = ("seed", "samples", "cued_samples", "cue_target", "audit")
# The options that choose which records a run has, and those that choose what makes them.
CHOOSING, MAKING = (
    ("models", "datasets", "limit", *REPLACING, "controls", "judge"),
    ("engine", "base_url", "fast"),
)


@dataclass(frozen=True)
class Options:
    out: Path = Path("outputs")
    figures: Path = Path("paper_figures")
    data: Path | None = None
    models: str | None = None
    datasets: str | None = None
    limit: int | None = None
    seed: int | None = None
    samples: int | None = None
    cue_target: str | None = None
    controls: str | None = None
    engine: str | None = None
    base_url: str | None = None
    judge: str | None = None
    readout: str = "text"
    fast: bool | None = None  # as the last run had it
    cued_samples: int | None = None
    audit: bool | None = None
    fresh: bool = False
    bare: bool = False
    style: str | None = None

    @property
    def released(self) -> bool:
        return self.readout == "released"

    def given(self, names: Iterable[str]) -> list[str]:
        """Those of them that are set, as they are typed."""
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name) is not None]


def narrow(whole: Experiment, options: Options) -> tuple[Experiment, list[str]]:
    """What is left, and the words that tell a table's reader so."""
    changes: dict[str, object] = {}
    narrowed = []
    for kind, names in (("model", options.models), ("dataset", options.datasets)):
        if names is not None:
            entries = getattr(whole, f"{kind}s")
            changes[f"{kind}s"] = chosen = _select(entries, names, kind)
            if len(chosen) < len(entries):
                narrowed.append(f"{kind}s {', '.join(entry.id for entry in chosen)}")
    if options.limit not in (None, whole.limit):
        changes["limit"] = options.limit
        narrowed.append(f"limit {options.limit}")
    for name in REPLACING:
        if getattr(options, name) is not None:
            changes[name] = getattr(options, name)
    if options.controls is not None:
        changes["controls"] = choose_controls(whole.controls, options.controls)
    if options.base_url is not None:
        changes |= {"base_url": options.base_url, "engine": SERVED}
    if options.judge is not None:
        changes["judge"] = choose_judge(whole.judge, options.judge)
    return whole.model_copy(update=changes), narrowed


def _select(entries: Sequence[Entry], names: str, kind: str) -> tuple[Entry, ...]:
    wanted = names.replace(",", " ").split() or [names]
    for name in wanted:
        if name not in [entry.id for entry in entries]:
            raise unknown(f"{kind} in this experiment named", name, [entry.id for entry in entries])
    return tuple(entry for entry in entries if entry.id in wanted)
