"""Find the two sides of a comparison among stored runs, and pair their models and cues."""

from pathlib import Path
from typing import NamedTuple

from cotdyn.analysis.compare import Side
from cotdyn.errors import CotdynError, suggest
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.products import measure
from cotdyn.records import Manifest
from cotdyn.store import manifests
from cotdyn.text.prompts import UNCUED


class Named(NamedTuple):
    """One side of a comparison, as the user named it."""

    folder: Path
    manifest: Manifest
    model: str | None
    condition: str | None

    @property
    def title(self) -> str:
        name = ":".join(part for part in (self.folder.name, self.model, self.condition) if part)
        is_int8 = all(self.manifest.model(model).int8 for model in self.models)
        return f"{name} (int8)" if is_int8 else name

    @property
    def models(self) -> list[str]:
        return [self.model] if self.model else _models(self.manifest)


def named(text: str, out: Path) -> Named:
    """Parse RUN[:MODEL][:CUE]."""
    folder, names = _find_run(text.split(":"), out)
    manifest = manifests.read(folder)
    models = _models(manifest)
    conditions = _conditions(manifest)
    model = None
    condition = None
    for name in names:
        if name in models and not model:
            model = name
        elif name in conditions and not condition:
            condition = name
        elif name in models or name in conditions:
            raise CotdynError(
                f"'{text}' names two models or two cues. Give each side as RUN[:MODEL][:CUE]."
            )
        else:
            cure = suggest(name, [*models, *conditions])
            raise CotdynError(f"{folder.name} has no model or cue '{name}'. {cure}")
    return Named(folder, manifest, model, condition)


def pairs(first: Named, second: Named) -> list[tuple[Side, Side]]:
    """Return each pair of cells to compare. What the sides leave open is matched by name."""
    models = _paired_models(first, second)
    conditions = _paired_conditions(first, second)
    same_run = first.folder == second.folder
    if same_run and all(a == b for a, b in [*models, *conditions]):
        raise CotdynError(
            "Both sides are the same traces. "
            "Name two runs, two models or two cues, as in RUN:MODEL or RUN:CUE."
        )
    measured_a = measure(Frames.of_folder(first.folder))
    measured_b = measured_a if same_run else measure(Frames.of_folder(second.folder))
    return [
        (Side(measured_a, model_a, condition_a), Side(measured_b, model_b, condition_b))
        for model_a, model_b in models
        for condition_a, condition_b in conditions
    ]


def _paired_models(first: Named, second: Named) -> list[tuple[str, str]]:
    if len(first.models) == 1 and len(second.models) == 1:
        return [(first.models[0], second.models[0])]
    shared = [name for name in first.models if name in second.models]
    if not shared:
        example = f"{first.folder.name}:{first.models[0]} {second.folder.name}:{second.models[0]}"
        raise CotdynError(f"The sides share no model. Name one on each, as in {example}.")
    return [(name, name) for name in shared]


def _paired_conditions(first: Named, second: Named) -> list[tuple[str, str]]:
    """If only one side names a cue, the other side is uncued."""
    if first.condition or second.condition:
        return [(first.condition or UNCUED, second.condition or UNCUED)]
    others = _conditions(second.manifest)
    return [(name, name) for name in _conditions(first.manifest) if name in others]


def _find_run(names: list[str], out: Path) -> tuple[Path, list[str]]:
    """Return the run's folder, and the names that are left for its model and its cue.

    The first name may be a run's, its folder or its experiment file. Otherwise the run is the
    only one that has all these models and cues.
    """
    given = Path(names[0])
    folders = [out / given, given]
    if given.suffix == ".toml":
        folders.append(out / given.stem)
    for folder in folders:
        if names[0] and manifests.find(folder):
            return folder.resolve(), names[1:]

    runs = manifests.read_all(out)
    matching = []
    for folder, manifest in runs.items():
        if set(names) <= {*_models(manifest), *_conditions(manifest)}:
            matching.append(folder)
    if len(matching) == 1:
        return matching[0].resolve(), names
    if matching:
        text = ":".join(names)
        raise CotdynError(
            f"Several runs have {text}: {', '.join(folder.name for folder in matching)}. "
            f"Say which, as in {matching[0].name}:{text}."
        )
    cure = "Make one with `cotdyn run`, or check --out."
    if runs:
        cure = suggest(names[0], [folder.name for folder in runs])
    raise CotdynError(f"{out} has no run '{names[0]}', nor one with such a model or cue. {cure}")


def _models(manifest: Manifest) -> list[str]:
    return [model.id for model in manifest.models]


def _conditions(manifest: Manifest) -> list[str]:
    names = [name for dataset in manifest.datasets for name in dataset.conditions]
    return list(dict.fromkeys(names))
