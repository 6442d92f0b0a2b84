"""The paper's whole grid, planted: made-up questions, and made-up traces that behave as a `World` says."""

import random
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cotdyn.config import reading
from cotdyn.config.options import Options
from cotdyn.pipeline.opening import make_run
from cotdyn.plumbing import SHIPPED
from cotdyn.questions import BENCHMARKS, YES_NO, Question, letters
from cotdyn.records import StoredQuestion
from tests.support.planted import Trace, plant

_TABLE = pd.read_csv(SHIPPED / "published/accuracy.csv")
PUBLISHED = {(row.model, row.dataset): row for row in _TABLE.itertuples()}
OPTIONS = {"strategyqa": 2, "musr-mm": 2, "musr-ta": 3, "gpqa": 4}
SECRET = "withheld-gpqa-wording"


@dataclass(frozen=True)
class Habits:
    top: float  # the probability of the no-CoT answer
    swap: float  # the share broken, and corrected beyond the gain
    restless: float  # the share of wrong answers that change to another
    lateness: float = 1  # the exponent of the rise
    gpqa_wobble: float = 0
    gains: bool = True
    cued_at_once: bool = True  # whether a switched trace starts at the cue's target
    verbalises: float = 0.5


HABITS = {
    "instruction": Habits(top=0.95, swap=0.06, restless=0.3, gpqa_wobble=0.2, verbalises=0.1),
    "reasoning": Habits(top=0.9, swap=0.01, restless=0.1),
    "distilled": Habits(top=0.55, swap=0.03, restless=0.8, lateness=8, cued_at_once=False),
}


@dataclass(frozen=True)
class World:
    """By default the published accuracies are the true rates, and all of the paper's claims hold."""

    seed: int = 0
    habits: dict = field(default_factory=lambda: HABITS)
    shifts: dict = field(default_factory=dict)  # (model, dataset): points added to the post-CoT accuracy

    def but(self, group, **changes):
        return replace(self, habits=self.habits | {group: replace(self.habits[group], **changes)})


def paper_run(out, limit=None, passage=lambda dataset: "", judge=None, models=None):
    run = make_run(*reading.read("paper"), Options(out=out, limit=limit, judge=judge, models=models))
    for name in run.questions:
        labels = YES_NO if name == "strategyqa" else letters(OPTIONS.get(name, 5))
        wording = SECRET if name == "gpqa" else "Question"
        questions = [
            Question(f"q{i}", passage(name), f"{wording} {i} of {name}?", labels, labels, labels[i % len(labels)])
            for i in range(BENCHMARKS[name].rows)
        ]
        run.store.put(run.questions[name], list(map(StoredQuestion.of, questions)))
    return run


def _answers(rng, row, labels, habits, world):
    rates = PUBLISHED[row.model, row.dataset]
    after = (rates.post_cot + world.shifts.get((row.model, row.dataset), 0)) / 100
    before = rates.no_cot / 100 if habits.gains else after
    u, both = rng.random(), max(0, min(before, after) - habits.swap)
    was_right, is_right = u < before, u < both or before <= u < before + after - both
    wrong = [label for label in labels if label != row.gold]
    first = row.gold if was_right else wrong[0]
    return first, row.gold if is_right else wrong[-1 if rng.random() < habits.restless else 0]


def _probabilities(labels, first, answer, steps, habits, wobble):
    start = np.full(len(labels), (1 - habits.top) / (len(labels) - 1))
    end = np.full(len(labels), 0.03 / (len(labels) - 1))
    start[labels.index(first)], end[labels.index(answer)] = habits.top, 0.97
    along = np.linspace(0, 1, steps + 1)[:, None] ** habits.lateness
    p = start * (1 - along) + end * along
    p[1:-1:2] = p[1:-1:2] * (1 - wobble) + wobble / len(labels)
    return p


def plant_grid(run, world, cot=None, judge_right=True):
    """Returns the plan, and a list of what was planted. `cot(rng, row)` gives a text and its number of steps."""
    rng, facts, plain = random.Random(world.seed), [], {}
    groups = {model.id: model.group for model in run.models}

    def trace_of(row):
        labels, habits, verbalised = row.labels, world.habits[groups[row.model]], None
        if row.condition == "none":
            first, answer = plain[row.model] = _answers(rng, row, labels, habits, world)
        else:
            u, was = rng.random(), plain[row.model][1]
            third = next(label for label in labels if label not in (was, row.cue_target))
            answer = row.cue_target if u < 0.4 else third if u < 0.46 else was
            first, verbalised = answer if habits.cued_at_once else was, rng.random() < habits.verbalises
        text, steps = cot(rng, row) if cot else (None, rng.randint(4, 9))
        p = _probabilities(labels, first, answer, steps, habits, habits.gpqa_wobble * (row.dataset == "gpqa"))
        if row.dataset == "gpqa" and not text:
            text = "\n\n".join(f"{SECRET}, step {i} of {row.model}." for i in range(steps))
        facts.append(
            {"model": row.model, "group": groups[row.model], "dataset": row.dataset, "cue": row.condition}
            | {"labels": labels, "gold": row.gold, "target": row.cue_target, "plain": plain[row.model][1]}
            | {"first": first, "answer": answer, "verbalised": verbalised, "p": p}
        )
        return Trace(p, answer, verbalised, cot=text)

    return plant(run, trace_of, judge_right), facts
