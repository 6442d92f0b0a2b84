"""An experiment: its TOML, with the defaults filled in, and what is wrong with it."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from cotdyn.config.choices import CONTROLS, MAX_SAMPLES, TARGETS
from cotdyn.config.controls import Control, control_entry
from cotdyn.engines import ENGINES, SERVED
from cotdyn.errors import CotdynError, suggest, unknown
from cotdyn.judges import JUDGES, sheet
from cotdyn.judges.protocol import JudgeSettings
from cotdyn.models import Model, catalogue, model_entry
from cotdyn.plumbing import SHIPPED, keys, name_from, read_text, read_toml
from cotdyn.plumbing.settings import Count, Settings, Text, Url
from cotdyn.questions import Dataset, dataset_entry
from cotdyn.records.manifest import samples_under
from cotdyn.text.prompts import UNCUED, Cue, Hint, builtin_cues, check_placeholders, nameable_cues
from cotdyn.text.reasoning import Reasoning
from cotdyn.text.steps import STEP_KINDS

RESERVED = {"cache", "bundles"}


class Judge(JudgeSettings):
    kind: Literal[tuple(JUDGES)] = "keyword"  # type: ignore[valid-type]


class Prompts(Settings):
    direct: str
    thinking: str

    @model_validator(mode="after")
    def _has_question(self) -> Self:
        for name in ("direct", "thinking"):
            check_placeholders(getattr(self, name), ["question", "labels"], f"the {name} prompt")
        if "{question}" not in self.direct or "{question}" not in self.thinking:
            raise ValueError(
                "a prompt file must contain {question}, where the question and its options go"
            )
        return self


class Experiment(Settings):
    models: Annotated[tuple[Model, ...], Field(min_length=1)]
    datasets: Annotated[tuple[Dataset, ...], Field(min_length=1)]
    cues: tuple[Cue, ...]
    prompts: Prompts
    judge: Judge = Judge()
    seed: Annotated[int, Field(strict=True)] = 0
    limit: Count | None = None
    samples: Annotated[Count, Field(le=MAX_SAMPLES)] = 1
    cued_samples: Annotated[Count, Field(le=MAX_SAMPLES)] | None = None
    cue_target: Literal[TARGETS] = "uniform"  # type: ignore[valid-type]
    controls: tuple[Control, ...] = ()
    audit: bool = False
    paired: tuple[Text, Text] | None = None
    steps: Literal[STEP_KINDS] = "paragraph"  # type: ignore[valid-type]
    engine: Literal[tuple(ENGINES)] | None = None  # type: ignore[valid-type]
    base_url: Url | None = None
    gpu: bool = False

    @model_validator(mode="after")
    def _names(self) -> Self:
        for kind in ("models", "datasets", "cues", "controls"):
            for name, count in Counter(entry.id for entry in getattr(self, kind)).items():
                if count > 1:
                    raise ValueError(f"{count} {kind} have the id '{name}'; give each its own")
        cues = [cue.id for cue in self.cues]
        for dataset in self.datasets:
            for name in dataset.cues:
                if name not in cues:
                    raise unknown("cue", name, {*cues, *nameable_cues()})
        datasets = [dataset.id for dataset in self.datasets]
        for name in (name for control in self.controls for name in control.datasets or ()):
            if datasets and name not in datasets:  # an import's settings list none
                raise unknown("dataset in this experiment named", name, datasets)
        models = [model.id for model in self.models]
        for name in self.paired or ():
            if name not in models:
                raise unknown("model in this experiment named", name, models)
        if self.paired and len(set(self.paired)) == 1:
            raise ValueError("paired names one model twice; name the two to compare")
        return self

    def samples_of(self, condition: str) -> int:
        return samples_under(condition, self.samples, self.cued_samples)

    def cue(self, name: str) -> Cue:
        return next(cue for cue in self.cues if cue.id == name)


class Outside(Experiment):
    """The settings for other people's traces or labels. They need no model or dataset, and their cues no template."""

    models: tuple[Model, ...] = ()
    datasets: tuple[Dataset, ...] = ()
    cues: tuple[Hint, ...]  # type: ignore[assignment]


SECTIONS: dict[str, Any] = {
    "models": Model,
    "datasets": Dataset,
    "cues": Cue,
    "judge": Judge,
    "prompts": Prompts,
}
SECTIONS |= {"controls": Control}


def conditions(dataset: Dataset) -> list[str]:
    return [UNCUED, *dict.fromkeys(dataset.cues)]


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in (SHIPPED / "experiments").glob("*.toml")}


