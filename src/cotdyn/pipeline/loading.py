"""Load a model once for all that it has to do."""

from cotdyn.engines import open_engine
from cotdyn.engines.protocol import Engine
from cotdyn.models.resolve import Resolved
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import hub
from cotdyn.plumbing.progress import say

_loaded: dict[tuple[object, ...], Engine] = {}


def engine_for(run: Run, model: Resolved, name: str | None = None) -> Engine:
    """The last engine stays loaded, since the next entry, or the judge, often has the same weights."""
    name = name or run.engine.name
    identity = (model.fingerprint, name, model.dtype, model.context, run.engine.fast)
    if identity not in _loaded:
        unload()
        say(f"Loading {model.id} ({name}, {model.dtype})")
        folder = hub.model_folder(model.source, model.revision)
        _loaded[identity] = open_engine(folder, name, model.dtype, model.context, run.engine.fast)
    return _loaded[identity]


def unload() -> None:
    while _loaded:
        _loaded.popitem()[1].close()
