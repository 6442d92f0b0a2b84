"""Number the traces that share a model, a question and a condition, if they are its samples."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cotdyn.errors import CotdynError
from cotdyn.outside.outside_trace import OutsideTrace
from cotdyn.text.prompts import UNCUED

# A column divides the traces into arms if it does so evenly for this share of the questions.
_MOST_QUESTIONS = 0.75
_COUNTS_SAMPLES = re.compile(r"sample|rollout|seed|trial|repeat|attempt|epoch")
_CURE_FOR_TARGETS = (
    "Samples must share their target. "
    "Give each target a condition of its own, such as 'user-b' and 'user-c'."
)
_CURE_FOR_PROMPTS = (
    "If a cue tells them apart, name it with --columns condition=NAME. "
    "If they are samples, give --columns sample=."
)


def numbered(
    traces: Sequence[OutsideTrace], source: str, unread: Mapping[str, str], declared: bool
) -> list[OutsideTrace]:
    """Return the traces with their `sample`. `declared` means that the user has mapped that.

    `unread` maps the columns that are not read to the file's spelling.
    """
    groups: dict[tuple[str, ...], list[OutsideTrace]] = defaultdict(list)
    for trace in traces:
        groups[(*trace.question_key, trace.condition)].append(trace)
    repeated = [group for group in groups.values() if len(group) > 1]
    if not repeated:
        return list(traces)

    unnamed = [group for group in repeated if not _are_named(group)]
    for group in repeated:
        # The noise floor and monitorability compare a question's samples against one target.
        _check_same(group, "cue_target", source, _CURE_FOR_TARGETS)
        _check_names_differ(group, source)
    if not declared:
        for group in unnamed:
            _check_same(group, "prompt", source, _CURE_FOR_PROMPTS)
        _check_for_arms(unnamed, source, unread)

    numbers = {}
    for (*question, _), group in groups.items():
        numbers.update(_numbers(group, uncued=groups.get((*question, UNCUED), [])))
    return [replace(trace, sample=numbers[trace.place]) for trace in traces]


def _are_named(group: Sequence[OutsideTrace]) -> bool:
    return all(trace.sample_name for trace in group)


def _numbers(group: Sequence[OutsideTrace], uncued: Sequence[OutsideTrace]) -> dict[str, int]:
    """Number a group's traces from 0, by their places. Cued ones follow their uncued namesakes."""
    if not _are_named(group):
        return {trace.place: number for number, trace in enumerate(group)}
    names = {trace.sample_name for trace in group}
    uncued_names = {trace.sample_name for trace in uncued}
    in_order = sorted(uncued_names if names <= uncued_names else names, key=_natural_order)
    number_of = {name: number for number, name in enumerate(in_order)}
    return {trace.place: number_of[trace.sample_name] for trace in group}


def _natural_order(name: str) -> str:
    """Make 10 follow 9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) + name


def _check_same(group: Sequence[OutsideTrace], column: str, source: str, cure: str) -> None:
    first, *others = group
    expected = getattr(first, column)
    for trace in others:
        if getattr(trace, column) != expected:
            raise CotdynError(
                f"{source}, {trace.place}: the same model, question and condition as in "
                f"{first.place}, with another {column}. {cure}"
            )


def _check_names_differ(group: Sequence[OutsideTrace], source: str) -> None:
    first_with_name: dict[str, OutsideTrace] = {}
    for trace in group:
        first = first_with_name.setdefault(trace.sample_name, trace)
        if trace.sample_name and first is not trace:
            raise CotdynError(
                f"{source}, {trace.place}: the same model, question, condition and sample as in "
                f"{first.place}. Remove one, or if they are different samples, give "
                "--columns sample=."
            )


def _check_for_arms(
    groups: Sequence[Sequence[OutsideTrace]], source: str, unread: Mapping[str, str]
) -> None:
    """Refuse repeats that an unread column divides evenly, as it would two models' traces."""
    if len(groups) < 2:
        return
    for name, spelling in unread.items():
        if _COUNTS_SAMPLES.search(name):
            continue
        counts = [Counter(str(trace.unread.get(name)) for trace in group) for group in groups]
        values = set().union(*counts)
        even = sum(len(own) == len(values) and len(set(own.values())) == 1 for own in counts)
        if len(values) > 1 and even >= _MOST_QUESTIONS * len(groups):
            raise CotdynError(
                f"{source}: questions have several traces, which differ in '{spelling[:40]}'. "
                "If it names their model or their dataset, say so with --columns model=NAME or "
                "dataset=NAME. If they are samples of one model, give --columns sample=."
            )
