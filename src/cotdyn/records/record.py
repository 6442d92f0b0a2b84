"""What all records share.

A record is found by its scope and its key. The scope is a hash of the settings that decide it,
such as the weights and the engine. The key is a hash of its inputs, such as the prompt.
"""

from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar, dataclass_transform

from cotdyn.answers import Labels
from cotdyn.engines import EngineId
from cotdyn.models import Resolved
from cotdyn.plumbing import digest
from cotdyn.text.language import ENGLISH, Language


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Record:
    """A stored row. Each subclass becomes a frozen dataclass, whose fields are its columns."""

    # The name of this kind's folder in the store.
    KIND: ClassVar[str]
    # The columns that a bundle leaves empty for a private dataset.
    TEXTS: ClassVar[tuple[str, ...]] = ()

    key: str

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class ModelRecord(Record):
    """A kind of record of which each model has a scope of its own."""

    @staticmethod
    def covers(recipe: "Recipe") -> list[object]:
        """Return the settings that the scope hashes.

        Their order must never change. When the same inputs start to give other records, raise
        the version that stands first.
        """
        raise NotImplementedError


R = TypeVar("R", bound=Record)
M = TypeVar("M", bound=ModelRecord)


class Scope(NamedTuple, Generic[R]):
    kind: type[R]
    id: str


def labels_text(labels: Labels) -> str:
    """Return labels in the form in which they are stored and hashed, such as "A B C"."""
    return " ".join(labels)


@dataclass(frozen=True)
class Recipe:
    """All the settings that can decide one model's records."""

    model: Resolved
    engine: EngineId
    steps: str
    # Whether a label is scored right after the probe's suffix, with no space before it.
    unspaced: bool
    # The model that probes the traces, if they are imported.
    prober: Resolved | None = None
    language: Language = ENGLISH

    @property
    def scorer(self) -> Resolved:
        """The model that has to be loaded to probe these traces."""
        return self.prober or self.model

    @property
    def unprobed(self) -> str:
        """The reason why these traces can have no probes. It is empty if they can."""
        if self.scorer.only_chats:
            return "its server only chats, and gives no probabilities"
        if self.scorer.imported:
            return "its traces are imported, and no --model was named to probe them"
        return ""

    @property
    def weights(self) -> list[object]:
        return [self.scorer.fingerprint, self.scorer.dtype, self.scorer.context]

    def scope(self, kind: type[M]) -> Scope[M]:
        return Scope(kind, digest(*kind.covers(self)))