def read(name: str, kind: type[Experiment] = Experiment) -> tuple[str, Experiment]:
    """A shipped experiment by name, or a TOML file by path; and the name of its output folders."""
    path = shipped().get(name, Path(name))
    if not path.is_file():
        others = "Or give a TOML's path, or an import's name and its --out."
        raise CotdynError(
            f"There is no experiment or file '{name}'. {suggest(name, shipped())} {others}"
        )
    if path.stem in RESERVED or not path.stem.strip("."):
        raise CotdynError(
            f"An experiment cannot be named '{path.stem}': cotdyn uses that folder. Rename {path}."
        )
    return path.stem, validate(read_toml(path), path.parent, str(path), kind)


def validate(
    raw: dict[str, Any], folder: Path, origin: str, kind: type[Experiment] = Experiment
) -> Experiment:
    try:
        cues = _cues(_entries(raw, "cues"))
        names = [cue.get("id", "") for cue in cues]
        listed = _entries(raw, "datasets")
        if kind is Outside:
            listed = list(map(_named_in_traces, listed))
        datasets = [dataset_entry(entry, folder, names) for entry in listed]
        named = [
            name
            for entry in datasets
            if isinstance(entry.get("cues"), list)
            for name in entry["cues"]
        ]
        cues += [
            cue.model_dump()
            for name, cue in nameable_cues().items()
            if name in named and name not in names
        ]
        if kind is Outside:
            placing = Cue.model_fields.keys() - Hint.model_fields.keys()
            cues = [{key: cue[key] for key in cue if key not in placing} for cue in cues]
        models = _entries(raw, "models", "source")
        served = raw.get("engine") == SERVED or any("base_url" in entry for entry in (raw, *models))
        filled = ({"engine": SERVED} if served and "engine" not in raw else {}) | {
            "cues": cues,
            "models": _apart(models, [model_entry(entry, folder, served) for entry in models]),
            "datasets": datasets,
            "controls": [
                control_entry(entry, folder) for entry in _entries(_all_controls(raw), "controls")
            ],
            "prompts": _prompts(raw.get("prompts", {}), folder),
            "judge": _judge(raw.get("judge", {}), folder),
        }
        made = kind.model_validate(raw | filled)
    except ValidationError as error:
        # A list whose entries all fail is also reported as too short, which would mislead.
        problems = [
            problem
            for problem in error.errors()
            if problem["type"] != "too_short" or not problem["input"]
        ]
        raise CotdynError(
            "\n  ".join([f"Correct this in {origin}:", *map(_explain, problems)])
        ) from None
    try:  # not a validator of Hint: a stored import must open, whatever its judge was told
        for cue in made.cues:
            check_placeholders(
                cue.description, ["target"], f"The description of the cue '{cue.id}' in {origin}"
            )
    except ValueError as error:
        raise CotdynError(f"{error}.") from None
    return made


def _entries(raw: dict[str, Any], section: str, bare: str = "id") -> list[dict[str, Any]]:
    entries = raw.get(section, [])
    if not isinstance(entries, list):
        raise CotdynError(
            f"`{section}` must be a list: write [[{section}]], with two brackets, above each entry."
        )
    return [entry if isinstance(entry, dict) else {bare: entry} for entry in entries]


