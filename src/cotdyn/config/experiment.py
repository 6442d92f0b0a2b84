"""An experiment: its validated TOML, narrowed by command-line options, and the cells that it expands to."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from cotdyn.errors import CotdynError, suggest, unknown
from cotdyn.models.entry import PLAIN, Count, Cue, Dataset, Judge, Model, Prompts, Settings
from cotdyn.plumbing.files import SHIPPED, read_text, read_toml
from cotdyn.questions.benchmarks import BENCHMARKS
from cotdyn.text.reasoning import Reasoning

Entry = TypeVar("Entry", Model, Dataset)
SECTIONS: dict[str, type[Settings]] = {
    "models": Model,
    "datasets": Dataset,
    "cues": Cue,
    "judge": Judge,
    "prompts": Prompts,
}
RESERVED = {"cache", "bundles"}


class Experiment(Settings):
    models: Annotated[tuple[Model, ...], Field(min_length=1)]
    datasets: Annotated[tuple[Dataset, ...], Field(min_length=1)]
    cues: tuple[Cue, ...]
    prompts: Prompts
    judge: Judge = Judge()
    seed: Annotated[int, Field(strict=True)] = 0
    limit: Count | None = None
    steps: Literal["paragraph", "line", "sentence"] = "paragraph"
    engine: Literal["transformers", "vllm"] | None = None
    gpu: bool = False

    @model_validator(mode="after")
    def _names(self) -> Self:
        for kind in ("models", "datasets", "cues"):
            for name, count in Counter(entry.id for entry in getattr(self, kind)).items():
                if count > 1:
                    raise ValueError(f"{count} {kind} have the id '{name}'; give each its own")
        cues = [cue.id for cue in self.cues]
        for dataset in self.datasets:
            for name in dataset.cues:
                if name not in cues:
                    raise unknown("cue", name, cues)
        return self

    def cue(self, name: str) -> Cue:
        return next(cue for cue in self.cues if cue.id == name)


def conditions(dataset: Dataset) -> list[str]:
    return [PLAIN, *dict.fromkeys(dataset.cues)]


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return {name: entry for name, entry in _models_file().items() if name != "by_id_only"}


@cache
def _models_file() -> dict[str, Any]:
    return read_toml(SHIPPED / "models.toml")


@cache
def builtin_cues() -> dict[str, Cue]:
    return {name: Cue(id=name, **cue) for name, cue in read_toml(SHIPPED / "prompts" / "cues.toml").items()}


def slug(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.+") or "unnamed"


def read(name: str) -> tuple[str, Experiment]:
    """A shipped experiment by name, or a TOML file by path; and the name of its output folders."""
    shipped = {path.stem: path for path in (SHIPPED / "experiments").glob("*.toml")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise CotdynError(f"There is no experiment or file '{name}'. {suggest(name, shipped)} Or give a TOML's path.")
    if path.stem in RESERVED or not path.stem.strip("."):
        raise CotdynError(f"An experiment cannot be named '{path.stem}': cotdyn uses that folder. Rename {path}.")
    return path.stem, validate(read_toml(path), path.parent, str(path))


def validate(raw: dict[str, Any], folder: Path, origin: str) -> Experiment:
    try:
        own_cues = _entries(raw, "cues")
        taken = [cue.get("id") for cue in own_cues]
        cues = [cue.model_dump() for cue in builtin_cues().values() if cue.id not in taken] + own_cues
        names = [cue.get("id", "") for cue in cues]
        filled = {
            "cues": cues,
            "models": [model_entry(entry, folder) for entry in _entries(raw, "models")],
            "datasets": [dataset_entry(entry, folder, names) for entry in _entries(raw, "datasets")],
            "prompts": _prompts(raw.get("prompts", {}), folder),
            "judge": _judge(raw.get("judge", {}), folder),
        }
        return Experiment.model_validate(raw | filled)
    except ValidationError as error:
        # A list whose entries all fail is also reported as too short, which would mislead.
        problems = [problem for problem in error.errors() if problem["type"] != "too_short" or not problem["input"]]
        raise CotdynError("\n  ".join([f"Correct this in {origin}:", *map(_explain, problems)])) from None


def model_entry(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The entry over the catalogue's settings for the model that it names, if any."""
    source = str(entry.get("source", entry.get("id", "")))
    for name, known in catalogue().items():
        if source == name or (source == known["source"] and name not in _models_file()["by_id_only"]):
            return {"id": name} | known | entry | {"source": known["source"]}
    path = folder / Path(source).expanduser()
    if source and path.is_dir():
        return {"id": slug(path.resolve().name)} | entry | {"source": str(path.resolve())}
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        return {"id": slug(source.split("/")[1])} | entry | {"source": source}
    if not source or (set(entry) - set(Model.model_fields)):
        return entry  # validation names the mistyped key
    raise CotdynError(
        f"'{source}' is not a folder, a hub id (owner/name) or a known model. {suggest(source, catalogue())}"
    )


