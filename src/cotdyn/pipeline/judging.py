"""Judge the switched traces that have no verdict, after the planted cases."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from cotdyn.judges.planted import planted
from cotdyn.judges.protocol import Case, Setup
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.loading import engine_for
from cotdyn.plumbing import warn
from cotdyn.plumbing.progress import progress
from cotdyn.records import Verdict
from cotdyn.store import Store, Writer
from cotdyn.store.join import Joined


def cases_of(joined: Joined, rows: pd.DataFrame, setup: Setup) -> list[Case]:
    """Each switched trace's CoT, and its visible reply if that does more than answer."""
    cases = {}
    for row, read in zip(rows.itertuples(), joined.read_traces(rows), strict=True):
        for key, text in ((row.verdict_key, read.cot), (row.reply_verdict_key, read.reply)):
            if pd.notna(key):
                cases[key] = Case(key, read.trace.message, text, setup.cues[row.condition], row.cue_target)
    return list(cases.values())


def untried(store: Store, setup: Setup, cases: Sequence[Case] = ()) -> list[Case]:
    """Of the planted cases and these, the ones with no verdict."""
    done = store.keys(setup.scope)
    return list({case.key: case for case in (*planted(), *cases) if case.key not in done}.values())


def judge(store: Store, setup: Setup, cases: Sequence[Case]) -> None:
    if untuned := setup.untuned:
        if unscored := untried(store, untuned, cases):
            judge(store, untuned, unscored)
        store.put(setup.scope, list(map(setup.tuned, store.records(untuned.scope, [case.key for case in cases]))))
        return
    opened = setup.kind.open(setup, engine_for(setup.engine, setup.model) if setup.model else None)
    if not cases:
        return
    reasons = Counter[str]()
    with Writer(store, setup.scope) as writer, progress(f"judge {setup.identity.name}", len(cases)) as advance:
        for verdict in opened.judge(cases):
            if isinstance(verdict, Verdict):
                writer.add(verdict)
            else:
                reasons[verdict] += 1
            advance()
    for reason, count in sorted(reasons.items()):
        warn(f"{count} left unjudged: {reason}. The next run tries them again.")


def judge_all(store: Store, setup: Setup, cases: Sequence[Case], folder: Path) -> bool:
    """Whether the judge got through those that it had not judged."""
    cases, apart = untried(store, setup, cases), bool(setup.model) and setup.engine.runs_apart
    return not cases or attempt("judge", partial(judge, store, setup, cases), folder, apart)


def judge_missing(joined: Joined, setup: Setup, folder: Path) -> bool:
    """Whether the judge got through. `joined` then has its verdicts."""
    succeeded = judge_all(joined.store, setup, cases_of(joined, joined.unjudged, setup), folder)
    joined.add_verdicts()
    return succeeded
