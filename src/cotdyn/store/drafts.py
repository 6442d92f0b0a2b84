"""Keep the tokens of unfinished traces on disk, so that a kill loses minutes and not hours."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from cotdyn.plumbing import WriteError
from cotdyn.plumbing.threads import regularly
from cotdyn.records import Draft, Scope, Trace
from cotdyn.store.store import Store

SAVE_SECONDS = 60.0
# The tokens of each request for a trace, by the trace's key.
Drafts = dict[str, list[list[int]]]


@contextmanager
def kept_drafts(store: Store, traces: Scope[Trace], keys: Collection[str]) -> Iterator[Drafts]:
    """Yield the longest stored draft of each of these traces.

    The caller keeps that dict up to date. What it holds is stored regularly, and on any exit.
    """
    wanted = set(keys)
    stored = _longest(store.records(Draft.scope(traces)))
    live = {key: draft.parts for key, draft in stored.items() if key in wanted}

    def save() -> None:
        _store(store, traces, live.copy())
        _discard_outdated(store, traces)

    try:
        with regularly(save, lambda: SAVE_SECONDS):
            yield live
    finally:
        save()


def _longest(drafts: Iterable[Draft]) -> dict[str, Draft]:
    shortest_first = sorted(drafts, key=lambda draft: (draft.length, draft.key))
    return {draft.trace_key: draft for draft in shortest_first}


def _store(store: Store, traces: Scope[Trace], live: Drafts) -> None:
    drafts = [Draft.of(key, parts) for key, parts in live.items()]
    begun = [draft for draft in drafts if draft.length]
    if begun:
        # The traces' writer meets the same full disk, and reports it.
        with suppress(WriteError):
            store.put(Draft.scope(traces), begun)


def _discard_outdated(store: Store, traces: Scope[Trace]) -> None:
    """Delete the drafts of finished traces, and those that a longer draft has replaced."""
    stored = list(store.records(Draft.scope(traces)))
    if not stored:
        return
    finished = store.keys(traces)
    needed = {draft.key for key, draft in _longest(stored).items() if key not in finished}
    store.discard(Draft.scope(traces), {draft.key for draft in stored} - needed)
