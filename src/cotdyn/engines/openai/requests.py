"""What the chat and completions routes share: sampling settings, and surviving failed requests."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.models import Model, Resolved
from cotdyn.plumbing import warn
from cotdyn.plumbing.fitting import Fitter, refusals_file
from cotdyn.plumbing.server import Failure, Flagged, Server, TooLong
from cotdyn.plumbing.serving import ModelGuard
from cotdyn.plumbing.threads import Item, Result, in_flight

# These servers give these names as `owned_by`, which becomes a model's `dialect`.
VLLM = "vllm"
LLAMA_CPP = "llamacpp"
# Both truncate the distribution, by their own defaults or the model's, and llama.cpp also applies
# the temperature last. These settings leave only the temperature and top-p, in that order.
PLAIN_SAMPLING: dict[str, dict[str, Any]] = {
    VLLM: {"top_k": 0, "min_p": 0, "repetition_penalty": 1},
    LLAMA_CPP: {"samplers": ["temperature", "top_p"]},
}
# This maps the API's `finish_reason` to a trace's `finish`.
FINISHES = {"stop": "stop", "eos": "stop", "length": "length", "content_filter": "filtered"}
SEED_LIMIT = 2**31
MAX_FAILURES_IN_A_ROW = 16


def server_of(model: Model, seconds: float | None = None) -> Server:
    """Return a client of the model's server. `seconds` replaces the model's own timeout."""
    assert model.base_url
    return Server(model.base_url, seconds or model.timeout, f"{model.id}'s")


def guard_of(model: Resolved, server: Server) -> ModelGuard:
    """Return the guard that stops a run if the server changes its model."""
    advice = "measure the new one: run again if the server lists it, or else give it a new --out"
    return ModelGuard(
        server, model.served_as or model.id, model.served_model_file, advice, model.listed
    )


def fitter_of(model: Resolved, server: Server, optional: Collection[str] = ()) -> Fitter:
    # A server may refuse only one value of a field, so other settings start afresh.
    file = refusals_file(model.served_model_file, model.fingerprint, model.temperature, model.top_p)
    is_self_hosted = model.dialect in (VLLM, LLAMA_CPP)
    return Fitter(server, optional, file=file, extra=model.extra_body, streams=not is_self_hosted)


def sampling_body(
    model: Resolved, *, temperature: float, top_p: float = 1, seed: int = 0
) -> dict[str, Any]:
    """Return the part of a request's body that names the model and says how to sample."""
    body: dict[str, Any] = {"model": model.served_as, "temperature": temperature}
    if temperature:
        body["top_p"] = top_p
        body["seed"] = seed % SEED_LIMIT
    body.update(PLAIN_SAMPLING.get(model.dialect, {}))
    return body


def storable_text(value: str | None) -> str:
    """Replace any half of a surrogate pair, which JSON can carry but a UTF-8 file cannot."""
    return (value or "").encode(errors="replace").decode()


def send_all(
    pull: Callable[[], Item | None],
    send: Callable[[Item], Result],
    model: Resolved,
    guard: ModelGuard,
) -> Iterator[Result]:
    """Send the items that `pull` gives, several at a time, and yield the results that arrive.

    Failed items are counted in a warning, and stay missing for the next run. Many failures in a row
    raise an error, unless their texts were the cause: those say nothing of the server's health.
    """
    failures = Counter[str]()
    failures_in_a_row = 0

    def attempt(item: Item) -> Result | Failure:
        try:
            result = send(item)
        except Failure as failure:
            return failure
        guard.check_list()
        return result

    def pull_unless_failing() -> Item | None:
        return pull() if failures_in_a_row < MAX_FAILURES_IN_A_ROW else None

    for result in in_flight(pull_unless_failing, attempt, model.concurrency):
        if isinstance(result, TooLong):
            failures[f"{result} (set `context` or `max_new_tokens` to fit it)"] += 1
        elif isinstance(result, Flagged):
            failures[str(result)] += 1
        elif isinstance(result, Failure):
            failures[str(result)] += 1
            failures_in_a_row += 1
        else:
            failures_in_a_row = 0
            yield result

    for reason, count in sorted(failures.items()):
        warn(f"{count} request(s) for {model.id} failed: {reason}.")
    if failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
        raise CotdynError(
            f"{failures_in_a_row} requests in a row failed. "
            "Check the server, then run the same command again."
        )
