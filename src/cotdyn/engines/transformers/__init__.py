"""The transformers engine, on CPU or CUDA.

It batches continuously, as vLLM does. The `scheduler` keeps the `jobs` that are under way, gives
each a place in the KV `cache`, and packs their next tokens into a `batch`. The `engine` runs that
through the model as one row, in which `attention` or `flash` keeps the sequences apart. A model
whose attention does not allow this is run in `padded` batches. On a CPU, `guessing` fills the rows
that a draining batch has to spare, and `int8` can quantise the model, which then attends through
`half_cache`.
"""

from typing import TYPE_CHECKING

from cotdyn.engines.protocol import Engine, EngineKind

if TYPE_CHECKING:
    from cotdyn.models import Model


def load(model: "Model", fast: bool) -> Engine:
    from cotdyn.engines.transformers.engine import TransformersEngine

    return TransformersEngine.load(model)


KIND = EngineKind(name="transformers", package="transformers", load=load, quantises=True)
