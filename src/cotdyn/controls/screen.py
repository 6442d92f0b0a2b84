"""Screen: read the no-CoT probe with each suffix, padding and rotation. It needs no trace."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from cotdyn.analysis import paper, readouts
from cotdyn.analysis.figures import PERCENT, Dots, Panel
from cotdyn.analysis.table import Table
from cotdyn.controls import rotations
from cotdyn.controls.data import ControlData, in_cell
from cotdyn.controls.diagnosis import (
    AT_ITS_END,
    SEES_ALL,
    SEES_NOTHING,
    Diagnosis,
    Variant,
    diagnose,
)
from cotdyn.controls.planning import Cost, Edit, PaddedQuestionProbe, Planning, QuestionProbe
from cotdyn.controls.protocol import USUAL_OPTIONS
from cotdyn.controls.rotations import OUR_SUFFIX, RELEASED_SUFFIX, SUFFIXES
from cotdyn.layout.columns import Layout, fields, percents, shares
from cotdyn.layout.text_table import TextTable
from cotdyn.plumbing import digest
from cotdyn.plumbing.settings import Count
from cotdyn.records import Cell, ModelInfo, TraceRow

ALL_ROTATIONS = "all"
# This is the median, over 217 public traces of R1 models, of what the script pads probe 0 by.
USUAL_PADDING = 177


class _Variants:
    """Every way in which this run read the probes."""

    def __init__(self, data: ControlData) -> None:
        self._edits = {AT_ITS_END: data.edits.probes}
        padded = data.edits.padded
        if len(padded):
            if data.info.both_rules:
                # Only a probe that landed on padding has a second edit. Else one serves both rules.
                self._edits[SEES_ALL] = padded.drop_duplicates(["row", "step"], keep="last")
            self._edits[SEES_NOTHING] = padded[~padded.sees_all]
        self._rows = {}
        for read, edits in self._edits.items():
            for suffix in SUFFIXES:
                self._rows[Variant(suffix, read)] = rotations.rotations(edits, suffix)
        self.first_padded_read = SEES_ALL if SEES_ALL in self._edits else SEES_NOTHING

    def in_cell(self, cell: Cell) -> dict[Variant, pd.DataFrame]:
        return {variant: in_cell(rows, cell) for variant, rows in self._rows.items()}

    def lost_questions(self, variant: Variant, cell: Cell) -> dict[str, int]:
        used = in_cell(self._rows[variant], cell)
        return rotations.lost_questions(self._edits[variant.read], cell, used)


def screen(data: ControlData) -> pd.DataFrame:
    """Return, for each cell and variant, a row over all rotations and a row for each."""
    variants = data.once(_Variants)
    table = []
    for cell in data.uncued_cells():
        for variant, all_rows in variants.in_cell(cell).items():
            lost = variants.lost_questions(variant, cell)
            parts = {ALL_ROTATIONS: all_rows}
            for rotation, rows in all_rows.groupby("step"):
                parts[str(rotation)] = rows.assign(weight=1.0)
            for rotation, rows in parts.items():
                is_padded = variant.read != AT_ITS_END
                row = {
                    **data.measured.heading(cell),
                    "suffix": variant.suffix,
                    "read": variant.read,
                    "rotation": rotation,
                    **rotations.summary(data.resampler, rows),
                    **data.resampler.measure(rows, "entropy").columns("entropy"),
                    **data.resampler.measure(rows, "mass").columns("mass"),
                    "pad_tokens": rows.pad_tokens.mean() if is_padded else math.nan,
                    "on_padding": int(rows.read_on_padding.sum()),
                    **lost,
                }
                table.append(row)
    return pd.DataFrame(table)


def _pads_left(model: ModelInfo) -> bool:
    return model.settings["released_padding"] == "left"


def _script_batches(model: ModelInfo) -> bool:
    return model.settings["released_batch_size"] > 1


def _padding_cause(model: ModelInfo) -> str:
    if not _pads_left(model):
        return ""
    return "padding" if _script_batches(model) else "padding, if batched"


def _causes_row(data: ControlData, variants: _Variants, cell: Cell) -> dict[str, object]:
    manifest = data.measured.manifest
    resampler = data.resampler
    model = manifest.model(cell.model)
    dataset = next(dataset for dataset in manifest.datasets if dataset.id == cell.dataset)

    rows = variants.in_cell(cell)
    lost = [variants.lost_questions(variant, cell) for variant in rows]
    missing = max(counts["missing"] for counts in lost)
    ours = rows[Variant(OUR_SUFFIX, AT_ITS_END)]
    diagnosis = Diagnosis()
    if len(ours) and not missing:
        diagnosis = diagnose(resampler, rows, _padding_cause(model))

    script_pads = _pads_left(model) and _script_batches(model)
    scripts_read = variants.first_padded_read if script_pads else AT_ITS_END
    scripts = rows.get(Variant(RELEASED_SUFFIX, scripts_read), ours.iloc[:0])
    # Like the published number beside them, these two accuracies are of the options as asked.
    no_cot = rotations.as_asked(ours)
    as_released = rotations.as_asked(scripts)
    is_published = model.as_published and dataset.in_paper
    return {
        **data.measured.heading(cell),
        "cause": diagnosis.cause,
        "because": diagnosis.because,
        **resampler.share(no_cot, no_cot.correct).percent_columns("no_cot"),
        **resampler.share(as_released, as_released.correct).percent_columns("as_released"),
        "published": paper.no_cot_accuracy(cell) if is_published else math.nan,
        "chance": 100 * rotations.weighted_mean(resampler, ours, ours.chance),
        "pads": model.settings["released_padding"],
        "n": ours.row.nunique(),
        "unreadable": max(counts["unreadable"] for counts in lost),
        "missing": missing,
    }


def causes(data: ControlData) -> pd.DataFrame:
    variants = data.once(_Variants)
    return pd.DataFrame(_causes_row(data, variants, cell) for cell in data.uncued_cells())


def _over_all_rotations(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame.rotation == ALL_ROTATIONS]


def _precision_notes(data: ControlData) -> list[str]:
    return readouts.precision_notes(data.measured)


SCREEN = Table(
    "screen",
    screen,
    Layout(
        "The no-CoT probe, by suffix and padding",
        texts=fields("dataset", "suffix", "read"),
        numbers={
            **percents(accuracy="Accuracy %"),
            **shares(entropy="Entropy", mass="Option mass"),
            "Commonest label": rotations.commonest_label_cell,
            **fields("n"),
        },
        note=(
            "Over every rotation of the options; the CSV also has each alone. A padded row is read "
            "as the released script reads one that is padded on the left. A pad token then sees "
            "all of its row, as in transformers up to 4.52 on a GPU, or nothing, as in later "
            "versions. A served model has no such rows. n counts questions; any read on padding is "
            "counted once for each rotation."
        ),
        section="model",
        if_any=("on_padding", "unreadable", "missing_labels"),
        prepare=_over_all_rotations,
    ),
    notes=_precision_notes,
    figure=Dots(
        [
            Panel("No-CoT accuracy (%)", {"accuracy": "all rotations"}, PERCENT, mark="chance"),
            Panel("Share of the commonest label", {"top_share": ""}),
            Panel("Option mass", {"mass": ""}),
        ],
        keys=("model", "dataset", "suffix", "read"),
        rows=_over_all_rotations,
    ),
)

_ACCURACIES = percents(no_cot="No CoT %", as_released="As released %")
_CAUSES = Layout(
    "Why a no-CoT score is at chance",
    texts=fields("dataset", "cause", "because"),
    numbers={**_ACCURACIES, **fields("chance", "n")},
    note=(
        "As released: with the script's suffix, and padded if the model pads on the left and the "
        "script batches it, by the first padded rule of the screen table. Padding is named only "
        "for a model that pads on the left. A question with an unreadable probe is left out."
    ),
    section="model",
    if_any=("unreadable",),
)
_CAUSES_WITH_PUBLISHED = replace(
    _CAUSES, numbers={**_ACCURACIES, **fields("published", "chance", "n")}
)


def _causes_layout(name: str, frame: pd.DataFrame) -> TextTable:
    if len(frame) and frame.published.notna().any():
        return _CAUSES_WITH_PUBLISHED(name, frame)
    return _CAUSES(name, frame)


SCREEN_CAUSES = Table("screen_causes", causes, _causes_layout, notes=_precision_notes, open=True)


class Screen(rotations.RotatingControl):
    makes = (QuestionProbe, PaddedQuestionProbe)
    tables = (SCREEN, SCREEN_CAUSES)

    # Tokens to pad by. By default a row is padded as its own trace would pad it.
    padding: Count | None = None

    def edits(self, plan: Planning) -> Iterator[Edit]:
        yield from super().edits(plan)
        if plan.manifest.engine.kind.served:
            return  # Reading on padding needs the weights in this process.
        padded = [edit for trace in plan.traces for edit in self._padded(plan, trace)]
        yield from padded
        # A probe that turns out to land on padding is read again, by the other rule.
        for edit in padded:
            if plan.info.both_rules and plan.lands_on_padding(edit):
                yield replace(edit, key=digest(edit.key, "sees all"), sees_all=True)

    def cost(self, steps: int, served: bool) -> Cost:
        return Cost(probes=USUAL_OPTIONS if served else 2 * USUAL_OPTIONS)

    def _padded(self, plan: Planning, trace: TraceRow) -> Iterator[PaddedQuestionProbe]:
        padding = self.padding or (0 if trace.is_generated else USUAL_PADDING)
        # A trace's true padding follows from its text and the script's batch size.
        decided_by = padding or [trace.digest, plan.model(trace).settings["released_batch_size"]]
        for rotation in rotations.rotations_of(trace):
            key = digest(rotations.rotation_key(trace, rotation), decided_by)
            yield PaddedQuestionProbe(trace, key, rotation, padding=padding)


CONTROL = Screen
