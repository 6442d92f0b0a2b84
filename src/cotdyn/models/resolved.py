"""A model whose weights are pinned, and whose settings are all filled in."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from cotdyn.models.entry import Model, Size
from cotdyn.plumbing.dtypes import INT8, Dtype

TINY_BILLIONS = 1


class Resolved(Model):
    fingerprint: str  # It identifies the weights in records' keys.
    group: str
    dtype: Dtype | Literal["unknown"]  # type: ignore[assignment]
    context: int  # 0 where it is not known
    size: Size  # 0 billions where it is not known
    thinking: bool
    max_new_tokens: int
    temperature: float
    as_published: bool  # It is one of the paper's models, with the catalogue's settings.
    serves: str = ""  # the model's name on its server, if it has one
    dialect: str = ""  # the server's program, as it names itself
    # `plumbing.serving.ModelGuard` takes these two: the model's entry in its server's list, and the
    # file that keeps which model the replies came from.
    listed: dict[str, Any] = Field(default={}, exclude=True)
    served_model_file: Path | None = Field(default=None, exclude=True)
    # Its service counts tokens of reasoning, and shows none of them.
    hides_reasoning: bool = Field(default=False, exclude=True)
    imported: bool = False  # It is known only by its traces.

    @property
    def tiny(self) -> bool:
        return 0 < self.size.billions < TINY_BILLIONS

    @property
    def is_int8(self) -> bool:
        return self.dtype == INT8

    @property
    def remarks(self) -> list[str]:
        """What must be said wherever its results are shown."""
        return remarks_on(self.tiny, self.is_int8)

    @property
    def only_chats(self) -> bool:
        """Whether it is served through a chat API alone, and so cannot be probed or continued."""
        return bool(self.serves and self.chat_only)

    def folder(self, weights: bool = True) -> Path:
        """Return the model's folder. A served model's weights are never downloaded."""
        return super().folder(weights and not self.serves)


def remarks_on(tiny: bool, int8: bool) -> list[str]:
    """Return the words that mark a model whose results are not to be taken for a paper model's."""
    applies = {"a tiny model": tiny, INT8: int8}
    return [remark for remark in applies if applies[remark]]


def with_remarks(name: str, remarks: list[str]) -> str:
    return f"{name} ({', '.join(remarks)})" if remarks else name


def default_settings(thinking: bool) -> dict[str, Any]:
    """Return the defaults that depend on whether a model thinks."""
    if thinking:
        return {"group": "thinking", "max_new_tokens": 32768, "temperature": 0.6}
    return {"group": "direct", "max_new_tokens": 2048, "temperature": 0.0}


def without_files(model: Model, thinking: bool, **facts: Any) -> Resolved:
    """Resolve a model of which only the responses are seen. `facts` override its entry."""
    return Resolved.model_validate(
        {
            **default_settings(thinking),
            "dtype": "unknown",
            "context": 0,
            "size": {"billions": 0, "kv_bytes": 0},
            "as_published": False,
            **model.model_dump(exclude_none=True, exclude={"dtype"}),
            "thinking": thinking,
            **facts,
        }
    )
