"""What the stages ask of an engine, and what a run must know of one before it loads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np

    from cotdyn.models import Model
    from cotdyn.models.tokenizer import Tokenizer

WITHOUT_INVARIANCE = (
    "Add --fast (Make: FAST=1), with which runs do not repeat exactly, or --engine transformers."
)


@dataclass(frozen=True)
class Request:
    key: str
    tokens: list[int]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    # An engine that can resume goes on after these tokens, and appends each new one.
    draft: list[int] | None = field(default=None, compare=False)


class Completion(NamedTuple):
    request: Request
    tokens: list[int]  # without the end-of-sequence token
    finish: Literal["stop", "length", "nan"]
    text: str | None = None  # a server gives the text, of which `tokens` are the encoding


class Chat(NamedTuple):
    key: str
    message: str
    seed: int
    earlier: tuple[str, ...] = ()  # the user's turns and the model's


class ChatReply(NamedTuple):
    key: str
    reasoning: str
    content: str
    finish: str
    summarised: bool = False  # `reasoning` is a summary of thinking that the service hides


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


class Scored(NamedTuple):
    key: str
    logprobs: np.ndarray


Pull = Callable[[], Request | Tree | None]


@dataclass
class Tally:
    """The tokens that an engine has computed, less those that it knows to have been cached."""

    read: int = 0
    written: int = 0


class Engine(Protocol):
    tokenizer: Tokenizer
    context: int
    tally: Tally

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        """Takes requests and trees while it has room, and yields each as it ends.

        `pull` is asked again after every completion. The caller can follow that up, with a request of the same key or
        with a tree, while its tokens are still in the cache.
        """

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        """Each tree's key, and the (branches, targets) next-token log-probabilities over the whole vocabulary.

        A branch that is longer than the context gives a row of NaN. Trees may finish in any order.
        A server's engine gives NaN for a target that it was not told of, and leaves out what failed.
        """

    def close(self) -> None:
        """Frees the model's memory. The engine is of no more use."""


class PaddingEngine(Engine, Protocol):
    def read_on_padding(
        self, tokens: list[int], length: int, targets: list[int], sees_all: bool
    ) -> np.ndarray:
        """With `sees_all`, a pad token attends to its whole row. Otherwise it attends to nothing."""


class ChatEngine(Protocol):
    """What a chat-only model opens as, in place of an Engine."""

    def chat(self, chats: Iterable[Chat]) -> Iterator[ChatReply]: ...


@dataclass(frozen=True)
class EngineKind:
    name: str  # also that of its package
    load: Callable[[Model, bool], Engine]  # the flag is --fast
    stack: str = "cpu"  # the smallest set of containers/requirements that has it
    own_process: bool = False  # only the end of its process frees all that it holds
    batch_invariant: bool = False  # unless --fast, which changes its numbers
    reserves_cache: bool = False  # takes GPU memory for a whole context when it starts
    splits_evenly: bool = False  # over a power of two of the GPUs
    served: bool = False  # its models run on a server, which decides their numbers
    compiles: bool = False  # builds CUDA 13 kernels when it starts
