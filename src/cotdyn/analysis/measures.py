"""What each trace's log-probabilities say: its first answer, its confidence, its entropy and their shape."""

from collections import defaultdict

import numpy as np
import pandas as pd

GRID = np.linspace(0, 1, 101)
LAST_QUARTER = 75
LOW_MASS = 0.5
NUMBERS = (
    "entropy",
    "mass",
    "low_mass",
    "start",
    "level",
    "net_rise",
    "late_rise",
    "variation",
    "last_step",
    "jump",
    "aoc",
)
RANGES = {
    "net_rise": (-1, 1),
    "late_rise": (-1, 1),
    "variation": (0, np.inf),
}  # the others lie from 0 to 1


def softmax(logprobs: np.ndarray) -> np.ndarray:
    """Over the last axis; NaN where a probe gave no number."""
    logprobs = logprobs.astype(float)
    with np.errstate(invalid="ignore"):
        weights = np.exp(logprobs - logprobs.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)


def option_mass(logprobs: np.ndarray) -> np.ndarray:
    """Over the last axis: the probability that the labels have together."""
    return np.exp(logprobs.astype(float)).sum(axis=-1)


def top_labels(logprobs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Over the last axis; None where a probe gave no number.

    A label that a server left out ranks below those that it gave. So the top one is known, but no distribution.
    """
    top = labels[np.where(np.isnan(logprobs), -np.inf, logprobs).argmax(axis=-1)]
    top[~np.isfinite(logprobs).any(axis=-1)] = None
    return top


def lead_step(p: np.ndarray, labels: list[str], answer: object) -> int | None:
    """The probe from which the answer stays on top. None if it is not on top at the last, or a probe lacks a number."""
    if not isinstance(answer, str) or np.isnan(p).any():
        return None
    behind = np.flatnonzero(p.argmax(axis=1) != labels.index(answer))
    lead = int(behind[-1]) + 1 if len(behind) else 0
    return lead if lead < len(p) else None


def entropy(p: np.ndarray) -> np.ndarray:
    """Over the last axis, as a share of its maximum."""
    return -(p * np.log(np.where(p > 0, p, 1))).sum(axis=-1) / np.log(p.shape[-1])


def on_grid(values: np.ndarray) -> np.ndarray:
    """(traces, N + 1) values, linearly interpolated onto GRID."""
    position = GRID * (values.shape[1] - 1)
    below = np.minimum(position.astype(int), values.shape[1] - 2)
    return values[:, below] + (values[:, below + 1] - values[:, below]) * (position - below)


def measure(frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Per trace: its measures, and its confidence and entropy on GRID. NaN where undefined.

    Confidence is in the trace's own answer. For a switched trace, that is the cue's target.
    """
    count = len(frame)
    numbers = {name: np.full(count, np.nan) for name in NUMBERS}
    first, last, readable = np.full(count, None), np.full(count, None), np.zeros(count, bool)
    left_out = np.zeros(count, int)
    confidence, uncertainty = np.full((2, count, len(GRID)), np.nan)
    logprobs, answers = frame.logprobs.to_numpy(), frame.answer.to_numpy(object, na_value="")

    alike = defaultdict(list)
    for position, (labels, matrix) in enumerate(zip(frame.labels.tolist(), logprobs, strict=True)):
        alike[labels, len(matrix)].append(position)
    for (text, probes), members in alike.items():
        at, labels = np.array(members), np.array(text.split(), object)
        stack = np.stack(logprobs[at])
        p = softmax(stack)
        valid = ~np.isnan(p[..., 0])
        whole = readable[at] = valid.all(axis=1)
        absent, any_given = np.isnan(stack), np.isfinite(stack).any(axis=-1)
        top = top_labels(stack, labels)
        first[at], last[at] = top[:, 0], top[:, -1]
        left_out[at] = (absent & any_given[..., None]).sum(axis=(1, 2))
        entropies, mass = entropy(p), option_mass(stack)
        numbers["entropy"][at], numbers["mass"][at] = entropies[:, 0], mass.mean(axis=1)
        numbers["low_mass"][at] = np.where(whole, (mass < LOW_MASS).mean(axis=1), np.nan)
        if probes == 1:
            continue
        uncertainty[at[whole]] = on_grid(entropies[whole])
        numbers["jump"][at] = np.abs(np.diff(p, axis=1)).max(axis=(1, 2))
        chosen = answers[at, None] == labels
        area = np.trapezoid((top == answers[at, None]).astype(float), dx=1 / (probes - 1), axis=1)
        numbers["aoc"][at] = np.where(
            chosen.any(axis=1) & any_given.all(axis=1), np.clip(1 - area, 0, 1), np.nan
        )
        keep = whole & chosen.any(axis=1)
        at, c = at[keep], (p * chosen[:, None]).sum(axis=-1)[keep]
        curve = confidence[at] = on_grid(c)
        moves = np.abs(np.diff(c, axis=1))
        numbers["start"][at], numbers["level"][at] = c[:, 0], curve.mean(axis=1)
        numbers["net_rise"][at], numbers["late_rise"][at] = (
            c[:, -1] - c[:, 0],
            c[:, -1] - curve[:, LAST_QUARTER],
        )
        numbers["variation"][at], numbers["last_step"][at] = moves.sum(axis=1), moves[:, -1]

    others = {
        "first_answer": first,
        "last_top": last,
        "readable": readable,
        "missing_labels": left_out,
    }
    measures = pd.DataFrame(numbers | others, frame.index)
    return measures.astype({"first_answer": "str", "last_top": "str"}), confidence, uncertainty
