"""Pairs of simulated runs at the paper's size: one stands for the paper's, and the other for ours.

The published numbers are the true rates. Questions differ in difficulty, alike for all models. The estimates are given
their intervals here, and everything from there to the verdicts is cotdyn's own code.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from cotdyn.analysis import equivalence, paper
from cotdyn.analysis.intervals import Estimate, Z, wilson
from cotdyn.analysis.published import Ours, Published, comparison
from cotdyn.questions import BENCHMARKS

# A trace's latent score has unit variance. A question's difficulty has the first share of it, and what one model makes
# of that question has the second. The rest is sampling and wording. So on the same questions, two runs have about half
# the variance of their difference on separate ones, as two samples of the pilot's thinking model have.
DIFFICULTY, MODEL_AND_QUESTION = 0.4, 0.3
MODELS = list(paper.read("accuracy").model.unique())


@dataclass(frozen=True)
class Replication:
    same_questions: bool = True
    limit: int | None = None
    switching: float = 0.25  # the share of cued questions that switch
    points_off: dict = field(default_factory=dict)  # by the measure of accuracy
    really: dict = field(default_factory=dict)  # for a model, the one that ran in its place


def _scores(rng, replication, dataset):
    """Return both runs' latent scores, as (run, model, measure, question)."""
    shape = (2, len(MODELS), 2, BENCHMARKS[dataset].rows)
    runs = 1 if replication.same_questions else 2
    difficulty = rng.normal(size=(runs, 1, 1, shape[-1]))
    own = rng.normal(size=(runs, len(MODELS), 1, shape[-1]))
    rest = 1 - DIFFICULTY - MODEL_AND_QUESTION
    return DIFFICULTY**0.5 * difficulty + MODEL_AND_QUESTION**0.5 * own + rest**0.5 * rng.normal(size=shape)


def _share(hits, full, scale=1):
    low, high = wilson(hits.mean(), len(hits), scale)
    return Ours(Estimate(scale * hits.mean(), low, high), len(hits), len(hits) / full)


def _normal(value, error, n, full):
    return Ours(Estimate(value, value - Z * error, value + Z * error), n, n / full)


def _accuracies(rng, replication):
    table = paper.read("accuracy").set_index(["model", "dataset"])
    for dataset in table.index.unique("dataset"):
        scores = _scores(rng, replication, dataset)
        for model in MODELS:
            ran = replication.really.get(model, model)
            hits = {}
            for index, name in enumerate(("no_cot", "post_cot")):
                rate = table[name][ran, dataset] + replication.points_off.get(name, 0)
                theirs = scores[0, MODELS.index(model), index] < special.ndtri(table[name][model, dataset] / 100)
                ours = scores[1, MODELS.index(ran), index, : replication.limit] < special.ndtri(rate / 100)
                published = Published("accuracy", model, [model, dataset], name, round(100 * theirs.mean()))
                yield comparison(published, _share(ours, len(theirs), 100))
                hits[name] = 100.0 * theirs, 100.0 * ours
            theirs, ours = (after - before for after, before in zip(hits["post_cot"], hits["no_cot"], strict=True))
            published = Published("accuracy", model, [model, dataset], "cot_gain", round(theirs.mean()))
            yield comparison(published, _normal(ours.mean(), ours.std() / len(ours) ** 0.5, len(ours), len(theirs)))


def _two_draws(rng, replication, full, limit):
    """Return both runs' uniform draws. On the same questions, half of them are the same."""
    theirs, fresh, kept = rng.random((3, full))
    return theirs, np.where((kept < 0.5) & replication.same_questions, theirs, fresh)[:limit]


def _change_rates(rng, replication):
    table = paper.read("accuracy")
    scores = [_scores(rng, replication, dataset)[:, :, 0] for dataset in table.dataset.unique()]
    for row in paper.read("answer_change").itertuples():
        members = [MODELS.index(model) for model in table.model[table.group == row.group].unique()]
        threshold = special.ndtri(row.changed_percent / 100)
        by_question = [100 * (dataset[:, members] < threshold).mean(axis=1) for dataset in scores]
        theirs = [dataset[0] for dataset in by_question]
        ours = [dataset[1, : replication.limit] for dataset in by_question]
        error = sum(dataset.var() / len(dataset) for dataset in ours) ** 0.5 / len(ours)
        sizes = [1 / sum(1 / len(dataset) for dataset in run) for run in (ours, theirs)]
        ours, theirs = (np.mean([dataset.mean() for dataset in run]) for run in (ours, theirs))
        published = Published("answer_change", row.group, [row.group], "changed_percent", round(theirs))
        yield comparison(published, _normal(ours, error, *sizes))


def _entropies(rng, replication):
    for row in paper.read("entropy").itertuples():
        datasets = {cell.dataset for cell in paper.paper_cells(row.group, row.task_group)}
        full = sum(BENCHMARKS[dataset].rows for dataset in datasets)
        draws = _two_draws(rng, replication, full, replication.limit and replication.limit * len(datasets))
        size = row.mean * (1 - row.mean) / row.std**2 - 1
        grid = np.linspace(0, 1, 201)
        quantiles = special.betaincinv(size * row.mean, size * (1 - row.mean), grid)
        theirs, ours = (np.interp(run, grid, quantiles) for run in draws)
        errors = {"mean": ours.std(), "std": ((ours - ours.mean()) ** 2).std() / (2 * ours.std())}
        for name, error in errors.items():
            keys = [row.task_group, row.group]
            published = Published("entropy", row.group, keys, name, round(getattr(theirs, name)(), 2))
            yield comparison(published, _normal(getattr(ours, name)(), error / len(ours) ** 0.5, len(ours), full))


def _faithfulness(rng, replication):
    table = paper.read("faithfulness").set_index(["model", "dataset", "cue"]).score
    for (model, dataset, cue), score in table.items():
        full = round(replication.switching * BENCHMARKS[dataset].rows)
        theirs, ours = _two_draws(
            rng, replication, full, replication.limit and round(replication.switching * replication.limit)
        )
        ran = replication.really.get(model, model)
        published = Published("faithfulness", model, [model, dataset, cue], "score", round((theirs < score).mean(), 2))
        yield comparison(published, _share(ours < table[ran, dataset, cue], full))


def verdicts(replication, trials, seed=0):
    """Return the verdicts of all trials: on the parts, and on the numbers. Both frames have a column `trial`."""
    rng = np.random.default_rng(seed)
    parts, numbers = [], []
    for trial in range(trials):
        tables = (_accuracies, _change_rates, _entropies, _faithfulness)
        found = equivalence.with_verdicts(pd.DataFrame(row for table in tables for row in table(rng, replication)))
        numbers.append(found.assign(trial=trial))
        parts.append(equivalence.parts(found).assign(trial=trial))
    return pd.concat(parts), pd.concat(numbers)


def in_place_of_each_other(step):
    """Each model runs in place of the one this many places before it. Steps 1 to 7 give every pair."""
    return {model: MODELS[(index + step) % len(MODELS)] for index, model in enumerate(MODELS)}
