"""The openai engine: a model on any OpenAI-compatible server."""

from typing import TYPE_CHECKING, cast

from cotdyn.engines.protocol import Engine, EngineKind
from cotdyn.errors import CotdynError

if TYPE_CHECKING:
    from cotdyn.models import Model


def load(model: "Model", fast: bool) -> Engine:
    from cotdyn.engines.openai.chat import ChatEngine
    from cotdyn.engines.openai.completions import CompletionsEngine
    from cotdyn.models import Resolved

    if not isinstance(model, Resolved):
        raise CotdynError(
            "A served model is run by an experiment. Here, choose the engine transformers or vllm."
        )
    if model.chat_only:
        # Its callers look at `chat_only` too, and then use it as a ChatEngine.
        return cast(Engine, ChatEngine(model))
    return CompletionsEngine(model)


KIND = EngineKind(name="openai", package="openai", load=load, served=True)
