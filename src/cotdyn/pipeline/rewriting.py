"""Have the models that `mistake` and `paraphrase` name rewrite the steps that they lack."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.pipeline.controls import sources
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.loading import engine_for
from cotdyn.pipeline.run import Rewriter, Run
from cotdyn.plumbing.progress import progress
from cotdyn.stages.rewrite import Step, rewrite
from cotdyn.store import Store, Writer
from cotdyn.store.join import Joined


def lacking(run: Run, joined: Joined) -> Iterator[tuple[Rewriter, pd.DataFrame]]:
    for rewriter in run.rewriters.values():
        rows = joined.controlled.rewrites
        if len(
            todo := rows[(rows.control == rewriter.control) & ~rows.done].drop_duplicates("key")
        ):
            yield rewriter, todo


def rewrite_all(run: Run, joined: Joined, rewriter: Rewriter, todo: pd.DataFrame) -> bool:
    """Whether the model got through."""
    traces = {row: trace.steps for row, trace in sources(joined, todo.row).items()}
    steps = [Step(edit.key, traces[edit.row][edit.step - 1]) for edit in todo.itertuples()]
    return attempt(
        rewriter.control,
        partial(_rewrite, run.store, rewriter, steps),
        run.folder,
        rewriter.engine.runs_apart,
    )


def _rewrite(store: Store, rewriter: Rewriter, steps: Sequence[Step]) -> None:
    engine, short = engine_for(rewriter.engine, rewriter.model), len(steps)
    title = f"rewrite for {rewriter.control} with {rewriter.model.id}"
    with Writer(store, rewriter.scope) as writer, progress(title, len(steps)) as advance:
        for record in rewrite(engine, rewriter.model, rewriter.control, steps):
            writer.add(record)
            short -= 1
            advance()
    if short:
        raise CotdynError(f"{short:,} steps could not be rewritten. The next run tries them again.")
