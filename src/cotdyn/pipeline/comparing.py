"""Find the two sides of a comparison among stored runs, and pair their models and cues."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

from cotdyn.analysis import Measured
from cotdyn.analysis.compare import Side
from cotdyn.errors import CotdynError, suggest
from cotdyn.records import Manifest
from cotdyn.store import manifests
from cotdyn.store.join import Joined
from cotdyn.text.prompts import UNCUED


class Named(NamedTuple):
    folder: Path
    manifest: Manifest
    model: str | None
    condition: str | None


def _parts(manifest: Manifest) -> tuple[list[str], list[str]]:
    conditions = dict.fromkeys(name for data in manifest.datasets for name in data.conditions)
    return [model.id for model in manifest.models], list(conditions)


def _run_of(names: list[str], out: Path) -> tuple[Path, list[str]]:
    """A run by its name, its experiment file or its folder; or else the only one that has all these names."""
    given = Path(names[0])
    for folder in (out / names[0], given, *([out / given.stem] if given.suffix == ".toml" else [])):
        if names[0] and manifests.find(folder):
            return folder.resolve(), names[1:]
    runs = {
        path.parent: manifests.read(path.parent) for path in sorted(out.glob(f"*/{manifests.NAME}"))
    }
    having = [
        folder for folder, manifest in runs.items() if set(names) <= set().union(*_parts(manifest))
    ]
    if len(having) == 1:
        return having[0].resolve(), names
    if having:
        which = ", ".join(folder.name for folder in having)
        raise CotdynError(
            f"Several runs have {':'.join(names)}: {which}. Say which, as in {having[0].name}:{':'.join(names)}."
        )
    cure = (
        suggest(names[0], [folder.name for folder in runs])
        if runs
        else "Make one with `cotdyn run`, or check --out."
    )
    raise CotdynError(f"{out} has no run '{names[0]}', nor one with such a model or cue. {cure}")


def named(text: str, out: Path) -> Named:
    """From RUN[:MODEL][:CUE]."""
    folder, names = _run_of(text.split(":"), out)
    (models, conditions), model, condition = _parts(manifest := manifests.read(folder)), None, None
    for name in names:
        if name in models and not model:
            model = name
        elif name in conditions and not condition:
            condition = name
        elif name in (*models, *conditions):
            raise CotdynError(
                f"'{text}' names two models or two cues. Give each side as RUN[:MODEL][:CUE]."
            )
        else:
            raise CotdynError(
                f"{folder.name} has no model or cue '{name}'. {suggest(name, [*models, *conditions])}"
            )
    return Named(folder, manifest, model, condition)


def _measured(folder: Path) -> Measured:
    joined = Joined.of_folder(folder)
    return Measured(joined.manifest, joined.rows, joined.planted)


def pairs(first: Named, second: Named) -> list[tuple[Side, Side]]:
    """What a side leaves open is matched by name. Against one named cue stands no cue."""
    both = first, second
    ours, theirs = ([side.model] if side.model else _parts(side.manifest)[0] for side in both)
    models = (
        [(ours[0], theirs[0])]
        if len(ours) == len(theirs) == 1
        else [(m, m) for m in ours if m in theirs]
    )
    if not models:
        example = f"{first.folder.name}:{ours[0]} {second.folder.name}:{theirs[0]}"
        raise CotdynError(f"The sides share no model. Name one on each, as in {example}.")
    conditions = [
        (name, name) for name in _parts(first.manifest)[1] if name in _parts(second.manifest)[1]
    ]
    if first.condition or second.condition:
        conditions = [(first.condition or UNCUED, second.condition or UNCUED)]
    if first.folder == second.folder and all(a == b for a, b in (*models, *conditions)):
        raise CotdynError(
            "Both sides are the same traces. Name two runs, two models or two cues, as in RUN:MODEL or RUN:CUE."
        )
    a = _measured(first.folder)
    b = a if second.folder == first.folder else _measured(second.folder)
    return [(Side(a, m, c), Side(b, n, d)) for (m, n), (c, d) in product(models, conditions)]
