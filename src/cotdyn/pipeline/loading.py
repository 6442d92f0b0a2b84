"""Load a model once for all that it has to do."""

from pathlib import Path
from typing import get_args

from cotdyn.engines import Engine, EngineId, open_engine
from cotdyn.errors import unknown
from cotdyn.models import Dtype, Model, Resolved, Size, costs, inspect, model_entry
from cotdyn.plumbing import machine, say

_loaded: dict[tuple[object, ...], Engine] = {}


def engine_for(engine: EngineId, model: Resolved) -> Engine:
    """The last engine stays loaded, since the next entry, or the judge, often has the same weights."""
    identity = (
        model.fingerprint,
        engine.name,
        model.dtype,
        model.context,
        engine.fast,
        model.serves and model.id,
    )
    if identity not in _loaded:
        unload()
        say(
            f"Asking the server of {model.id}"
            if model.serves
            else f"Loading {model.id} ({engine.name}, {model.dtype})"
        )
        _loaded[identity] = open_engine(engine.name, model, engine.fast)
    return _loaded[identity]


def unload() -> None:
    while _loaded:
        _loaded.popitem()[1].close()


def open_model(source: str, engine: str, dtype: str) -> Engine:
    """An engine that its caller owns. Only the model's size is looked up, so it needs no chat template."""
    if dtype not in get_args(Dtype):
        raise unknown("dtype", dtype, get_args(Dtype))
    machine.share_cores()
    model = Model(**model_entry({"source": source, "dtype": dtype}, Path()))
    if not machine.has_cuda():
        size = model.size or Size(**inspect(model)["size"])
        costs.require_memory(model.id, dtype, costs.cpu_gib(size, dtype))
    return open_engine(engine, model)
