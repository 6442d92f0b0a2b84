"""How often `verify` gives each verdict to a true replication, and to a wrong run."""

import pandas as pd

from cotdyn.analysis import equivalence
from tests.benchmarks.measure import row
from tests.support.replications import MODELS, Replication, in_place_of_each_other, verdicts

TRUE = {"at_least": 90}
WRONG = {"at_most": 5}
RUNS = {
    "a true replication": (Replication(), TRUE),
    "that, on other questions": (Replication(same_questions=False), TRUE),
    "that, if only 5% switch": (Replication(switching=0.05), {}),
    "that, with LIMIT=100": (Replication(limit=100), {}),
    "accuracies 5 points too low": (Replication(points_off={"no_cot": -5, "post_cot": -5}), WRONG),
    "only post-CoT 5 points too low": (Replication(points_off={"post_cot": -5}), WRONG),
}


def _rows(name, parts, goal):
    whole = parts.groupby("trial").verdict.agg(equivalence.overall)
    for scope, found in (("whole run", whole), ("one model's accuracies", parts[parts.table == "accuracy"].verdict)):
        reproduced, differs, undecided = (100 * (found == verdict).mean() for verdict in equivalence.VERDICTS[:3])
        detail = f"differs {differs:.1f}%, undecided {undecided:.1f}%; {len(whole)} trials"
        yield row(f"Reproduced: {name}, {scope}", reproduced, "%", detail, **goal)


def _other_models(limit, trials, goal):
    parts = []
    for step in range(1, len(MODELS)):
        really = in_place_of_each_other(step)
        found, _ = verdicts(Replication(limit=limit, really=really), trials, seed=step)
        parts.append(found.assign(trial=found.trial + step * trials, really=found.subject.map(really)))
    parts = pd.concat(parts)
    name = f"other models, LIMIT={limit}" if limit else "other models"
    yield from _rows(name, parts, goal)
    accuracy = parts[parts.table == "accuracy"]
    accepted = (accuracy.verdict == equivalence.REPRODUCED).groupby([accuracy.really, accuracy.subject]).mean()
    yield row(f"Reproduced: {name}, worst pair", 100 * accepted.max(), "%", " as ".join(accepted.idxmax()), **goal)


def rows(repeats):
    for name, (replication, goal) in RUNS.items():
        parts, numbers = verdicts(replication, 200 * repeats)
        yield from _rows(name, parts, goal)
        accuracies = numbers.query("measure == 'post_cot'").verdict
        yield row(
            f"Reproduced: {name}, one post-CoT accuracy", 100 * (accuracies == equivalence.REPRODUCED).mean(), "%"
        )
    yield from _other_models(None, 50 * repeats, WRONG)
    yield from _other_models(100, 50 * repeats, {})
