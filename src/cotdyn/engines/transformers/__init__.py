"""The transformers engine, on CPU or CUDA."""

from typing import TYPE_CHECKING

from cotdyn.engines.protocol import Engine, EngineKind, Weights


def load(weights: Weights, fast: bool) -> Engine:
    from cotdyn.engines.transformers.engine import TransformersEngine

    return TransformersEngine.load(weights)


KIND = EngineKind("transformers", load)
