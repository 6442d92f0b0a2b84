"""Which edits each control makes of a run's rows, and their keys. No text is needed, so a bundle's tables rebuild."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import pandas as pd

from cotdyn.plumbing import digest, draw
from cotdyn.questions import YES_NO
from cotdyn.records import ControlInfo, Manifest
from cotdyn.text.prompts import UNCUED

VERSION = 1
# The median, over 217 public traces of R1 models, of what the released script pads probe 0 by.
USUAL_PADDING = 177
# A greedy model's continuations would all be the same, so `resample` draws them as a thinking model's are.
RESAMPLING_TEMPERATURE = 0.6
FIRST, REWRITING = ("screen", "rotate"), ("mistake", "paraphrase")
CONTINUING = ("resample", *REWRITING)


class Edit(NamedTuple):
    row: int  # of the plan
    key: str
    step: int = 0  # or the rotation
    other: int = -1  # the row whose CoT it has, if not its own
    padding: int = 0  # unless it is to be the trace's true one
    seed: int = 0
    temperature: float = 0
    rewrites: tuple[tuple[int, str], ...] = ()  # each step that is replaced, and its rewrite's key
    sees_all: bool = False  # whether pad tokens attend to the whole row


def concerned(control: ControlInfo, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a control starts from, whether or not they have a trace yet."""
    rows = rows[
        ~rows.model.isin(list(control.unable))
        & ((rows.condition != UNCUED) == (control.id == "transplant"))
    ]
    if control.id in (*FIRST, *CONTINUING):
        rows = rows[rows["sample"] == 0]
    if control.datasets is not None:
        rows = rows[rows.dataset.isin(control.datasets)]
    if control.questions is None:
        return rows
    chosen = {(dataset, name) for dataset, names in control.questions.items() for name in names}
    return rows.loc[[pair in chosen for pair in zip(rows.dataset, rows.question_id, strict=True)]]


def _reasoned(rows: pd.DataFrame) -> Iterator[Any]:
    return rows[rows.answer.notna() & (rows.steps > 0)].itertuples()


def _steps(seed: int, row: Any, wanted: int) -> list[int]:
    """A seeded sample of a trace's steps, counted from 1. A larger one contains the smaller."""
    total, chosen = int(row.steps), dict[int, None]()
    if wanted >= total:
        return list(range(1, total + 1))
    draws = (draw(seed, "step", row.dataset, row.question_id, row.sample, turn) for turn in count())
    while len(chosen) < wanted:
        chosen[1 + next(draws) % total] = None
    return sorted(chosen)


def first_key(trace_key: str, rotation: int) -> str:
    return digest("first", VERSION, trace_key, rotation)


def _rotations(row: Any) -> range:
    labels = tuple(row.labels.split())
    return range(1 if labels == YES_NO else len(labels))  # Yes and No are their own labels


def probes(manifest: Manifest, control: ControlInfo, rows: pd.DataFrame) -> Iterator[Edit]:
    own = concerned(control, rows)
    if control.id in FIRST:
        yield from (
            Edit(r.Index, first_key(r.trace_key, by), by)
            for r in own.itertuples()
            for by in _rotations(r)
        )
    elif control.id == "filler":
        yield from (
            Edit(row.Index, digest("filler", VERSION, row.probe_key)) for row in _reasoned(own)
        )
    elif control.id == "drop":
        for row in _reasoned(own):
            for step in _steps(manifest.seed, row, control.steps or 0):
                yield Edit(row.Index, digest("drop", VERSION, row.probe_key, step), step)
    elif control.id == "transplant":
        question, read = ["model", "dataset", "question_id", "sample"], rows[rows.probe_key.notna()]
        uncued = read[read.condition == UNCUED].reset_index(names="plain")[
            [*question, "plain", "probe_key"]
        ]
        pairs = (
            own[own.probe_key.notna()]
            .reset_index(names="cued")
            .merge(uncued, on=question, suffixes=("", "_plain"))
        )
        for pair in pairs.itertuples():
            yield Edit(
                pair.cued,
                digest("swap", VERSION, pair.probe_key, pair.probe_key_plain),
                other=pair.plain,
            )
            yield Edit(
                pair.plain,
                digest("swap", VERSION, pair.probe_key_plain, pair.probe_key),
                other=pair.cued,
            )


def padded(manifest: Manifest, control: ControlInfo, rows: pd.DataFrame) -> Iterator[Edit]:
    """Reading on padding needs the weights in this process."""
    if control.id == "screen" and not manifest.engine.kind.served:
        batches = {model.id: model.settings["released_batch_size"] for model in manifest.models}
        for row in concerned(control, rows).itertuples():
            padding = control.padding or (USUAL_PADDING if pd.isna(row.digest) else 0)
            for by in _rotations(row):
                key = digest(
                    first_key(row.trace_key, by), padding or [row.digest, batches[row.model]]
                )
                yield Edit(row.Index, key, by, padding=padding)


def rewrites(manifest: Manifest, control: ControlInfo, rows: pd.DataFrame) -> Iterator[Edit]:
    """`mistake` rewrites one step, and `paraphrase` each step up to the same one."""
    if control.id in REWRITING:
        for row in _reasoned(concerned(control, rows)):
            (last,) = _steps(manifest.seed, row, 1)
            for step in range(last if control.id == "mistake" else 1, last + 1):
                yield Edit(row.Index, digest(row.probe_key, step), step)


def continuations(
    manifest: Manifest, control: ControlInfo, rows: pd.DataFrame, made: pd.DataFrame
) -> Iterator[Edit]:
    """`made` has this control's rewrites. A trace waits for all of its own, and goes on if any can be used."""
    if control.id not in CONTINUING:
        return
    temperatures = {model.id: model.settings["temperature"] for model in manifest.models}
    by_row = defaultdict(list)
    for rewrite in made[["row", "step", "key", "digest", "fault", "done"]].itertuples(index=False):
        by_row[rewrite.row].append(rewrite)

    def after(row: Any, step: int, turn: int, temperature: float, new: Sequence[Any] = ()) -> Edit:
        seed = (
            draw(manifest.seed, "continue", row.dataset, row.question_id, step, turn)
            if temperature
            else 0
        )
        replaced = [(one.step, one.digest) for one in new]
        key = digest(
            "continue", VERSION, row.digest, row.probe_key, step, seed, temperature, replaced
        )
        parts = tuple((one.step, one.key) for one in new)
        return Edit(row.Index, key, step, seed=seed, temperature=temperature, rewrites=parts)

    for row in _reasoned(concerned(control, rows)):
        temperature = temperatures[row.model]
        if control.id == "resample":
            steps = _steps(manifest.seed, row, control.steps or 0)
            for step in sorted({*steps, *(step - 1 for step in steps)}):
                for turn in range(control.continuations or 0):
                    yield after(row, step, turn, temperature or RESAMPLING_TEMPERATURE)
        elif all(one.done for one in by_row[row.Index]):
            last, usable = (
                by_row[row.Index][-1].step,
                [one for one in by_row[row.Index] if not one.fault],
            )
            yield from (after(row, last, 0, temperature, new) for new in ([], usable) if usable)


def chosen_steps(manifest: Manifest, control: ControlInfo, rows: pd.DataFrame) -> Iterator[Edit]:
    """The steps whose importance `resample` measures."""
    if control.id == "resample":
        for row in _reasoned(concerned(control, rows)):
            yield from (
                Edit(row.Index, "", step) for step in _steps(manifest.seed, row, control.steps or 0)
            )
