"""Load a model once for all that it has to do."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from cotdyn.engines import REFERENCE, Engine, EngineId, open_engine
from cotdyn.engines.protocol import PaddingEngine
from cotdyn.errors import unknown
from cotdyn.models import Model, Resolved, Size, costs, inspect, model_entry
from cotdyn.plumbing import machine, say
from cotdyn.plumbing.dtypes import DTYPES

# The one engine that is loaded, under the settings that it was loaded with.
_loaded: dict[tuple[object, ...], Engine] = {}
# The source of each engine that a caller owns, by the engine's id.
_sources: dict[int, str] = {}


def engine_for(engine: EngineId, model: Resolved) -> Engine:
    """Return the model's engine.

    The last one stays loaded, since the next entry, or the judge, often has the same weights.
    """
    served_entry = model.id if model.serves else ""
    settings = (
        model.fingerprint,
        model.dtype,
        model.context,
        engine.name,
        engine.fast,
        served_entry,
    )
    if settings not in _loaded:
        unload()
        if model.serves:
            say(f"Asking the server of {model.id}")
        else:
            say(f"Loading {model.id} ({engine.name}, {model.dtype})")
        _loaded[settings] = open_engine(engine.name, model, engine.fast)
    return _loaded[settings]


def padding_engine_for(engine: EngineId, model: Resolved) -> PaddingEngine:
    """Return the reference engine in place of `engine`. Only that one can read on padding."""
    return cast(PaddingEngine, engine_for(replace(engine, name=REFERENCE), model))


def unload() -> None:
    while _loaded:
        _, engine = _loaded.popitem()
        engine.close()


def open_model(source: str, engine: str, dtype: str) -> Engine:
    """Return an engine that the caller owns. The model needs no chat template."""
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    machine.share_cores()
    model = Model(**model_entry({"source": source, "dtype": dtype}, Path()))
    if not machine.has_cuda():
        size = model.size or Size(**inspect(model)["size"])
        costs.require_memory(model.id, size, dtype)
    opened = open_engine(engine, model)
    _sources[id(opened)] = model.source
    return opened


def source_of(engine: object) -> str | None:
    """Return the hub id or folder of an engine that `open_model` gave, or None for any other."""
    return _sources.get(id(engine))
