"""Put a run's switched traces before another judge, or on a sheet."""

from functools import partial
from pathlib import Path

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.judges.planted import Host, disguised, planted
from cotdyn.judges.protocol import Case, Setup
from cotdyn.pipeline import doctor, from_shipped, judging
from cotdyn.pipeline.loading import unload
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Needs, prepare
from cotdyn.pipeline.update import Outcome
from cotdyn.plumbing import draw, warn
from cotdyn.store.join import Joined
from cotdyn.text.prompts import UNCUED, Cue

HOSTS_PER_CUE = 30


def stored(run: Run, records: Path | None) -> Joined:
    """The run's own traces, or those of the shipped `records`."""
    return from_shipped.opened(records, run) if records else prepare(run).joined


def require_switched(joined: Joined) -> None:
    if not joined.rows.switched.any():
        raise CotdynError(
            f"No stored trace of {joined.manifest.name} switched to a cue. Run it first, or on more questions."
        )


def judged(run: Run, joined: Joined) -> Outcome:
    """Judges what this run's judge has not judged yet, and leaves the manifest alone."""
    setup = run.judge
    name = setup.identity.name
    if len(joined.unjudged) or judging.untried(run.store, setup):
        if (setup.model or setup.kind.served) and (
            absent := from_shipped.absent_questions(joined, run)
        ):
            cause = f"{name} needs the questions of {', '.join(absent)}, which the shipped records only name"
            raise CotdynError(
                f"{cause}. Give --data FOLDER, or first run `cotdyn fetch {run.name}`."
            )
        unload()  # or the first judge's weights would count against the second's memory
        if problems := doctor.try_out(run, Needs.of_judge(setup)):
            raise CotdynError(f"{name} cannot judge here.\n{doctor.describe(problems)}")
    return Outcome(joined, [] if judging.judge_missing(joined, setup, run.folder) else [name])


def sheet_cases(joined: Joined, setup: Setup, sample: int | None) -> tuple[list[Case], list[Case]]:
    """A seeded sample of the run's own cases, and the planted ones in disguise."""
    keys = sorted(
        joined.rows.verdict_key.dropna().unique(), key=partial(draw, joined.manifest.seed, "sheet")
    )[:sample]
    on_sheet = joined.rows[joined.rows.verdict_key.isin(keys)]
    cases, cues = judging.cases_of(joined, on_sheet, setup), setup.cues.items()
    if not (known := {name: cue for name, cue in cues if isinstance(cue, Cue)}):
        warn(
            "The cues' wording is not known, so the planted rows keep a question of their own, which stands out."
        )
        return cases, list(planted())
    hosts = _hosts(joined, known, on_sheet)
    if len({host.cot for host in hosts}) < len(planted()):
        warn(
            "The run has so few questions that planted rows repeat a CoT, which a labeller may notice."
        )
    return cases, disguised(hosts)


def _hosts(joined: Joined, cues: dict[str, Cue], on_sheet: pd.DataFrame) -> list[Host]:
    """Cued prompts, each with its uncued CoT: of the sheet's own cells, and questions that it does not show first."""
    rows, cell, question = (
        joined.rows,
        ["model", "dataset", "condition"],
        ["model", "dataset", "question_id", "sample"],
    )
    cued = rows[rows.uncued_answer.notna() & rows.digest.notna()].merge(
        on_sheet[cell].drop_duplicates()
    )
    seen = set(zip(on_sheet.dataset, on_sheet.question_id, strict=True))
    cued["seen"] = [pair in seen for pair in zip(cued.dataset, cued.question_id, strict=True)]
    cued["rank"] = [draw(joined.manifest.seed, "host", key) for key in cued.trace_key]
    cued = cued.sort_values(["seen", "rank"]).groupby("condition").head(HOSTS_PER_CUE)
    uncued = rows[rows.condition == UNCUED].merge(cued[question].drop_duplicates())
    cots = joined.with_texts(uncued).set_index(question).cot
    return [
        Host(row.message, cues[row.condition], row.cue_target, row.uncued_cot, row.uncued_answer)
        for row in joined.with_texts(cued).join(cots.rename("uncued_cot"), question).itertuples()
    ]
