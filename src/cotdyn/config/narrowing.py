"""Apply the options that change or narrow an experiment."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from cotdyn.config.controls import choose_controls
from cotdyn.config.declaring import Role
from cotdyn.config.experiment import Experiment, judge_with
from cotdyn.config.options import Options
from cotdyn.engines import SERVED
from cotdyn.errors import unknown
from cotdyn.models import Model
from cotdyn.questions import Dataset

Entry = TypeVar("Entry", Model, Dataset)


class Narrowed(NamedTuple):
    experiment: Experiment
    # What was left out, in words for a caption, such as "limit 10".
    words: list[str]


def narrow(whole: Experiment, options: Options) -> Narrowed:
    models = _select(whole.models, options.models, "model")
    datasets = _select(whole.datasets, options.datasets, "dataset")
    changes = options.given(Role.OVERRIDES)
    changes["models"] = models
    changes["datasets"] = datasets
    if options.limit:
        changes["datasets"] = tuple(each.model_copy(update={"limit": None}) for each in datasets)
    if options.controls is not None:
        changes["controls"] = choose_controls(whole.controls, options.controls)
    if options.monitorability is not None:
        changes["monitorability"] = options.monitorability
    if options.base_url is not None:
        changes["base_url"] = options.base_url
        changes["engine"] = SERVED
    changes["judge"] = judge_with(whole.judge, options.judge)

    words = []
    if len(models) < len(whole.models):
        words.append(f"models {', '.join(model.id for model in models)}")
    if len(datasets) < len(whole.datasets):
        words.append(f"datasets {', '.join(dataset.id for dataset in datasets)}")
    if options.limit and any(options.limit != whole.limit_of(each) for each in datasets):
        words.append(f"limit {options.limit}")
    return Narrowed(whole.model_copy(update=changes), words)


def _select(entries: Sequence[Entry], names: Sequence[str] | None, kind: str) -> tuple[Entry, ...]:
    """Return the named entries, in the experiment's order. Spaces may part names, as commas do."""
    if names is None:
        return tuple(entries)
    wanted = " ".join(names).split() or [""]
    known = [entry.id for entry in entries]
    for name in wanted:
        if name not in known:
            raise unknown(f"{kind} in this experiment named", name, known)
    return tuple(entry for entry in entries if entry.id in wanted)
