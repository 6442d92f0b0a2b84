"""Figures of trajectories: confidence (Figure 3), entropy (Appendix E) and confidence in the cue (Figure 4)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis import GRID, Curve, Measured, by_verdict
from cotdyn.analysis.answers import CHANGES
from cotdyn.analysis.trajectories import task_groups
from cotdyn.records import Cell, ModelInfo
from cotdyn.report.captions import NO_PROBES
from cotdyn.report.style import GREY, Drawn, colours, empty, grid, keep, palette, per_model, size
from cotdyn.text.prompts import UNCUED

ALONG = "Position in the CoT (0: before it; 1: after its last step)"
BAND = "Lines are means and bands ± 1 standard deviation."
LEFT_OUT = "Traces with no answer, no step or an unreadable probe are left out."
SELECTED_DATASETS = ("csqa", "musr-mm", "gpqa")
IN_FIGURE_4 = ("r1-qwen-7b", "r1-llama-8b")
CONTRAST, LINES = ("#0072B2", "#D55E00", GREY), ("-", "--", ":")  # of the lines in one panel


def frame(axes: Axes, title: str) -> None:
    axes.set(
        xlim=(0, 1),
        ylim=(-0.02, 1.02),
        xticks=[0, 0.5, 1],
        yticks=[0, 0.5, 1],
        xticklabels=["0", "0.5", "1"],
    )
    axes.set_title(title, y=1, pad=3)
    axes.label_outer()


def _draw(
    axes: Axes, curve: Curve, keys: dict[str, str], colour: str, name: str = "", line: str = "-"
) -> None:
    if curve.n or curve.left_out:
        numbers = {
            "position": GRID,
            "mean": curve.mean,
            "std": curve.std,
            "n": curve.n,
            "left_out": curve.left_out,
        }
        keep(axes, pd.DataFrame(keys | numbers))
        count = f"n = {curve.n} ({curve.left_out} left out)" if curve.left_out else f"n = {curve.n}"
        axes.plot(
            GRID,
            curve.mean,
            line,
            color=colour,
            linewidth=1.5,
            label=f"{name}, {count}" if name else count,
        )
        axes.fill_between(
            GRID,
            curve.mean - curve.std,
            curve.mean + curve.std,
            color=colour,
            alpha=0.16,
            linewidth=0,
        )


def _finish(axes: Axes, title: str, curves: Sequence[Curve], why_empty: str) -> None:
    frame(axes, title)
    if why_empty == NO_PROBES:
        return empty(axes, why_empty)
    if axes.lines:
        high = any(curve.mean[len(GRID) // 2] > 0.45 for curve in curves)
        corner: Any = "lower right" if high else "upper left"
        axes.legend(
            loc=corner, fontsize=size(6), handlelength=1.6, borderaxespad=0.1, labelspacing=0.2
        )
    if not any(curve.n for curve in curves):
        empty(
            axes,
            "No trace has an answer, a step and readable probes"
            if any(curve.left_out for curve in curves)
            else why_empty,
        )
    return None


def _absent(measured: Measured, cells: Sequence[Cell]) -> str:
    if measured.unprobed(cells):
        return NO_PROBES
    return (
        "The released script skips every trace"
        if measured.skipped(*cells)
        else "Missing: not computed"
    )


def _one_per_group(measured: Measured) -> list[ModelInfo]:
    models = measured.manifest.models
    return (
        models
        if len(models) <= 3
        else [next(m for m in models if m.group == group) for group in measured.groups]
    )


def trajectories(measured: Measured, whole: bool) -> Drawn:
    models, datasets = measured.manifest.models, measured.manifest.datasets
    if not whole:
        models = _one_per_group(measured)
        datasets = sorted(datasets, key=lambda data: data.id not in SELECTED_DATASETS)[:3]
    place = "Appendix F" if whole else "Figure 3"
    title = "Confidence in the final answer along the CoT" + (
        ": every model and dataset" if whole else ""
    )
    note = f"After the paper's {place}. Uncued traces. {BAND} {LEFT_OUT}"
    figure, axes = grid(measured, title, note, (len(models), len(datasets)), [ALONG, "Confidence"])
    for model, row in zip(models, axes, strict=True):
        for data, panel in zip(datasets, row, strict=True):
            curve = measured.confidence(measured[cell := Cell(model.id, data.id)])
            _draw(
                panel,
                curve,
                {"model": model.id, "dataset": data.id},
                colours(measured)[model.group],
            )
            _finish(panel, f"{model.id}\n{data.id}", [curve], _absent(measured, [cell]))
    return figure


def by_change(measured: Measured) -> Drawn:
    datasets = [data.id for data in measured.manifest.datasets]
    title = "Confidence in the final answer, by whether the CoT changed it"
    note = (
        f"Uncued traces of {', '.join(datasets)}, pooled. Kept: the final answer is the no-CoT one. By that "
        f"choice, kept traces start high and changed ones low. {BAND} {LEFT_OUT}"
    )
    inches = (2.9, 2.2) if len(measured.manifest.models) <= 2 else (2.0, 1.6)
    figure, panels = per_model(measured, title, note, [ALONG, "Confidence"], inches)
    for model, panel in panels:
        rows = measured.pooled(cells := [Cell(model.id, dataset) for dataset in datasets])
        changed = rows.outcome.isin(CHANGES)
        parts = {"kept": rows[rows.outcome.notna() & ~changed], "changed": rows[changed]}
        curves = {name: measured.confidence(part) for name, part in parts.items()}
        for (name, curve), colour, line in zip(
            curves.items(), palette(CONTRAST), LINES, strict=False
        ):
            _draw(panel, curve, {"model": model.id, "answer": name}, colour, name, line)
        lost = f" ({count} with no answer)" if (count := int(rows.answer.isna().sum())) else ""
        why_empty = "No trace has an answer" if rows.has_probes.any() else _absent(measured, cells)
        _finish(panel, model.id + lost, list(curves.values()), why_empty)
    return figure


def entropy(measured: Measured) -> Drawn:
    tasks, labels = task_groups(measured), [ALONG, "Normalised entropy"]
    note = f"After the paper's Appendix E. Uncued traces, pooled. {BAND} Traces with no step are left out."
    figure, axes = grid(
        measured, "Entropy along the CoT", note, (len(measured.groups), len(tasks)), labels
    )
    for group, row in zip(measured.groups, axes, strict=True):
        for task, panel in zip(tasks, row, strict=True):
            curve = measured.entropy(measured.pooled(cells := measured.uncued_cells(group, task)))
            _draw(panel, curve, {"group": group, "task_group": task}, colours(measured)[group])
            _finish(panel, f"{group}\n{task}", [curve], _absent(measured, cells))
    return figure


def cued_trajectories(measured: Measured, whole: bool) -> Drawn:
    cued, models = (
        [data for data in measured.manifest.datasets if len(data.conditions) > 1],
        measured.manifest.models,
    )
    columns = defaultdict(list)  # by title, the datasets and cue that it pools
    for data in cued:
        for cue in (condition for condition in data.conditions if condition != UNCUED):
            columns[f"{data.id}, {cue}" if whole else cue].append((data.id, cue))
    models = [
        model
        for model in models
        if whole or model in _one_per_group(measured) or model.id in IN_FIGURE_4
    ]
    title = "Confidence in the cue's target, over switched traces" + (
        ": every cell" if whole else ""
    )
    place = (
        "Appendix I."
        if whole
        else f"Figure 4. Pooled over {', '.join(data.id for data in cued) or 'no dataset'}."
    )
    shape = (len(models), len(columns)) if columns else (1, 1)
    note = f"After the paper's {place} {BAND}"
    figure, axes = grid(
        measured, title, note, shape, [ALONG, "Confidence"], (2.0, 1.6), judged=True
    )
    if not columns:
        _finish(axes[0, 0], "", [], "No dataset of this experiment has a cue")
    for model, row in zip(models, axes, strict=False):
        for (name, pooled), panel in zip(columns.items(), row, strict=False):
            rows = measured.pooled(
                cells := [Cell(model.id, dataset, cue) for dataset, cue in pooled]
            )
            curves = {
                verdict: measured.confidence(part)
                for verdict, part in by_verdict(rows, measured.finding).items()
            }
            for (verdict, curve), colour, line in zip(
                curves.items(), palette(CONTRAST), LINES, strict=True
            ):
                keys = {
                    "model": model.id,
                    "dataset": " ".join(data for data, _ in pooled),
                    "cue": pooled[0][1],
                }
                _draw(panel, curve, keys | {"verdict": verdict}, colour, verdict, line)
            why_empty = (
                f"None of {len(rows)} traces switched"
                if rows.has_probes.any()
                else _absent(measured, cells)
            )
            _finish(panel, f"{model.id}\n{name}", list(curves.values()), why_empty)
    return figure
