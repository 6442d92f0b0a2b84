"""What the stages ask of an engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np

    from cotdyn.models.tokenizer import Tokenizer


@dataclass(frozen=True)
class Request:
    key: str
    tokens: list[int]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0


class Completion(NamedTuple):
    request: Request
    tokens: list[int]  # without the end-of-sequence token
    finish: Literal["stop", "length", "nan"]


class Branch(NamedTuple):
    """The sequence `trunk[:fork] + tail`. With no tail, it is read inside the trunk."""

    fork: int
    tail: list[int]

    @property
    def length(self) -> int:
        return self.fork + len(self.tail)

    def cut(self, length: int) -> Branch:
        return Branch(min(self.fork, length), self.tail[: max(0, length - self.fork)])


@dataclass(frozen=True)
class Tree:
    key: str
    trunk: list[int]
    branches: list[Branch]
    targets: list[int]

    def tokens(self, branch: Branch) -> list[int]:
        return self.trunk[: branch.fork] + branch.tail

    @property
    def trunk_needed(self) -> int:
        return max((branch.fork for branch in self.branches), default=0)

    @property
    def size(self) -> int:
        """The tokens to compute, if prefixes are shared."""
        return self.trunk_needed + sum(len(branch.tail) for branch in self.branches)


class Engine(Protocol):
    tokenizer: Tokenizer
    context: int

    def generate(self, pull: Callable[[], Request | None]) -> Iterator[Completion]:
        """Takes requests while it has room, and yields each as it ends.

        `pull` is asked again after every completion, so the caller can follow one up.
        """
        ...

    def score(self, trees: Iterable[Tree]) -> Iterator[tuple[str, np.ndarray]]:
        """Each tree's key, and the (branches, targets) next-token log-probabilities over the whole vocabulary.

        A branch that is longer than the context gives a row of NaN. Trees may finish in any order.
        """
        ...

    def close(self) -> None:
        """Frees the model's memory. The engine is of no more use."""
        ...