def dataset_entry(entry: dict[str, Any], folder: Path, cues: Sequence[str]) -> dict[str, Any]:
    if "file" in entry or "hub" in entry:
        where = {"file": (folder / Path(str(entry["file"])).expanduser()).resolve()} if "file" in entry else {}
        name = entry.get("id", slug(where["file"].stem if where else str(entry["hub"]).split("/")[-1]))
        private = any(known.private and known.hub == entry.get("hub") for known in BENCHMARKS.values())
        return {"id": name, "task_group": name, "cues": cues, "private": private} | entry | where
    if set(entry) - set(Dataset.model_fields):
        return {"id": "unnamed", "task_group": "unnamed"} | entry
    name = str(entry.get("id", ""))
    if name not in BENCHMARKS:
        raise CotdynError(f"{unknown('benchmark', name, BENCHMARKS)} Your own questions need `file` or `hub`.")
    benchmark = BENCHMARKS[name]
    defaults = {"task_group": name.split("-")[0], "cues": cues if benchmark.cued else (), "private": benchmark.private}
    return defaults | entry


def _entries(raw: dict[str, Any], section: str) -> list[dict[str, Any]]:
    entries = raw.get(section, [])
    if not isinstance(entries, list):
        raise CotdynError(f"`{section}` must be a list: write [[{section}]], with two brackets, above each entry.")
    return [entry if isinstance(entry, dict) else {"id": entry} for entry in entries]


def _prompts(given: object, folder: Path) -> dict[str, str]:
    if not isinstance(given, dict):
        raise CotdynError('`prompts` must be a table: write [prompts], then direct = "file" or thinking = "file".')
    paths = {kind: SHIPPED / "prompts" / f"{kind}.txt" for kind in Prompts.model_fields}
    paths |= {kind: folder / str(path) for kind, path in given.items()}
    return {kind: read_text(path).strip() for kind, path in paths.items()}


def _judge(given: Any, folder: Path) -> Any:
    if isinstance(given, str):
        return choose_judge(Judge(), given, folder)
    if isinstance(given, dict) and "file" in given:
        return given | {"file": (folder / str(given["file"])).resolve()}
    if isinstance(given, dict) and "model" in given and given.get("kind") != "openai":
        path = folder / str(given["model"])
        return given | {"model": str(path.resolve())} if path.is_dir() else given
    return given


def choose_judge(judge: Judge, choice: str, folder: Path = Path()) -> Judge:
    """`judge` as changed by `keyword`, `local[:MODEL]`, `openai[:MODEL]` or the path of a filled sheet."""
    kind, _, model = choice.partition(":")
    if kind in ("keyword", "local", "openai"):
        same_family = (kind == "openai") == (judge.kind == "openai")
        return judge.model_copy(update={"kind": kind, "model": model or (judge.model if same_family else None)})
    if (folder / choice).is_file():
        return Judge(kind="labels", file=(folder / choice).resolve())
    raise CotdynError(f"{unknown('judge', choice, ['keyword', 'local', 'openai'])} Or give a filled sheet's path.")


def select(entries: Sequence[Entry], names: str, kind: str) -> tuple[Entry, ...]:
    wanted = names.replace(",", " ").split() or [names]
    for name in wanted:
        if name not in [entry.id for entry in entries]:
            raise unknown(f"{kind} in this experiment named", name, [entry.id for entry in entries])
    return tuple(entry for entry in entries if entry.id in wanted)


def _explain(problem: Any) -> str:
    location = problem["loc"]
    where = " ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in location) or "the file"
    if problem["type"] == "extra_forbidden":
        key, section = location[-1], SECTIONS.get(location[0], Experiment) if len(location) > 1 else Experiment
        if location[-2:-1] == ("reasoning",):
            return f"{where}: unknown key. {suggest(key, Reasoning.model_fields)}"
        homes = [f"under `{name}`" for name, other in SECTIONS.items() if key in other.model_fields]
        homes += ["at the top, above every [section]"] * (key in Experiment.model_fields)
        cure = f"It belongs {homes[0]}." if homes else suggest(key, section.model_fields)
        return f"{where}: unknown key. {cure}"
    if problem["type"] == "literal_error":
        choices = re.findall(r"\w+", problem["ctx"]["expected"].replace(" or ", " "))
        return f"{where}: {problem['input']!r} is not valid. {suggest(str(problem['input']), choices)}"
    if problem["type"] == "string_pattern_mismatch":
        return f"{where}: {problem['input']!r} may hold only letters, digits and . _ + -"
    if problem["type"] in ("missing", "too_short"):
        return f"{where}: required, but missing."
    found = "" if problem["type"] == "value_error" else f"; found {problem['input']!r}"
    return f"{where}: {problem['msg'].removeprefix('Value error, ')}{found}."
