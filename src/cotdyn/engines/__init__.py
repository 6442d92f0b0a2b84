"""The engines that run a model, and the identity of the one that makes a run's records.

Each engine has a folder here, whose `__init__.py` describes it in a `KIND`. Make reads those before
anything is installed, so they import only the standard library until a model is loaded.
"""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Self

from cotdyn.engines.protocol import Engine, EngineKind
from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing import hub, machine
from cotdyn.plumbing.dtypes import INT8

if TYPE_CHECKING:
    from cotdyn.models import Model


def _import_kinds(*folders: str) -> dict[str, EngineKind]:
    """Return the `KIND` of each of these folders, by its name."""
    kinds = [import_module(f"cotdyn.engines.{folder}").KIND for folder in folders]
    return {kind.name: kind for kind in kinds}


ENGINES = _import_kinds(
    "transformers",
    "vllm",
    "openai",
)

# The reference engine runs anywhere, and is a PaddingEngine, as the released readout needs.
REFERENCE = "transformers"
FOR_GPUS = "vllm"
SERVED = "openai"

# Any run may hand work to these two engines: the released readout, or a served run's local judge.
_ALWAYS_RECORDED = ("torch", ENGINES[REFERENCE].package, ENGINES[FOR_GPUS].package)


def _kind_named(name: str) -> EngineKind:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    return ENGINES[name]


def open_engine(name: str, model: "Model", fast: bool = False) -> Engine:
    """Load the model into the named engine."""
    kind = _kind_named(name)
    require_dtype(kind, model, machine.has_cuda())
    hub.require(kind.package)
    return kind.load(model, fast)


def require_dtype(kind: EngineKind, model: "Model", on_gpu: bool) -> None:
    """Raise an error if the model is to run in int8, and this engine or machine cannot do that."""
    if model.dtype != INT8:
        return
    if on_gpu:
        reason = "int8 is for a CPU. Leave it out, or hide the GPU with CUDA_VISIBLE_DEVICES=-1"
    elif not kind.quantises:
        reason = f"{kind.name} has no int8. Leave it out, or add --engine {REFERENCE}"
    elif not machine.is_x86():
        reason = "it needs an x86 processor. Use float32, or bfloat16 for half the memory"
    else:
        return
    raise CotdynError(f"{model.id} cannot run in int8 here: {reason}.")


@dataclass(frozen=True)
class EngineId:
    """Which engine makes a run's records. Manifests store it, so it may be another machine's."""

    name: str
    device: str
    fast: bool
    versions: dict[str, str | None]  # by package; None where it was not installed

    @classmethod
    def here(cls, name: str, device: str, fast: bool) -> Self:
        """Identify the named engine as it is installed on this machine."""
        kind = _kind_named(name)
        packages = list(_ALWAYS_RECORDED)
        if not kind.served:
            packages.append(kind.package)
        versions = {package: machine.version(package) for package in packages}
        return cls(name, device, fast, versions)

    @property
    def kind(self) -> EngineKind:
        return _kind_named(self.name)

    @property
    def version(self) -> str | None:
        """The version of its package on the machine that it describes."""
        return self.versions.get(self.kind.package)

    @property
    def is_installed(self) -> bool:
        """Whether this machine has its package, in any version."""
        return bool(machine.version(self.kind.package))

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda" and not self.kind.served

    @property
    def local(self) -> Self:
        """The engine for models that no server runs."""
        if not self.kind.served:
            return self
        for_gpus = replace(self, name=FOR_GPUS)
        if self.device == "cuda" and for_gpus.version:
            return for_gpus
        return replace(self, name=REFERENCE)

    @property
    def runs_apart(self) -> bool:
        """Whether each model needs a process of its own, whose end frees its memory."""
        return self.on_gpu or self.kind.own_process

    def key(self) -> list[object]:
        """Return the engine's part of a record's key."""
        if self.kind.served:
            return [self.name]
        fast_changes_numbers = self.fast and self.kind.batch_invariant
        return [self.name, self.version, self.versions["torch"], fast_changes_numbers]

    def __str__(self) -> str:
        if self.kind.served:
            return "a server"
        text = f"{self.name} {self.version or '(not installed)'} on {self.device}"
        return f"{text} (fast)" if self.fast else text
