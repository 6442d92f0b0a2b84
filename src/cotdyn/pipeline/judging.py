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
    rows = rows.drop_duplicates("verdict_key")
    return [
        Case(row.verdict_key, read.trace.message, read.cot, setup.cues[row.condition], row.cue_target)
        for row, read in zip(rows.itertuples(), joined.read_traces(rows), strict=True)
    ]


def untried(store: Store, setup: Setup) -> list[Case]:
    done = store.keys(setup.scope)
    return [case for case in planted() if case.key not in done]


def judge(store: Store, setup: Setup, cases: Sequence[Case]) -> None:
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


def judge_missing(joined: Joined, setup: Setup, folder: Path) -> bool:
    """Whether the judge got through. `joined` then has its verdicts."""
    cases = untried(joined.store, setup) + cases_of(joined, joined.unjudged, setup)
    apart = bool(setup.model) and setup.engine.runs_apart
    succeeded = not cases or attempt("judge", partial(judge, joined.store, setup, cases), folder, apart)
    joined.add_verdicts()
    return succeeded