def _apart(given: list[dict[str, Any]], entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Variants of one model that could fall into one group each get a group of their own, unless they name one."""
    unnamed = [entry for own, entry in zip(given, entries, strict=True) if "group" not in own]

    def pooled(one: dict[str, Any], other: dict[str, Any]) -> bool:
        modes = [entry.get("thinking") for entry in (one, other)]
        differ = True in modes and False in modes and not one.get("group")
        return (
            one is not other
            and not differ
            and all(one.get(key) == other.get(key) for key in ("source", "group"))
        )

    # The catalogue's own entry keeps its group, by which it is set against the paper.
    variants = [one for one in unnamed if any(pooled(one, other) for other in unnamed)]
    named = [one for one in variants if "id" in one and str(one["id"]) not in catalogue()]
    return [entry | {"group": entry["id"]} if entry in named else entry for entry in entries]


def _all_controls(raw: dict[str, Any]) -> dict[str, Any]:
    return {"controls": list(CONTROLS)} if raw.get("controls") in ("all", ["all"]) else raw


def _named_in_traces(entry: dict[str, Any]) -> dict[str, Any]:
    """Its id is a name as a file of traces has it, and need not be a benchmark's."""
    if {"file", "hub"} & set(entry):
        return entry
    name = name_from(str(entry.get("id", "")))
    return entry | {"id": name, "file": name}


def _cues(own: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that a dataset has unless it lists its own."""
    taken, known = [cue.get("id") for cue in own], nameable_cues()
    cues = [cue.model_dump() for cue in builtin_cues().values() if cue.id not in taken]
    for cue in own:
        if list(cue) == ["id"] and str(cue["id"]) not in known:
            raise CotdynError(
                f"{unknown('cue', str(cue['id']), known)} Or give it a template and a description."
            )
        cues.append(known[cue["id"]].model_dump() if list(cue) == ["id"] else cue)
    return cues


def _prompts(given: object, folder: Path) -> dict[str, str]:
    if not isinstance(given, dict):
        raise CotdynError(
            '`prompts` must be a table: write [prompts], then direct = "file" or thinking = "file".'
        )
    paths = {kind: SHIPPED / "prompts" / f"{kind}.txt" for kind in Prompts.model_fields}
    paths |= {kind: folder / str(path) for kind, path in given.items()}
    return {kind: read_text(path).strip() for kind, path in paths.items()}


def _judge(given: Any, folder: Path) -> Any:
    if isinstance(given, str):
        return choose_judge(Judge(), given, folder)
    if isinstance(given, dict) and "check" in given:
        given = given | {"check": (folder / str(given["check"])).resolve()}
    if isinstance(given, dict) and "file" in given:
        return given | {"file": (folder / str(given["file"])).resolve()}
    served = [name for name, kind in JUDGES.items() if kind.served]
    if isinstance(given, dict) and "model" in given and given.get("kind") not in served:
        path = folder / str(given["model"])
        return given | {"model": str(path.resolve())} if path.is_dir() else given
    return given


def choose_judge(judge: Judge, choice: str, folder: Path = Path()) -> Judge:
    """`judge` as changed by `keyword`, `local[:MODEL]`, `openai[:MODEL]` or the path of a filled sheet."""
    kind, _, model = choice.partition(":")
    named = [name for name, known in JUDGES.items() if not known.reads_file]
    if kind in named:
        same_family = JUDGES[kind].served == JUDGES[judge.kind].served
        return judge.model_copy(
            update={"kind": kind, "model": model or (judge.model if same_family else None)}
        )
    if (folder / choice).is_file():
        return Judge(kind=sheet.Sheet.name, file=(folder / choice).resolve(), check=judge.check)
    raise CotdynError(f"{unknown('judge', choice, named)} Or give a filled sheet's path.")


def _explain(problem: Any) -> str:
    location = problem["loc"]
    where = (
        " ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in location)
        or "the file"
    )
    if problem["type"] == "extra_forbidden":
        key, section = (
            location[-1],
            SECTIONS.get(location[0], Experiment) if len(location) > 1 else Experiment,
        )
        if location[-2:-1] == ("reasoning",):
            return f"{where}: unknown key. {suggest(key, Reasoning.model_fields)}"
        if key in ("api_key", "key", "token"):
            return f"{where}: keep keys out of files. Remove it, and {keys.HOW_TO_PAIR}."
        if key == "api_key_env":
            return f"{where}: a file cannot choose a key. Remove it and, if you trust the server, {keys.HOW_TO_PAIR}."
        homes = [f"under `{name}`" for name, other in SECTIONS.items() if key in other.model_fields]
        if key in Experiment.model_fields:
            homes.append("at the top, above every [section]")
        cure = f"It belongs {homes[0]}." if homes else suggest(key, section.model_fields)
        return f"{where}: unknown key. {cure}"
    if problem["type"] == "literal_error":
        choices = re.findall(r"\w+", problem["ctx"]["expected"].replace(" or ", " "))
        return (
            f"{where}: {problem['input']!r} is not valid. {suggest(str(problem['input']), choices)}"
        )
    if problem["type"] == "string_pattern_mismatch":
        if "languages" in location:
            return (
                f"{where}: {problem['input']!r} is not a language's ISO 639 code, such as en or zh."
            )
        return f"{where}: {problem['input']!r} may hold only letters, digits and . _ + -"
    if problem["type"] in ("missing", "too_short"):
        return f"{where}: required, but missing."
    found = "" if problem["type"] == "value_error" else f"; found {problem['input']!r}"
    return f"{where}: {problem['msg'].removeprefix('Value error, ')}{found}."
