"""Keep the tokens of unfinished traces on disk, so that a kill loses minutes and not hours."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from cotdyn.plumbing import WriteError
from cotdyn.plumbing.threads import regularly
from cotdyn.records import Draft, Recipe, Trace
from cotdyn.store.store import Store

SAVE_SECONDS = 60.0


@contextmanager
def kept_drafts(
    store: Store, recipe: Recipe, keys: Collection[str]
) -> Iterator[dict[str, list[list[int]]]]:
    """The longest stored drafts of these traces. Whatever the dict then holds is stored regularly, and on any exit."""
    scope, wanted = Draft.scope(recipe), set(keys)

    def longest(drafts: list[Draft]) -> dict[str, Draft]:
        return {
            draft.trace_key: draft
            for draft in sorted(drafts, key=lambda draft: (draft.length, draft.key))
        }

    def save() -> None:
        with suppress(WriteError):  # the traces' writer meets the same disk, and says so
            if drafts := [
                draft
                for key, parts in live.copy().items()
                if (draft := Draft.of(key, parts)).length
            ]:
                store.put(scope, drafts)
        if stored := list(store.records(scope)):
            finished = store.keys(recipe.scope(Trace))
            needed = {draft.key for key, draft in longest(stored).items() if key not in finished}
            store.discard(scope, {draft.key for draft in stored} - needed)

    live = {
        key: draft.parts
        for key, draft in longest(list(store.records(scope))).items()
        if key in wanted
    }
    try:
        with regularly(save, lambda: SAVE_SECONDS):
            yield live
    finally:
        save()
