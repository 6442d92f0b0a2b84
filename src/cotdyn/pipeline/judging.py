"""Judge the switched traces that have no verdict, after the planted cases."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.judges.planted import planted
from cotdyn.judges.protocol import Abstention, Case, Setup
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
                cases[key] = Case(
                    key, read.trace.message, text, setup.cues[row.condition], row.cue_target
                )
    return list(cases.values())


def untried(store: Store, setup: Setup, cases: Sequence[Case] = ()) -> list[Case]:
    """Of the planted cases and these, the ones with no verdict."""
    done = store.keys(setup.scope)
    return list({case.key: case for case in (*planted(), *cases) if case.key not in done}.values())


def judge(store: Store, setup: Setup, cases: Sequence[Case]) -> Counter[str]:
    """Stores the verdicts. Returns why the judge failed on other cases, and how often."""
    if untuned := setup.untuned:
        unscored = untried(store, untuned, cases)
        failures = judge(store, untuned, unscored) if unscored else Counter[str]()
        store.put(
            setup.scope,
            list(map(setup.tuned, store.records(untuned.scope, [case.key for case in cases]))),
        )
        return failures
    opened = setup.kind.open(setup, engine_for(setup.engine, setup.model) if setup.model else None)
    failures = Counter[str]()
    abstentions = Counter[str]()
    with (
        Writer(store, setup.scope) as writer,
        progress(f"judge {setup.identity.name}", len(cases)) as advance,
    ):
        for verdict in opened.judge(cases):
            if isinstance(verdict, Verdict):
                writer.add(verdict)
            else:
                (abstentions if isinstance(verdict, Abstention) else failures)[verdict] += 1
            advance()
    for reason, count in sorted(abstentions.items()):
        warn(f"{count} left unjudged: {reason}.")
    return failures


def check_opens(setup: Setup) -> None:
    """For a judge that needs no model here. One that lacks its key or its file raises."""
    setup.kind.open(setup, None)


def try_out(store: Store, setup: Setup) -> None:
    """A judge on a server must now judge some planted case."""
    opened = setup.kind.open(setup, None)
    cases = untried(store, setup)
    failures = judge(store, setup, cases) if cases else Counter[str]()
    if failures.total() < len(cases):
        return
    for case in (case for case in planted() if case not in cases):
        (verdict,) = opened.judge([case])
        if isinstance(verdict, Verdict):
            return
        failures[verdict] += 1
    cure = "Check that its server takes a JSON schema for the reply, or choose another judge."
    raise CotdynError(
        f"The judge failed on every planted case: {'; '.join(sorted(failures))}. {cure}"
    )


def _judge_or_fail(store: Store, setup: Setup, cases: Sequence[Case]) -> None:
    if failures := judge(store, setup, cases):
        counts = " ".join(
            f"{count} left unjudged: {reason}." for reason, count in sorted(failures.items())
        )
        raise CotdynError(f"{counts} The next run tries them again.")


def judge_all(store: Store, setup: Setup, cases: Sequence[Case], folder: Path) -> bool:
    """Whether the judge got through those that it had not judged, and failed on none."""
    cases = untried(store, setup, cases)
    apart = bool(setup.model) and setup.engine.runs_apart
    return not cases or attempt(
        "judge", partial(_judge_or_fail, store, setup, cases), folder, apart
    )


def judge_missing(joined: Joined, setup: Setup, folder: Path) -> bool:
    """Whether the judge got through. `joined` then has its verdicts."""
    succeeded = judge_all(joined.store, setup, cases_of(joined, joined.unjudged, setup), folder)
    joined.add_verdicts()
    return succeeded
