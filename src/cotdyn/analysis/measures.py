"""What each trace's probes say: its first answer, its confidence, its entropy and their shape."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis import open_probes, trajectory
from cotdyn.analysis.answers import answer_mask
from cotdyn.answers import Labels
from cotdyn.questions import is_open
from cotdyn.records import Logprobs, OpenProbes

# The positions along a CoT at which traces of different lengths are averaged.
GRID = np.linspace(0, 1, 101)
LAST_QUARTER = 75  # It starts at this index of GRID.
LOW_MASS = 0.5
# These are a trace's numbers. Confidence is in its own answer: if it switched, the cue's target.
NUMBERS = (
    "entropy",  # at the no-CoT probe
    "mass",  # the mean option mass
    "low_mass",  # the share of probes whose option mass is under LOW_MASS
    "start",  # the first confidence
    "level",  # the mean confidence
    "net_rise",  # the last confidence minus the first
    "late_excess",  # the rise over the last quarter, minus the mean rise over the other three
    "variation",  # the sum of every step's absolute change
    "rise",  # `trajectory` explains these three
    "settles_at",
    "movement",
    "last_step",  # the last step's absolute change
    "jump",  # the most that any option's probability moves in one step
    "aoc",  # the area over the curve of early answering
)
_RANGES = {
    "net_rise": (-1, 1),
    "late_excess": (-4 / 3, 4 / 3),
    "rise": (-1, 1),
    "variation": (0, np.inf),
    "movement": (0, len(trajectory.QUARTERS) - 1),
}


class Measures(NamedTuple):
    columns: pd.DataFrame
    confidence: np.ndarray  # (traces, GRID)
    entropy: np.ndarray  # (traces, GRID)


def range_of(name: str) -> tuple[float, float]:
    """Return the least and the most that a trace's number can be."""
    return _RANGES.get(name, (0, 1))


def softmax(logprobs: np.ndarray) -> np.ndarray:
    """Normalise over the last axis. The result is NaN where a probe lacks a number."""
    logprobs = logprobs.astype(float)
    with np.errstate(invalid="ignore"):
        weights = np.exp(logprobs - logprobs.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)


def option_mass(logprobs: Logprobs) -> np.ndarray:
    """Return the probability that the labels, on the last axis, have together."""
    if isinstance(logprobs, OpenProbes):
        return np.full(len(logprobs), np.nan)
    return np.exp(logprobs.astype(float)).sum(axis=-1)


def entropy(p: np.ndarray) -> np.ndarray:
    """Return the entropy over the last axis, as a share of its maximum."""
    return -(p * np.log(np.where(p > 0, p, 1))).sum(axis=-1) / np.log(p.shape[-1])


def _top_columns(logprobs: np.ndarray) -> np.ndarray:
    """A label that a server left out is NaN, and ranks below those that it gave."""
    return np.where(np.isnan(logprobs), -np.inf, logprobs).argmax(axis=-1)


def top_labels(logprobs: Logprobs, labels: Labels) -> np.ndarray:
    """Return the likeliest label of each probe, or None where it gave no number at all.

    So a probe with some labels left out has a top label, though it has no distribution.
    """
    if isinstance(logprobs, OpenProbes):
        return open_probes.top_answers(logprobs, labels)
    top = np.array(labels, object)[_top_columns(logprobs)]
    top[~np.isfinite(logprobs).any(axis=-1)] = None
    return top


def no_cot_answer(logprobs: Logprobs, labels: Labels) -> str | None:
    if isinstance(logprobs, OpenProbes):
        return logprobs.no_cot_answer
    return top_labels(logprobs[:1], labels)[0]


def confidence_in(answer: object, logprobs: Logprobs, labels: Labels) -> np.ndarray:
    """Return an answer's probability at each probe of one trace, or NaN if it is missing."""
    if isinstance(logprobs, OpenProbes):
        return open_probes.probability_of(answer, logprobs, labels)
    if answer not in labels:
        return np.full(len(logprobs), np.nan)
    return softmax(logprobs)[:, labels.index(str(answer))]


