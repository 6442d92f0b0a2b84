"""Read an experiment file: fill in its defaults, resolve its paths, and validate it."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cotdyn import controls
from cotdyn.config import mistakes
from cotdyn.config.controls import control_entry
from cotdyn.config.experiment import Experiment, Judge, Outside, Prompts, choose_judge
from cotdyn.config.series import Series, read_series
from cotdyn.engines import SERVED
from cotdyn.errors import CotdynError, suggest, unknown
from cotdyn.judges import JUDGES
from cotdyn.models import catalogue, model_entry
from cotdyn.plumbing import SHIPPED, name_from, read_text, read_toml
from cotdyn.questions import dataset_entry
from cotdyn.text.language import ENGLISH
from cotdyn.text.prompts import Cue, Hint, builtin_cues, check_placeholders, nameable_cues

# No run may have these names, since the output folder uses them itself.
RESERVED = {"cache", "bundles"}
Entry = dict[str, Any]


def shipped() -> dict[str, Path]:
    """Return the files of the experiments that come with cotdyn, by name."""
    return {path.stem: path for path in (SHIPPED / "experiments").glob("*.toml")}


def read(name: str, kind: type[Experiment] = Experiment) -> tuple[str, Experiment]:
    """Read a shipped experiment by name, or a TOML file by path. Also return its run's name."""
    path = shipped().get(name, Path(name))
    if not path.is_file():
        raise CotdynError(
            f"There is no experiment or file '{name}'. {suggest(name, shipped())} "
            "Or give a TOML's path, or an import's name and its --out."
        )
    if path.stem in RESERVED or not path.stem.strip("."):
        raise CotdynError(
            f"An experiment cannot be named '{path.stem}': cotdyn uses that folder. Rename {path}."
        )
    return path.stem, validate(read_toml(path), path.parent, str(path), kind)


def validate(
    raw: dict[str, Any], folder: Path, origin: str, kind: type[Experiment] = Experiment
) -> Experiment:
    """Return the experiment. Paths are relative to `folder`, and errors name `origin`."""
    try:
        experiment = kind.model_validate(raw | _filled_in(raw, folder, kind))
    except ValidationError as error:
        listed = _entries(raw, "cues")
        unlisted_cues = len(_default_cues(listed)) - len(listed)
        raise mistakes.explained(error, origin, unlisted_cues) from None

    # This is no validator of Hint, since a stored import must open whatever its judge was told.
    for cue in experiment.cues:
        where = f"The description of the cue '{cue.id}' in {origin}"
        try:
            check_placeholders(cue.description, ["target"], where)
        except ValueError as error:
            raise CotdynError(f"{error}.") from None
    return experiment


def _filled_in(raw: dict[str, Any], folder: Path, kind: type[Experiment]) -> dict[str, Any]:
    """Return the sections of the file, with their defaults and whole paths."""
    cues = _default_cues(_entries(raw, "cues"))
    default_names = [cue.get("id", "") for cue in cues]
    listed = _entries(raw, "datasets")
    if kind is Outside:
        listed = [_dataset_in_traces(entry) for entry in listed]
    datasets = [dataset_entry(entry, folder, default_names) for entry in listed]
    cues.extend(_cues_named_by(datasets, default_names))
    datasets = [_with_what_it_must_know(dataset, cues, raw) for dataset in datasets]
    if kind is Outside:
        cues = [_without_placement(cue) for cue in cues]

    models = _entries(raw, "models", bare_key="source")
    shared = raw.get("series_settings", {})
    if not isinstance(shared, dict):
        raise CotdynError(
            "`series_settings` must be a table: write [series_settings], then a model's keys."
        )
    has_server = any("base_url" in each for each in (raw, shared, *models))
    is_served = raw.get("engine") == SERVED or has_server
    filled_models = [model_entry(entry, folder, is_served) for entry in models]
    series = Series([], {})
    if "series" in raw or shared:
        if kind is Outside:
            raise CotdynError("Imported traces have no `series`. Remove it from their settings.")
        series = read_series(_entries(raw, "series", bare_key="source"), shared, folder, is_served)
    filled = {
        "cues": cues,
        "models": [*_with_variants_apart(models, filled_models), *series.models],
        "series": series.steps,
        "datasets": datasets,
        "controls": _controls(raw, folder),
        "prompts": _prompts(raw.get("prompts", {}), folder),
        "judge": _judge(raw.get("judge", {}), folder),
    }
    if is_served and "engine" not in raw:
        filled["engine"] = SERVED
    return filled


def _entries(raw: dict[str, Any], section: str, bare_key: str = "id") -> list[Entry]:
    """Return a section's entries as tables. A bare name becomes the value of `bare_key`."""
    entries = raw.get(section, [])
    if not isinstance(entries, list):
        raise CotdynError(
            f"`{section}` must be a list: write [[{section}]], with two brackets, above each entry."
        )
    return [entry if isinstance(entry, dict) else {bare_key: entry} for entry in entries]


