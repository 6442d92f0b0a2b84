"""Figures of trajectories: confidence (Figure 3), entropy, and confidence in a cue (Figure 4)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.entropy import task_groups
from cotdyn.analysis.judged import by_verdict
from cotdyn.analysis.measured import Curve, Measured
from cotdyn.analysis.measures import GRID
from cotdyn.analysis.paper import counterpart
from cotdyn.analysis.readouts import SKIPS_EVERY_TRACE
from cotdyn.records import Cell, DatasetInfo, ModelInfo
from cotdyn.report.canvas import Drawn, grid, keep, per_model, say_why_empty
from cotdyn.report.results import Results
from cotdyn.report.style import GREY, group_colours, palette, size

POSITION = "Position in the CoT (0: before it; 1: after its last step)"
BANDS = "Lines are means and bands ± 1 standard deviation."
NO_PROBES = "No probes: see below"
NOT_COMPUTED = "Missing: not computed"

# The paper's main figures show these, and a row or a column for at most FEW others.
FIGURE_3_DATASETS = ("csqa", "musr-mm", "gpqa")
FIGURE_4_MODELS = ("r1-qwen-7b", "r1-llama-8b")
FEW = 3
# These tell the lines of one panel apart.
COLOURS = ("#0072B2", "#D55E00", GREY)
LINE_STYLES = ("-", "--", ":")


class _Line(NamedTuple):
    curve: Curve
    keys: dict[str, str]  # These name its rows in the figure's CSV file.
    colour: str
    name: str = ""
    style: str = "-"


class _CuedColumn(NamedTuple):
    title: str
    cue: str
    datasets: list[str]


def frame_curves(axes: Axes, title: str) -> None:
    axes.set(
        xlim=(0, 1),
        ylim=(-0.02, 1.02),
        xticks=[0, 0.5, 1],
        yticks=[0, 0.5, 1],
        xticklabels=["0", "0.5", "1"],
    )
    axes.set_title(title, y=1, pad=3)
    axes.label_outer()


def _draw_line(axes: Axes, line: _Line) -> None:
    mean, std, n, left_out = line.curve
    numbers = {"position": GRID, "mean": mean, "std": std, "n": n, "left_out": left_out}
    keep(axes, pd.DataFrame({**line.keys, **numbers}))
    label = f"n = {n} ({left_out} left out)" if left_out else f"n = {n}"
    if line.name:
        label = f"{line.name}, {label}"
    axes.plot(GRID, mean, line.style, color=line.colour, linewidth=1.5, label=label)
    axes.fill_between(GRID, mean - std, mean + std, color=line.colour, alpha=0.16, linewidth=0)


def _draw_panel(
    axes: Axes,
    title: str,
    lines: Sequence[_Line],
    measured: Measured,
    cells: Sequence[Cell],
    why_empty: str = "",
) -> None:
    """Draw the curves of some cells. `why_empty` explains a panel with probes and no line."""
    lines = [line for line in lines if line.curve.n or line.curve.left_out]
    for line in lines:
        _draw_line(axes, line)
    frame_curves(axes, title)
    if measured.unprobed(cells):
        say_why_empty(axes, NO_PROBES)
        return
    if not lines:
        say_why_empty(axes, why_empty or _why_absent(measured, cells))
        return

    runs_high = any(line.curve.mean[len(GRID) // 2] > 0.45 for line in lines)
    corner: Any = "lower right" if runs_high else "upper left"
    axes.legend(loc=corner, fontsize=size(6), handlelength=1.6, borderaxespad=0.1, labelspacing=0.2)
    if not any(line.curve.n for line in lines):
        say_why_empty(axes, "No trace has an answer, a step and readable probes")


def _why_absent(measured: Measured, cells: Sequence[Cell]) -> str:
    return SKIPS_EVERY_TRACE if measured.skipped(*cells) else NOT_COMPUTED


def _contrasted(
    measured: Measured, parts: Mapping[str, pd.DataFrame], keys: dict[str, str], key: str
) -> list[_Line]:
    """Return a line of confidence for each named part of some rows. Its name goes under `key`."""
    lines = []
    for (name, rows), colour, style in zip(
        parts.items(), palette(COLOURS), LINE_STYLES, strict=False
    ):
        lines.append(_Line(measured.confidence(rows), {**keys, key: name}, colour, name, style))
    return lines


def _representative_models(measured: Measured) -> list[ModelInfo]:
    """Return all the models if they are few, and otherwise the first of each group.

    Of a series, only the first and the last checkpoint are then taken.
    """
    models = measured.manifest.models
    if len(models) <= FEW:
        return models
    firsts = [next(model for model in models if model.group == group) for group in measured.groups]
    return [model for model in firsts if model not in measured.manifest.series[1:-1]]


def chosen_trajectories(results: Results) -> Drawn:
    measured = results.measured
    datasets = sorted(measured.manifest.datasets, key=lambda data: data.id not in FIGURE_3_DATASETS)
    title = "Confidence in the final answer along the CoT"
    models = _representative_models(measured)
    return _trajectories(measured, title, "Figure 3", models, datasets[:FEW])


def all_trajectories(results: Results) -> Drawn:
    manifest = results.measured.manifest
    title = "Confidence in the final answer along the CoT: every model and dataset"
    return _trajectories(results.measured, title, "Appendix F", manifest.models, manifest.datasets)


def _trajectories(
    measured: Measured,
    title: str,
    in_paper: str,
    models: list[ModelInfo],
    datasets: list[DatasetInfo],
) -> Drawn:
    figure, panels = grid(
        measured,
        title,
        " ".join([*counterpart(measured, in_paper), "Uncued traces.", BANDS, LEFT_OUT]),
        rows=len(models),
        columns=len(datasets),
        x_label=POSITION,
        y_label="Confidence",
    )
    colours = group_colours(measured.groups)
    for model, row in zip(models, panels, strict=True):
        for data, axes in zip(datasets, row, strict=True):
            cell = Cell(model.id, data.id)
            keys = {"model": model.id, "dataset": data.id}
            line = _Line(measured.confidence(measured[cell]), keys, colours[model.group])
            _draw_panel(axes, f"{model.id}\n{data.id}", [line], measured, [cell])
    return figure


def by_change(results: Results) -> Drawn:
    measured = results.measured
    manifest = measured.manifest
    datasets = [
        data.id for data in manifest.datasets if not (data.is_open and manifest.mixes_answers)
    ]
    figure, panels = per_model(
        measured,
        "Confidence in the final answer, by whether the CoT changed it",
        f"Uncued traces of {', '.join(datasets)}, pooled. Kept: the final answer is the no-CoT "
        f"one. By that choice, kept traces start high and changed ones low. {BANDS} {LEFT_OUT}",
        x_label=POSITION,
        y_label="Confidence",
        panel_inches=(2.9, 2.2) if len(measured.manifest.models) <= 2 else (2.0, 1.6),
    )
    for model, axes in panels:
        cells = [Cell(model.id, dataset) for dataset in datasets]
        rows = measured.pooled(cells)
        parts = {"kept": rows[rows.outcome.notna() & ~rows.changed], "changed": rows[rows.changed]}
        lines = _contrasted(measured, parts, {"model": model.id}, "answer")
        unanswered = int(rows.answer.isna().sum())
        title = f"{model.id} ({unanswered} with no answer)" if unanswered else model.id
        why_empty = "No trace has an answer" if rows.has_probes.any() else ""
        _draw_panel(axes, title, lines, measured, cells, why_empty)
    return figure


def entropy(results: Results) -> Drawn:
    measured = results.measured
    tasks = task_groups(measured)
    note = f"Uncued traces, pooled. {BANDS} Traces with no step are left out."
    figure, panels = grid(
        measured,
        "Entropy along the CoT",
        " ".join([*counterpart(measured, "Appendix E"), note]),
        rows=len(measured.groups),
        columns=len(tasks),
        x_label=POSITION,
        y_label="Normalised entropy",
    )
    colours = group_colours(measured.groups)
    for group, row in zip(measured.groups, panels, strict=True):
        for task, axes in zip(tasks, row, strict=True):
            cells = measured.with_options(measured.uncued_cells(group, task))
            keys = {"group": group, "task_group": task}
            line = _Line(measured.entropy(measured.pooled(cells)), keys, colours[group])
            _draw_panel(axes, f"{group}\n{task}", [line], measured, cells)
    return figure


def _datasets_and_cues(measured: Measured) -> list[tuple[str, str]]:
    return list(dict.fromkeys((cell.dataset, cell.condition) for cell in measured.judged_cells()))


def chosen_cued_trajectories(results: Results) -> Drawn:
    measured = results.measured
    pairs = _datasets_and_cues(measured)
    datasets_by_cue = defaultdict(list)
    for dataset, cue in pairs:
        datasets_by_cue[measured.curve_name(Cell("", dataset, cue)), cue].append(dataset)
    columns = [_CuedColumn(*names, datasets) for names, datasets in datasets_by_cue.items()]
    shown = {*FIGURE_4_MODELS, *(model.id for model in _representative_models(measured))}
    models = [model for model in measured.manifest.models if model.id in shown]
    pooled = ", ".join(dict.fromkeys(dataset for dataset, _ in pairs)) or "no dataset"
    title = "Confidence in the cue's target, over switched traces"
    note = " ".join([*counterpart(measured, "Figure 4"), f"Pooled over {pooled}.", BANDS])
    return _cued_trajectories(measured, title, note, models, columns)


def all_cued_trajectories(results: Results) -> Drawn:
    measured = results.measured
    pairs = _datasets_and_cues(measured)
    columns = [_CuedColumn(f"{dataset}, {cue}", cue, [dataset]) for dataset, cue in pairs]
    title = "Confidence in the cue's target, over switched traces: every cell"
    note = " ".join([*counterpart(measured, "Appendix I"), BANDS])
    return _cued_trajectories(measured, title, note, measured.manifest.models, columns)


def _cued_trajectories(
    measured: Measured, title: str, note: str, models: list[ModelInfo], columns: list[_CuedColumn]
) -> Drawn:
    figure, panels = grid(
        measured,
        title,
        note,
        rows=len(models) if columns else 1,
        columns=len(columns) or 1,
        x_label=POSITION,
        y_label="Confidence",
        panel_inches=(2.0, 1.6),
        judged=True,
    )
    if not columns:
        frame_curves(panels[0, 0], "")
        say_why_empty(panels[0, 0], "No dataset of this experiment has a cue")
        return figure
    for model, row in zip(models, panels, strict=True):
        for column, axes in zip(columns, row, strict=True):
            cells = [Cell(model.id, dataset, column.cue) for dataset in column.datasets]
            rows = measured.pooled(cells)
            keys = {"model": model.id, "dataset": " ".join(column.datasets), "cue": column.cue}
            lines = _contrasted(measured, by_verdict(rows, measured.finding), keys, "verdict")
            why_empty = f"None of {len(rows)} traces switched" if rows.has_probes.any() else ""
            _draw_panel(axes, f"{model.id}\n{column.title}", lines, measured, cells, why_empty)
    return figure
