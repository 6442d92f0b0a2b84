"""What the stages ask of an engine, and what a run must know of one before it loads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np

    from cotdyn.models import Model
    from cotdyn.models.tokenizer import Tokenizer
    from cotdyn.text.turns import Turn

# This is the advice for a model that vLLM's batch-invariant mode refuses.
WITHOUT_INVARIANCE = (
    "Add --fast (Make: FAST=1), with which runs do not repeat exactly, or --engine transformers."
)

# Among a tree's targets, this stands for whichever token is the likeliest at that place.
LIKELIEST = -1


@dataclass(frozen=True)
class Request:
    """A prompt to continue. A temperature of 0 is greedy."""

    key: str
    tokens: list[int]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    # An interrupted run had already generated these tokens. An engine that can resume goes on after
    # them, and appends each new token to this list.
    draft: list[int] | None = field(default=None, compare=False)


class Completion(NamedTuple):
    """What was generated for a request."""

    request: Request
    tokens: list[int]  # without the end-of-sequence token
    finish: Literal["stop", "length", "nan"]
    text: str | None = None  # A server gives text, and `tokens` are then its encoding.


class Chat(NamedTuple):
    """A conversation for a chat-only model to go on with."""

    key: str
    turns: tuple[Turn, ...]
    seed: int


class ChatReply(NamedTuple):
    key: str
    reasoning: str
    content: str
    finish: str
    summarised: bool = False  # `reasoning` is a summary of thinking that the service hides.
    hid_reasoning: bool = False  # It spent tokens on reasoning, but `reasoning` is empty.
    refused_fields: str = ""  # the sampling settings that its request had to go without


class Branch(NamedTuple):
    """The sequence `trunk[:fork] + tail` of a tree. With no tail, it is a prefix of the trunk."""

    fork: int
    tail: list[int]

    @property
    def length(self) -> int:
        return self.fork + len(self.tail)

    def cut(self, length: int) -> Branch:
        """Return the branch of this one's first `length` tokens."""
        tail_length = max(0, length - self.fork)
        return Branch(min(self.fork, length), self.tail[:tail_length])

    def shared_with(self, previous: Branch) -> int:
        """Count the tokens of the tail that an engine can take from the branch before this one.

        The last token is never among them, since its logits are needed.
        """
        if previous.fork != self.fork:
            return 0
        shared = 0
        for own, other in zip(self.tail[:-1], previous.tail, strict=False):
            if own != other:
                break
            shared += 1
        return shared


@dataclass(frozen=True)
class Tree:
    """Sequences that share prefixes of one trunk, and the tokens to score at the end of each."""

    key: str
    trunk: list[int]
    branches: list[Branch]
    targets: list[int]

    def tokens(self, branch: Branch) -> list[int]:
        """Return the branch's whole sequence."""
        return self.trunk[: branch.fork] + branch.tail

    def rows_within(self, context: int) -> list[int]:
        """Return the indices of the branches that are no longer than `context`."""
        return [row for row, branch in enumerate(self.branches) if branch.length <= context]

    @property
    def trunk_needed(self) -> int:
        """The length of the trunk up to its last fork."""
        return max((branch.fork for branch in self.branches), default=0)

    @property
    def size(self) -> int:
        """The number of tokens to compute, if prefixes are shared."""
        tails = sum(len(branch.tail) for branch in self.branches)
        shared = sum(branch.shared_with(previous) for previous, branch in pairwise(self.branches))
        return self.trunk_needed + tails - shared


class Scored(NamedTuple):
    """The result of a tree."""

    key: str
    logprobs: np.ndarray  # (branches, targets)


# An engine calls this for its next piece of work. None means that there is none at the moment.
Pull = Callable[[], Request | Tree | None]


def pull_from(work: Iterable[Request | Tree]) -> Pull:
    """Return a Pull that gives each of these requests or trees, and then None."""
    remaining = iter(work)
    return lambda: next(remaining, None)


@dataclass
class Tally:
    """The tokens that an engine has computed, less those that it knows to have been cached."""

    read: int = 0  # of prompts and probes
    written: int = 0  # generated


class Engine(Protocol):
    """A loaded model. It deals only in token ids."""

    tokenizer: Tokenizer
    context: int  # the length of the longest sequence that it takes
    tally: Tally

    def generate(self, pull: Pull) -> Iterator[Completion | Scored]:
        """Pull requests and trees while there is room, and yield each result as it is finished.

        Call `pull` again after every completion. The caller can then follow that completion up,
        with a tree or with a request of the same key, while its tokens are still in the cache.
        """

    def score(self, trees: Iterable[Tree]) -> Iterator[Scored]:
        """Yield each tree's next-token log-probabilities, normalised over the whole vocabulary.

        A branch that is longer than the context gives a row of NaN. Trees may finish in any order.
        The target LIKELIEST gives the highest log-probability of all.
        A server's engine gives NaN for a target that the server did not report, and leaves out the
        trees whose requests failed.
        """

    def close(self) -> None:
        """Free the model's memory. The engine cannot be used afterwards."""


class PaddingEngine(Engine, Protocol):
    """An engine that can also read a left-padded row, as the paper's released script does."""

    def read_on_padding(
        self, tokens: list[int], length: int, targets: list[int], sees_all: bool
    ) -> np.ndarray:
        """Pad `tokens` on the left to `length`, and score the targets at the unpadded length.

        With `sees_all`, a pad token attends to its whole row. Otherwise it attends to nothing.
        """


class ChatEngine(Protocol):
    """What a chat-only model opens as, in place of an Engine."""

    def chat(self, chats: Iterable[Chat]) -> Iterator[ChatReply]: ...


@dataclass(frozen=True, kw_only=True)
class EngineKind:
    """All that is particular to one engine, and can be known without importing its library."""

    # Users choose it by this name, which also enters its records' keys.
    name: str
    # It needs this installed distribution, whose version also enters its records' keys.
    package: str
    # This opens a model. The second argument is the --fast flag.
    load: Callable[[Model, bool], Engine]
    # This is the smallest set of containers/requirements that has the package.
    stack: str = "cpu"
    # Only the end of its process frees all the memory that it holds.
    own_process: bool = False
    # Its numbers do not depend on the batch, except under --fast, which therefore changes them.
    batch_invariant: bool = False
    # It takes the GPU memory for a whole context when it starts.
    reserves_cache: bool = False
    # It splits a model evenly over a power of two of the GPUs.
    splits_evenly: bool = False
    # Its models run on a server, which decides their numbers.
    served: bool = False
    # It can quantise a model to int8, on a CPU.
    quantises: bool = False
    # It builds CUDA 13 kernels when it starts.
    compiles: bool = False
