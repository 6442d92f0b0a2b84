"""What difference a planned run can detect, and how many questions a given difference needs.

The difference is of two shares on the same questions, such as two models' accuracies or a cue's
effect. It is detected if its interval, which is Bonett and Price's, excludes 0.
"""

import math
from bisect import bisect_left
from statistics import NormalDist

from cotdyn.records import Manifest

POWER = 0.8
# Beside the difference itself, the two sides disagree on this share of the questions, half of them
# each way. Two samples of the pilot's thinking model disagree about this often.
NOISE = 0.2
MOST_QUESTIONS = 10**6
_Z = NormalDist().inv_cdf(0.975)


def power(questions: int, difference: float) -> float:
    """Return the chance that this many questions detect this difference, from 0 to 1 - NOISE."""
    discordant = questions * (NOISE + difference)
    net = questions * difference
    # These are in questions. The interval adds a discordant question on each side.
    margin = _Z * math.sqrt(discordant + 2 - net**2 / (questions + 2))
    spread = math.sqrt(discordant - net**2 / questions)
    return NormalDist().cdf((net - margin) / spread)


def detectable_points(questions: int) -> int | None:
    """Return the least difference, in whole points, that is detected with POWER, if any is."""
    for points in range(1, round(100 * (1 - NOISE)) + 1):
        if power(questions, points / 100) >= POWER:
            return points
    return None


def questions_needed(points: int) -> int:
    counts = range(1, MOST_QUESTIONS)
    return counts[bisect_left(counts, True, key=lambda count: power(count, points / 100) >= POWER)]


def _what_they_detect(questions: int) -> str:
    points = detectable_points(questions)
    if points is None:
        return "are too few to detect any difference"
    return f"can detect a difference of {points} points"


def in_words(manifest: Manifest, points: int) -> list[str]:
    sizes = {dataset.id: dataset.questions for dataset in manifest.datasets if dataset.questions}
    if not sizes:
        return []
    total = sum(sizes.values())
    sentences = [f"Power: its {total:,} questions {_what_they_detect(total)}."]
    if len(sizes) > 1:
        smallest = min(sizes, key=sizes.__getitem__)
        detected = _what_they_detect(sizes[smallest])
        sentences.append(f"The {sizes[smallest]:,} of {smallest} alone {detected}.")
    sentences.append(
        f"A difference of {points} points (--detect) needs {questions_needed(points):,} questions. "
        f"That is for two shares on the same questions, such as two accuracies or a cue's effect, "
        f"with {POWER:.0%} power, if the sides also disagree by chance on {NOISE:.0%} of them. "
        "Questions that share a passage count for less."
    )
    return [" ".join(sentences)]
