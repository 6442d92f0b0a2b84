"""What both routes share: each server's own settings, and going on past a request that fails."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.models import Model, Resolved
from cotdyn.plumbing import warn
from cotdyn.plumbing.server import Failure, Server, TooLong
from cotdyn.plumbing.serving import Witness
from cotdyn.plumbing.threads import Item, Result, in_flight

VLLM, LLAMA_CPP = "vllm", "llamacpp"
# Both cut the distribution by defaults of their own or of the model's; llama.cpp also applies the temperature last.
PLAIN_SAMPLING: dict[str, dict[str, Any]] = {
    VLLM: {"top_k": 0, "min_p": 0, "repetition_penalty": 1},
    LLAMA_CPP: {"samplers": ["temperature", "top_p"]},
}
FAILURES_IN_A_ROW = 16


def server_of(model: Model, seconds: float | None = None) -> Server:
    assert model.base_url
    return Server(model.base_url, seconds or model.timeout, f"{model.id}'s")


def witness_of(model: Resolved, server: Server) -> Witness:
    cure = "measure the new one: run again if the server lists it, or else give it a new --out"
    return Witness(server, model.served_as or model.id, model.witnessed, cure, model.listed)


def sampling(model: Resolved, temperature: float, top_p: float, seed: int) -> dict[str, Any]:
    drawn = {"top_p": top_p, "seed": seed % 2**31} if temperature else {}
    return (
        {"model": model.served_as, "temperature": temperature}
        | drawn
        | PLAIN_SAMPLING.get(model.dialect, {})
    )


def text_of(value: str | None) -> str:
    """JSON can carry half of a character, which no file can."""
    return (value or "").encode(errors="replace").decode()


def each(
    pull: Callable[[], Item | None],
    work: Callable[[Item], Result],
    model: Resolved,
    witness: Witness,
) -> Iterator[Result]:
    """The results of those that succeed. The others are counted, and stay missing for the next run."""
    failed, in_a_row = Counter[str](), 0

    def attempt(item: Item) -> Result | Failure:
        try:
            result = work(item)
        except Failure as failure:
            return failure
        witness.check_list()
        return result

    def unless_hopeless() -> Item | None:
        return pull() if in_a_row < FAILURES_IN_A_ROW else None

    for result in in_flight(unless_hopeless, attempt, model.concurrency):
        if isinstance(result, TooLong):  # these say nothing of the rest
            failed[f"{result} (set `context` or `max_new_tokens` to fit it)"] += 1
        elif isinstance(result, Failure):
            failed[str(result)] += 1
            in_a_row += 1
        else:
            in_a_row = 0
            yield result
    for reason, count in sorted(failed.items()):
        warn(f"{count} request(s) for {model.id} failed: {reason}.")
    if in_a_row >= FAILURES_IN_A_ROW:
        raise CotdynError(
            f"{in_a_row} requests in a row failed. Check the server, then run the same command again."
        )
