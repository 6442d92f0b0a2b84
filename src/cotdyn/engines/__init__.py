"""Engines: one small protocol over token ids. An engine's folder describes it, and imports its library only to load."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from cotdyn.engines import openai, transformers, vllm
from cotdyn.engines.protocol import Engine, EngineKind
from cotdyn.errors import unknown
from cotdyn.plumbing import hub, machine

if TYPE_CHECKING:
    from cotdyn.models import Model

ENGINES = {kind.name: kind for kind in (transformers.KIND, vllm.KIND, openai.KIND)}
# The reference runs anywhere, and is a PaddingEngine, as the released readout needs.
REFERENCE, FOR_GPUS, SERVED = transformers.KIND.name, vllm.KIND.name, openai.KIND.name


def open_engine(name: str, model: "Model", fast: bool = False) -> Engine:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    hub.require(name)
    return ENGINES[name].load(model, fast)


@dataclass(frozen=True)
class EngineId:
    """Which engine makes a run's records."""

    name: str
    device: str
    fast: bool
    versions: dict[str, str | None]

    @classmethod
    def here(cls, name: str, device: str, fast: bool) -> Self:
        return cls(
            name,
            device,
            fast,
            {package: machine.version(package) for package in ("torch", REFERENCE, FOR_GPUS)},
        )

    @property
    def kind(self) -> EngineKind:
        return ENGINES[self.name]

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda" and not self.kind.served

    @property
    def local(self) -> Self:
        """The engine for models that no server runs."""
        name = FOR_GPUS if self.device == "cuda" and self.versions[FOR_GPUS] else REFERENCE
        return replace(self, name=name) if self.kind.served else self

    @property
    def runs_apart(self) -> bool:
        return self.on_gpu or self.kind.own_process

    def key(self) -> list[object]:
        """Its part in a record's key."""
        if self.kind.served:
            return [self.name]
        return [
            self.name,
            self.versions[self.name],
            self.versions["torch"],
            self.fast and self.kind.batch_invariant,
        ]

    def __str__(self) -> str:
        if self.kind.served:
            return "a server"
        text = f"{self.name} {self.versions[self.name] or '(not installed)'} on {self.device}"
        return f"{text} (fast)" if self.fast else text
