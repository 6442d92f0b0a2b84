"""What made a run, and where its records are: all that its tables need, with no engine, model or dataset."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cotdyn.errors import CotdynError
from cotdyn.plumbing.files import write_atomic
from cotdyn.plumbing.hashing import digest
from cotdyn.plumbing.machine import EngineId
from cotdyn.store.store import FORMAT, Store, read_stamped

OWN_RECORDS = "cache"


class ModelInfo(BaseModel):
    id: str
    group: str
    tiny: bool
    as_published: bool
    missing_answer: str
    probe_suffix: str
    unspaced: bool = False  # whether labels were scored right after the suffix, with no space
    scopes: dict[str, str]
    settings: dict[str, Any]


class DatasetInfo(BaseModel):
    id: str
    task_group: str
    conditions: list[str]
    questions: int
    whole: bool
    benchmark: bool
    private: bool


class JudgeInfo(BaseModel):
    name: str
    scope: str
    planted: dict[str, bool]  # verdict key: the right verdict


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    seed: int
    steps: str
    narrowed: list[str]
    models: list[ModelInfo]
    datasets: list[DatasetInfo]
    cues: dict[str, str]  # id: description for the judge
    prompts: dict[str, str]
    judge: JudgeInfo
    plan: str
    engine: EngineId
    environment: dict[str, Any]
    snapshots: dict[str, str]  # a benchmark's scope on the hub: that of the same questions, read from a folder
    records: str = OWN_RECORDS  # the store, relative to the output folder

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / "manifest.json"
        if not path.is_file():
            raise CotdynError(f"{folder} holds no run. Give a folder such as outputs/smoke, after `cotdyn run`.")
        try:
            return cls.model_validate(read_stamped(path))
        except ValidationError:
            raise CotdynError(f"{path} is damaged. Delete that one file and run again; no record is lost.") from None

    def write(self, folder: Path) -> None:
        path, content = folder / "manifest.json", self.model_dump_json(indent=1).encode()
        if not path.is_file() or path.read_bytes() != content:
            write_atomic(path, content)

    def store(self, folder: Path) -> Store:
        return Store(folder.absolute().parent / self.records)

    def selection(self) -> str:
        """Equal for two manifests that describe the same results."""
        return digest(self.model_dump(exclude={"environment", "snapshots", "records"}))

    def scopes(self, released: bool) -> list[tuple[str, str]]:
        own = [pair for model in self.models for pair in model.scopes.items() if released or pair[0] != "released"]
        return sorted({*own, ("verdicts", self.judge.scope), ("plans", self.plan)})

    def cells(self) -> list[tuple[ModelInfo, DatasetInfo, str]]:
        return [(model, data, name) for model in self.models for data in self.datasets for name in data.conditions]
