"""Have each control's rewriter do the steps that are not rewritten yet."""

from collections.abc import Sequence
from functools import partial

from cotdyn.controls.planning import StepRewrite
from cotdyn.errors import CotdynError
from cotdyn.pipeline.edit_rows import EditRow, of_kind
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import engine_for
from cotdyn.pipeline.run import Rewriter, Run
from cotdyn.plumbing.progress import progress
from cotdyn.stages.rewrite import Step, rewrite
from cotdyn.store import Store, Writer


def lacking(run: Run, joined: Joined) -> list[tuple[Rewriter, list[EditRow]]]:
    """Return each rewriter that has work to do, with a row for each step."""
    work = []
    for rewriter in run.rewriters.values():
        by_key: dict[str, EditRow] = {}
        for row in of_kind(joined.edits, StepRewrite):
            if row.control.id == rewriter.control and not row.done:
                by_key.setdefault(row.edit.key, row)
        if by_key:
            work.append((rewriter, list(by_key.values())))
    return work


def rewrite_all(run: Run, joined: Joined, rewriter: Rewriter, todo: Sequence[EditRow]) -> bool:
    """Store the rewrites, and return whether the model got through them all."""
    traces = joined.read_by_index(row.edit.trace for row in todo)
    steps = [Step(row.edit.key, traces[row.index].steps[row.edit.step - 1]) for row in todo]
    work = partial(_rewrite, run.store, rewriter, steps)
    return attempt(rewriter.control, work, run.folder, rewriter.engine.runs_apart)


def _rewrite(store: Store, rewriter: Rewriter, steps: Sequence[Step]) -> None:
    engine = engine_for(rewriter.engine, rewriter.model)
    title = f"rewrite for {rewriter.control} with {rewriter.model.id}"
    not_made = len(steps)
    records, gauge = rewrite(engine, rewriter.model, rewriter.control, steps)
    with (
        Writer(store, rewriter.scope) as writer,
        progress(title, len(steps), gauge=gauge) as advance,
    ):
        for record in records:
            writer.add(record)
            not_made -= 1
            advance()
    if not_made:
        raise CotdynError(
            f"{not_made:,} steps could not be rewritten. The next run tries them again."
        )
