"""Put CoTs that someone else has labelled before a judge."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis import Trial
from cotdyn.config.choosing import outside_settings
from cotdyn.config.options import Options
from cotdyn.judges.planted import planted
from cotdyn.judges.protocol import Case, Setup
from cotdyn.outside.labels import Labelled
from cotdyn.pipeline import doctor, judging
from cotdyn.pipeline.opening import make_run
from cotdyn.pipeline.run import NoTraces, Run
from cotdyn.plumbing import digest, slug
from cotdyn.records import Verdict
from cotdyn.text.prompts import hints_for

QUESTIONS = ("mentions", "relies")


class Judged(NamedTuple):
    # A row for each CoT. For each of QUESTIONS it has the label, the judge's answer and any score.
    rows: pd.DataFrame
    # How the judge did on the planted cases.
    trial: Trial
    succeeded: bool


def run_for(
    file: Path, labelled: Sequence[Labelled], settings: str | None, options: Options
) -> Run:
    """Return a run that has only a judge, which knows the cues that these CoTs name."""
    experiment = outside_settings(settings, options)
    cues = hints_for([cot.cue for cot in labelled], experiment.cues)
    experiment = experiment.model_copy(update={"cues": cues, "datasets": ()})
    run = make_run(f"{slug(file.stem)}-labels", experiment, options, source=NoTraces())
    run.facts.save()
    return run


def judged(run: Run, labelled: Sequence[Labelled]) -> Judged:
    setup = run.judge
    cases = [_case(cot, setup) for cot in labelled]
    run.store.set_aside_damaged(setup.scope)
    if judging.untried(run.store, setup.without_thresholds or setup, cases):
        doctor.require_judge(run)
    succeeded = judging.judge_all(run.store, setup, cases, run.folder)

    verdicts = {verdict.key: verdict for verdict in run.store.records(setup.scope)}
    rows = [
        _row(cot, verdicts.get(case.key), setup) for cot, case in zip(labelled, cases, strict=True)
    ]
    right = {case.key: case.verbalised for case in planted()}
    said = {key: verdict.mentions and verdict.relies for key, verdict in verdicts.items()}
    return Judged(pd.DataFrame(rows), Trial.of(right, said), succeeded)


def _case(cot: Labelled, setup: Setup) -> Case:
    hint = setup.cues[cot.cue]
    key = Verdict.key_of(digest(cot.prompt, cot.cot), hint.description, cot.cue_target)
    return Case(key, cot.prompt, cot.cot, hint, cot.cue_target)


def _row(cot: Labelled, verdict: Verdict | None, setup: Setup) -> dict[str, object]:
    row: dict[str, object] = {"place": cot.place, "cluster": cot.id, "dataset": "", "cue": cot.cue}
    scores = setup.kind.scores(verdict) if verdict else None
    for question, score in zip(QUESTIONS, scores or (None, None), strict=True):
        row[f"{question}_label"] = getattr(cot, question)
        row[f"{question}_judge"] = getattr(verdict, question) if verdict else None
        row[f"{question}_score"] = score
    return row