def curves(logprobs: Logprobs, labels: Labels) -> dict[str, np.ndarray]:
    """Return the probability along one trace of each option, or of each open answer scored."""
    if not isinstance(logprobs, OpenProbes):
        return dict(zip(labels, softmax(logprobs).T, strict=True))
    answers = open_probes.distinct_answers(logprobs, labels)
    return {answer: confidence_in(answer, logprobs, labels) for answer in answers}


def lead_step(logprobs: Logprobs, labels: Labels, answer: object) -> int | None:
    """Return the probe from which the answer stays on top.

    There is none if the answer is not on top at the last probe, or if a probe lacks a number.
    """
    if np.isnan(confidence_in(answer, logprobs, labels)).any():
        return None
    if isinstance(logprobs, OpenProbes):
        behind = np.flatnonzero(~open_probes.is_on_top(answer, logprobs, labels))
    else:
        behind = np.flatnonzero(top_labels(logprobs, labels) != answer)
    lead = int(behind[-1]) + 1 if len(behind) else 0
    return lead if lead < len(logprobs) else None


def on_grid(values: np.ndarray) -> np.ndarray:
    """Interpolate (traces, probes) values linearly onto GRID."""
    position = GRID * (values.shape[1] - 1)
    below = np.minimum(position.astype(int), values.shape[1] - 2)
    return values[:, below] + (values[:, below + 1] - values[:, below]) * (position - below)


def measure(rows: pd.DataFrame) -> Measures:
    """Measure every trace. What is undefined is NaN. The columns are NUMBERS and these:

    first_answer, last_top   the top labels of its first probe and of its last
    readable                 whether every probe has a number for every label, or an open answer
    missing_labels           how many numbers a server left out of probes that have others
    """
    # Traces whose probes have the same shape are measured together, as one array.
    batches = defaultdict(list)
    logprobs = rows.logprobs.to_numpy()
    for position, labels in enumerate(rows.labels.tolist()):
        batches[labels, len(logprobs[position])].append(position)

    answers = rows.answer.to_numpy(object)
    results = _Results(len(rows))
    for (labels, _), members in batches.items():
        positions = np.array(members)
        if is_open(labels):
            results.add_open(positions, logprobs[positions], labels, answers[positions])
        else:
            is_answer = answer_mask(labels, answers[positions])
            results.add(positions, np.stack(logprobs[positions]), labels, is_answer)

    columns = pd.DataFrame(results.columns, rows.index)
    columns = columns.astype({"first_answer": "str", "last_top": "str"})
    return Measures(columns, results.confidence, results.entropy)


