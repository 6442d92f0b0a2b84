"""Keep the questions of a run's traces, and find them again for `cotdyn.load` and for a bundle."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from cotdyn.pipeline import by_id
from cotdyn.plumbing import digest
from cotdyn.questions import Question
from cotdyn.records import Manifest, ModelInfo, Scope, StoredQuestion
from cotdyn.store import Store
from cotdyn.text.prompts import UNCUED

if TYPE_CHECKING:
    from cotdyn.outside.outside_trace import OutsideTrace


def imported_scope(run_name: str, model: str, dataset: str) -> Scope[StoredQuestion]:
    """Each model of an import has its own, since it may have seen the options in another order."""
    return Scope(StoredQuestion, digest("imported", run_name, model, dataset))


def write_imported(store: Store, run_name: str, traces: Sequence["OutsideTrace"]) -> None:
    """Store the questions of one model's traces, in place of those of an earlier import."""
    by_owner: dict[tuple[str, str], dict[str, Question]] = defaultdict(dict)
    for trace in traces:
        questions = by_owner[trace.model, trace.dataset]
        # A question that was read from a cued prompt may hold the cue.
        if trace.condition == UNCUED or trace.question.id not in questions:
            questions[trace.question.id] = trace.question
    for (model, dataset), questions in by_owner.items():
        scope = imported_scope(run_name, model, dataset)
        store.delete(scope)
        store.put(scope, [StoredQuestion.of(question) for question in questions.values()])


def read(
    store: Store, manifest: Manifest, model: ModelInfo, dataset: str, ids: Collection[str]
) -> dict[str, StoredQuestion]:
    """Return those of a model's questions that the store has, by their ids."""
    if dataset in manifest.by_id:
        scope = by_id.scope(dataset)
    elif dataset in model.questions:
        scope = Scope(StoredQuestion, model.questions[dataset])
    else:
        return {}
    return {question.key: question for question in store.records(scope, ids)}
