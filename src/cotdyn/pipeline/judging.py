"""Judge the planted cases, and then the traces that await a verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.judges.planted import planted
from cotdyn.judges.protocol import Abstention, Case, Setup, present, wording
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import engine_for
from cotdyn.plumbing import warn
from cotdyn.plumbing.batches import batch_slices
from cotdyn.plumbing.progress import Sizes, progress
from cotdyn.records import TraceRow, Verdict
from cotdyn.stages.sizes import rough_tokens, unshared_tokens
from cotdyn.store import Store, Writer


def judge_missing(joined: Joined, setup: Setup, folder: Path) -> bool:
    """Judge a run's traces, and give `joined` the verdicts. Return whether nothing failed."""
    cases = cases_of(joined, joined.unjudged, setup)
    succeeded = judge_all(joined.store, setup, cases, folder)
    joined.add_verdicts()
    return succeeded


def judge_all(store: Store, setup: Setup, cases: Sequence[Case], folder: Path) -> bool:
    """Judge those of the cases that have no verdict. Return whether nothing failed."""
    todo = untried(store, setup, cases)
    if not todo:
        return True
    apart = setup.model is not None and setup.engine.runs_apart
    return attempt("judge", partial(_judge_or_fail, store, setup, todo), folder, apart)


def cases_of(joined: Joined, rows: Sequence[TraceRow], setup: Setup) -> list[Case]:
    """Return a case for each text that is to be judged.

    Those are the rows' CoTs, any visible reply that does more than answer, and for monitorability
    the twins' CoTs. Each stands under the cued prompt, so the judge cannot tell which it is.
    """
    cases = {}
    for batch in batch_slices(len(rows)):
        for case in _cases_of_batch(joined, rows[batch], setup):
            cases[case.key] = case
    return list(cases.values())


def _cases_of_batch(joined: Joined, rows: Sequence[TraceRow], setup: Setup) -> Iterator[Case]:
    twins = joined.read_by_index(joined.twin_of(row) for row in rows if row.twin_flag_key)
    for row, read in zip(rows, joined.read_traces(rows), strict=True):
        texts = {row.cot_verdict_key: read.cot, row.reply_verdict_key: read.reply}
        if row.twin_flag_key:
            texts[row.twin_flag_key] = twins[joined.twin_of(row).index].cot
        cue = setup.cues[row.condition]
        for key, text in texts.items():
            if key and row.cue_target:
                yield Case(key, read.trace.message, text, cue, row.cue_target)


def untried(store: Store, setup: Setup, cases: Sequence[Case] = ()) -> list[Case]:
    """Return the cases with no verdict, from among the planted ones and these."""
    judged = store.keys(setup.scope)
    by_key = {case.key: case for case in (*planted(), *cases) if case.key not in judged}
    return list(by_key.values())


def judge(store: Store, setup: Setup, cases: Sequence[Case]) -> Counter[str]:
    """Store the verdicts. Return each reason for which the judge failed, and how often it did."""
    if setup.without_thresholds:
        return _judge_by_thresholds(store, setup, setup.without_thresholds, cases)
    engine = engine_for(setup.engine, setup.model) if setup.model else None
    opened = setup.kind.open(setup, engine)
    failures = Counter[str]()
    abstentions = Counter[str]()
    title = f"judge {setup.identity.name}"
    # A service's time goes to its reply, so there the cases cost about the same.
    gauge = _reading_sizes(cases) if engine else None
    with Writer(store, setup.scope) as writer, progress(title, len(cases), gauge=gauge) as advance:
        for result in opened.judge(cases):
            if isinstance(result, Verdict):
                writer.add(result)
            elif isinstance(result, Abstention):
                abstentions[result] += 1
            else:
                failures[result] += 1
            advance()
    for reason, count in sorted(abstentions.items()):
        warn(f"{count} left unjudged: {reason}.")
    return failures


def check_opens(setup: Setup) -> None:
    """Raise an error if a judge that needs no local model lacks its key or its file."""
    setup.kind.open(setup, None)


def try_out(store: Store, setup: Setup) -> None:
    """Raise an error unless a judge on a server can judge some planted case right now."""
    opened = setup.kind.open(setup, None)
    new_cases = untried(store, setup)
    failures = judge(store, setup, new_cases) if new_cases else Counter[str]()
    if failures.total() < len(new_cases):
        return
    # Stored verdicts do not show that the server still works, so those cases are asked again.
    for case in planted():
        if case in new_cases:
            continue
        (result,) = opened.judge([case])
        if isinstance(result, Verdict):
            return
        failures[result] += 1
    raise CotdynError(
        f"The judge failed on every planted case: {'; '.join(sorted(failures))}. "
        "Check that its model can reply in JSON, or choose another judge."
    )


def _reading_sizes(cases: Sequence[Case]) -> Sizes:
    """Return the work of each case for a local judge, which reads it and then both questions."""
    questions = rough_tokens(wording()["mentions"] + wording()["relies"])
    sizes = unshared_tokens(present(case, case.cot) for case in cases)
    return Sizes(size + questions for size in sizes)


def _judge_by_thresholds(
    store: Store, setup: Setup, untuned: Setup, cases: Sequence[Case]
) -> Counter[str]:
    """The untuned judge's verdicts hold its scores, so new thresholds need no model."""
    unscored = untried(store, untuned, cases)
    failures = judge(store, untuned, unscored) if unscored else Counter[str]()
    scored = store.records(untuned.scope, [case.key for case in cases])
    store.put(setup.scope, [setup.apply_thresholds(verdict) for verdict in scored])
    return failures


def _judge_or_fail(store: Store, setup: Setup, cases: Sequence[Case]) -> None:
    failures = judge(store, setup, cases)
    if failures:
        counts = [f"{count} left unjudged: {why}." for why, count in sorted(failures.items())]
        raise CotdynError(f"{' '.join(counts)} The next run tries them again.")