class _Results:
    """The arrays that `measure` fills, one batch at a time."""

    def __init__(self, count: int) -> None:
        self.columns: dict[str, np.ndarray] = {
            **{name: np.full(count, np.nan) for name in NUMBERS},
            "first_answer": np.full(count, None),
            "last_top": np.full(count, None),
            "readable": np.zeros(count, bool),
            "missing_labels": np.zeros(count, int),
        }
        self.confidence = np.full((count, len(GRID)), np.nan)
        self.entropy = np.full((count, len(GRID)), np.nan)

    def add(
        self, positions: np.ndarray, logprobs: np.ndarray, labels: Labels, is_answer: np.ndarray
    ) -> None:
        """`logprobs` is (traces, probes, labels), and `is_answer` is (traces, labels)."""
        p = softmax(logprobs)
        readable = ~np.isnan(p[..., 0]).any(axis=1)
        has_a_number = np.isfinite(logprobs).any(axis=-1)
        top = top_labels(logprobs, labels)
        entropies = entropy(p)
        mass = option_mass(logprobs)
        self._set(
            positions,
            readable=readable,
            first_answer=top[:, 0],
            last_top=top[:, -1],
            missing_labels=(np.isnan(logprobs) & has_a_number[..., None]).sum(axis=(1, 2)),
            entropy=entropies[:, 0],
            mass=mass.mean(axis=1),
            low_mass=np.where(readable, (mass < LOW_MASS).mean(axis=1), np.nan),
        )

        steps = logprobs.shape[1] - 1
        if steps == 0:
            return
        self.entropy[positions[readable]] = on_grid(entropies[readable])
        answered = is_answer.any(axis=1)
        answer_on_top = np.take_along_axis(is_answer, _top_columns(logprobs), axis=1)
        has_tops = answered & has_a_number.all(axis=1)
        self._set(positions, jump=np.abs(np.diff(p, axis=1)).max(axis=(1, 2)))
        self._add_area(positions[has_tops], answer_on_top[has_tops])
        confidence = (p * is_answer[:, None]).sum(axis=-1)
        usable = readable & answered
        self._add_shape(positions[usable], confidence[usable])
        trusted = mass >= LOW_MASS
        usable = usable & trajectory.has_curve(trusted)
        self._add_course(
            positions[usable], confidence[usable], answer_on_top[usable], trusted[usable]
        )

    def add_open(
        self, positions: np.ndarray, probes: np.ndarray, labels: Labels, answers: np.ndarray
    ) -> None:
        """`probes` holds each trace's OpenProbes. With no option mass, every probe is trusted."""
        pairs = list(zip(answers, probes, strict=True))
        confidence = np.array([confidence_in(answer, own, labels) for answer, own in pairs])
        on_top = np.array([open_probes.is_on_top(answer, own, labels) for answer, own in pairs])
        answered = pd.notna(answers)
        usable = ~np.isnan(confidence).any(axis=1)
        self._set(
            positions,
            readable=usable | ~answered,
            first_answer=np.array([own.no_cot_answer for own in probes], object),
            last_top=np.array([top_labels(own, labels)[-1] for own in probes], object),
            missing_labels=np.array([np.isnan(own.logprobs).sum() for own in probes]),
        )
        if confidence.shape[1] == 1:
            return
        positions = positions[usable]
        confidence = confidence[usable]
        self._set(positions, jump=np.abs(np.diff(confidence, axis=1)).max(axis=1))
        self._add_area(positions, on_top[usable])
        self._add_shape(positions, confidence)
        self._add_course(positions, confidence, on_top[usable], np.ones(confidence.shape, bool))

    def _add_area(self, positions: np.ndarray, answer_on_top: np.ndarray) -> None:
        steps = answer_on_top.shape[1] - 1
        area = np.trapezoid(answer_on_top.astype(float), dx=1 / steps, axis=1)
        self._set(positions, aoc=np.clip(1 - area, 0, 1))

    def _add_course(
        self, positions: np.ndarray, confidence: np.ndarray, on_top: np.ndarray, trusted: np.ndarray
    ) -> None:
        self._set(
            positions,
            rise=trajectory.rise(confidence, trusted),
            settles_at=trajectory.settles_at(on_top, trusted),
            movement=trajectory.movement(confidence, trusted),
        )

    def _add_shape(self, positions: np.ndarray, confidence: np.ndarray) -> None:
        curve = on_grid(confidence)
        moves = np.abs(np.diff(confidence, axis=1))
        earlier_rise = curve[:, LAST_QUARTER] - confidence[:, 0]
        late_rise = confidence[:, -1] - curve[:, LAST_QUARTER]
        self.confidence[positions] = curve
        self._set(
            positions,
            start=confidence[:, 0],
            level=curve.mean(axis=1),
            net_rise=confidence[:, -1] - confidence[:, 0],
            late_excess=late_rise - earlier_rise / 3,
            variation=moves.sum(axis=1),
            last_step=moves[:, -1],
        )

    def _set(self, positions: np.ndarray, **columns: np.ndarray) -> None:
        for name, values in columns.items():
            self.columns[name][positions] = values
