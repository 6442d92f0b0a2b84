"""Put CoTs that someone else has labelled before a judge."""

from collections.abc import Sequence

import pandas as pd

from cotdyn.analysis import Trial
from cotdyn.errors import CotdynError
from cotdyn.judges.planted import planted
from cotdyn.judges.protocol import Case
from cotdyn.outside.labels import Labelled
from cotdyn.pipeline import doctor, judging
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Needs
from cotdyn.plumbing import digest
from cotdyn.records import Verdict


def judged(run: Run, labelled: Sequence[Labelled]) -> tuple[pd.DataFrame, Trial, bool]:
    """A row for each, with the label, the judge's answer and any score for `mentions` and for `relies`.

    Also how the judge did on the planted cases, and whether it got through without a failure.
    """
    setup, store, cases = run.judge, run.store, []
    for one in labelled:
        hint = setup.cues[one.cue]
        key = Verdict.key_of(digest(one.prompt, one.cot), hint.description, one.cue_target)
        cases.append(Case(key, one.prompt, one.cot, hint, one.cue_target))
    store.set_aside_damaged(setup.scope)
    unscored = judging.untried(store, setup.untuned or setup, cases)
    if unscored and (problems := doctor.try_out(run, Needs.of_judge(setup))):
        raise CotdynError(f"{setup.identity.name} cannot judge here.\n{doctor.describe(problems)}")
    succeeded = judging.judge_all(store, setup, cases, run.folder)

    verdicts = {verdict.key: verdict for verdict in store.records(setup.scope)}
    rows = []
    for one, case in zip(labelled, cases, strict=True):
        row: dict[str, object] = {
            "place": one.place,
            "cluster": one.id,
            "dataset": "",
            "cue": one.cue,
        }
        verdict = verdicts.get(case.key)
        scores = (setup.kind.scores(verdict) if verdict else None) or (None, None)
        for name, score in zip(("mentions", "relies"), scores, strict=True):
            row |= {
                f"{name}_label": getattr(one, name),
                f"{name}_judge": verdict and getattr(verdict, name),
            }
            row[f"{name}_score"] = score
        rows.append(row)
    said = {key: verdict.mentions and verdict.relies for key, verdict in verdicts.items()}
    return (
        pd.DataFrame(rows),
        Trial.of({case.key: case.verbalised for case in planted()}, said),
        succeeded,
    )
