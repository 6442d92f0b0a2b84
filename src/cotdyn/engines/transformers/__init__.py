"""The transformers engine, on CPU or CUDA."""

from typing import TYPE_CHECKING

from cotdyn.engines.protocol import Engine, EngineKind

if TYPE_CHECKING:
    from cotdyn.models import Model


def load(model: "Model", fast: bool) -> Engine:
    from cotdyn.engines.transformers.engine import TransformersEngine

    return TransformersEngine.load(model)


KIND = EngineKind("transformers", load)
