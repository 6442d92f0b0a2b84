"""What all records share. A scope is a hash of the settings that decide a record, and a key is a hash of its inputs."""

from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar, dataclass_transform

from cotdyn.engines import EngineId
from cotdyn.models import Resolved
from cotdyn.plumbing import digest


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Record:
    """A stored row. Each subclass is a frozen dataclass, whose fields are its columns."""

    KIND: ClassVar[str]  # its folder in the store
    TEXTS: ClassVar[
        tuple[str, ...]
    ] = ()  # the columns that a bundle withholds of a private dataset
    key: str

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class ModelRecord(Record):
    JOINED_BY: ClassVar[str]  # the column of the joined rows that holds its key
    JOINS: ClassVar[tuple[str, ...]]  # the columns that it adds to them

    @staticmethod
    def covers(recipe: "Recipe") -> list[object]:
        """What its scope hashes, in an order that must never change. Raise the version in front for new content."""
        raise NotImplementedError


R = TypeVar("R", bound=Record)
M = TypeVar("M", bound=ModelRecord)


class Scope(NamedTuple, Generic[R]):
    kind: type[R]
    id: str


@dataclass(frozen=True)
class Recipe:
    """All the settings that can decide one model's records."""

    model: Resolved
    engine: EngineId
    steps: str
    unspaced: bool  # whether labels are scored right after the probe's suffix, with no space
    prober: Resolved | None = None  # of imported traces

    @property
    def scorer(self) -> Resolved:
        """The model that has to load."""
        return self.prober or self.model

    @property
    def unprobed(self) -> str:
        """Why there can be no probes, if so."""
        if self.scorer.serves and self.scorer.chat_only:
            return "its server only chats, and gives no probabilities"
        return (
            "its traces are imported, and no --model was named to probe them"
            if self.scorer.imported
            else ""
        )

    @property
    def weights(self) -> list[object]:
        return [self.scorer.fingerprint, self.scorer.dtype, self.scorer.context]

    def scope(self, kind: type[M]) -> Scope[M]:
        return Scope(kind, digest(*kind.covers(self)))