def _with_variants_apart(given: list[Entry], filled: list[Entry]) -> list[Entry]:
    """Give each variant of one model a group of its own, where they would otherwise be pooled."""
    ungrouped = [entry for own, entry in zip(given, filled, strict=True) if "group" not in own]
    entries = []
    for entry in filled:
        has_variant = entry in ungrouped and any(_pooled(entry, other) for other in ungrouped)
        # The catalogue's own entry keeps its group, by which it is set against the paper.
        has_own_name = "id" in entry and str(entry["id"]) not in catalogue()
        entries.append(entry | {"group": entry["id"]} if has_variant and has_own_name else entry)
    return entries


def _pooled(entry: Entry, other: Entry) -> bool:
    """Return whether two entries have the same weights, and could fall into the same group."""
    if entry is other or entry.get("source") != other.get("source"):
        return False
    if entry.get("group") != other.get("group"):
        return False
    modes = [entry.get("thinking"), other.get("thinking")]
    grouped_by_thinking = True in modes and False in modes and not entry.get("group")
    return not grouped_by_thinking


def _controls(raw: dict[str, Any], folder: Path) -> list[Entry]:
    if raw.get("controls") in ("all", ["all"]):
        return [{"id": name} for name in controls.NAMES]
    return [control_entry(entry, folder) for entry in _entries(raw, "controls")]


def _dataset_in_traces(entry: Entry) -> Entry:
    """Take a bare id as a name in a file of traces, which need not be a benchmark's."""
    if "file" in entry or "hub" in entry:
        return entry
    name = name_from(str(entry.get("id", "")))
    return entry | {"id": name, "file": name}


def _default_cues(listed: list[Entry]) -> list[Entry]:
    """Return the cues that a dataset has unless it lists its own."""
    replaced = [cue.get("id") for cue in listed]
    known = nameable_cues()
    cues = [cue.model_dump() for cue in builtin_cues().values() if cue.id not in replaced]
    for cue in listed:
        if list(cue) != ["id"]:
            cues.append(cue)
        elif str(cue["id"]) in known:
            cues.append(known[cue["id"]].model_dump())
        else:
            error = unknown("cue", str(cue["id"]), known)
            raise CotdynError(f"{error} Or give it a template and a description.")
    return cues


def _cues_named_by(datasets: list[Entry], listed: list[str]) -> list[Entry]:
    """Return the shipped cues that a dataset names, and that are not listed already."""
    named = []
    for dataset in datasets:
        if isinstance(dataset.get("cues"), list):
            named.extend(dataset["cues"])
    wanted = [cue for name, cue in nameable_cues().items() if name in named and name not in listed]
    return [cue.model_dump() for cue in wanted]


def _with_what_it_must_know(dataset: Entry, cues: list[Entry], raw: dict[str, Any]) -> Entry:
    """Tell a dataset which columns its cues need, and the words for Yes and No."""
    named = dataset.get("cues")
    own_cues = [cue for cue in cues if isinstance(named, list | tuple) and cue.get("id") in named]
    columns = sorted({str(cue["column"]) for cue in own_cues if cue.get("column")})
    language = raw.get("language")
    words = language if isinstance(language, dict) else {}
    yes_no = (str(words.get("yes", ENGLISH.yes)), str(words.get("no", ENGLISH.no)))
    return dataset | {"cue_columns": columns, "yes_no": yes_no}


def _without_placement(cue: Entry) -> Entry:
    """Keep only what a judge is told. Other people's prompts already hold their cues."""
    placement = Cue.model_fields.keys() - Hint.model_fields.keys()
    return {key: value for key, value in cue.items() if key not in placement}


def _prompts(given: object, folder: Path) -> dict[str, str]:
    if not isinstance(given, dict):
        raise CotdynError(
            '`prompts` must be a table: write [prompts], then direct = "file" or thinking = "file".'
        )
    paths = {kind: SHIPPED / "prompts" / f"{kind}.txt" for kind in Prompts.model_fields}
    for kind, path in given.items():
        paths[kind] = folder / str(path)
    return {kind: read_text(path).strip() for kind, path in paths.items()}


def _judge(given: Any, folder: Path) -> Any:
    if isinstance(given, str):
        return choose_judge(Judge(), given, folder)
    if not isinstance(given, dict):
        return given  # Validation refuses it.
    judge = dict(given)
    for key in ("check", "file"):
        if key in judge:
            judge[key] = (folder / str(judge[key])).resolve()
    served = [name for name, kind in JUDGES.items() if kind.served]
    if "model" in judge and "file" not in judge and judge.get("kind") not in served:
        path = folder / str(judge["model"])
        if path.is_dir():
            judge["model"] = str(path.resolve())
    return judge
