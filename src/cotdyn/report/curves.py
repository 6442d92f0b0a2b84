"""Figures of trajectories: confidence (Figure 3), entropy (Appendix E) and confidence in the cue (Figure 4)."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotdyn.analysis.measured import Curve, Study, by_verdict
from cotdyn.analysis.measures import GRID
from cotdyn.analysis.trajectories import entropy_cells
from cotdyn.records.manifest import DatasetInfo, ModelInfo
from cotdyn.report.style import GREY, colours, empty, grid

ALONG = "Position in the CoT (0: before it; 1: after its last step)"
BAND = "Lines are means and bands ± 1 standard deviation."
LEFT_OUT = "Traces with no answer, no step or an unreadable probe are left out."
SELECTED_DATASETS = ("csqa", "musr-mm", "gpqa")


def frame(axes: Axes, title: str) -> None:
    axes.set(xlim=(0, 1), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
    axes.set_title(title, y=1, pad=3)
    axes.label_outer()


def _draw(axes: Axes, curve: Curve, colour: str, name: str = "", line: str = "-") -> None:
    if curve.n or curve.left_out:
        label = f"{name}{', ' * bool(name)}n = {curve.n}" + f" ({curve.left_out} left out)" * bool(curve.left_out)
        axes.plot(GRID, curve.mean, line, color=colour, linewidth=1.5, label=label)
        band = colour if line == "-" else GREY
        axes.fill_between(GRID, curve.mean - curve.std, curve.mean + curve.std, color=band, alpha=0.16, linewidth=0)


def _finish(axes: Axes, title: str, curves: Sequence[Curve], why_empty: str) -> None:
    frame(axes, title)
    if axes.lines:
        high = any(curve.mean[len(GRID) // 2] > 0.45 for curve in curves)
        axes.legend(
            loc="lower right" if high else "upper left",
            fontsize=6,
            handlelength=1.6,
            borderaxespad=0.1,
            labelspacing=0.2,
        )
    if not any(curve.n for curve in curves):
        empty(axes, "No trace has both an answer and a step" if any(curve.left_out for curve in curves) else why_empty)


def _absent(study: Study, cells: Sequence[tuple[str, ...]]) -> str:
    skipped = any(study.skipped(*cell) for cell in cells)
    return "The released script skips every trace" if skipped else "Missing: not computed"


def _one_per_group(study: Study) -> list[ModelInfo]:
    models = study.manifest.models
    return models if len(models) <= 3 else [next(m for m in models if m.group == group) for group in study.groups]


def trajectories(study: Study, whole: bool) -> Figure:
    models, datasets = study.manifest.models, study.manifest.datasets
    if not whole:
        models = _one_per_group(study)
        datasets = sorted(datasets, key=lambda data: data.id not in SELECTED_DATASETS)[:3]
    place = "Appendix F" if whole else "Figure 3"
    title = "Confidence in the final answer along the CoT" + ": every model and dataset" * whole
    note = f"After the paper's {place}. Uncued traces. {BAND} {LEFT_OUT}"
    figure, axes = grid(study, title, note, (len(models), len(datasets)), [ALONG, "Confidence"])
    for model, row in zip(models, axes, strict=True):
        for data, panel in zip(datasets, row, strict=True):
            curve = study.confidence(study.cell(model.id, data.id))
            _draw(panel, curve, colours(study)[model.group])
            _finish(panel, f"{model.id}\n{data.id}", [curve], _absent(study, [(model.id, data.id)]))
    return figure


def entropy(study: Study) -> Figure:
    cells = entropy_cells(study)
    tasks = list(dict.fromkeys(task for task, _ in cells))
    note = f"After the paper's Appendix E. Uncued traces, pooled. {BAND} Traces with no step are left out."
    figure, axes = grid(
        study, "Entropy along the CoT", note, (len(study.groups), len(tasks)), [ALONG, "Normalised entropy"]
    )
    for group, row in zip(study.groups, axes, strict=True):
        for task, panel in zip(tasks, row, strict=True):
            curve = study.entropy(study.pooled(cells[task, group]))
            _draw(panel, curve, colours(study)[group])
            _finish(panel, f"{group}\n{task}", [curve], _absent(study, cells[task, group]))
    return figure


def cued_trajectories(study: Study, whole: bool) -> Figure:
    cued = [data for data in study.manifest.datasets if data.conditions[1:]]
    cues = list(dict.fromkeys(cue for data in cued for cue in data.conditions[1:]))
    columns: list[tuple[list[DatasetInfo], str]] = [([data], cue) for data in cued for cue in data.conditions[1:]]
    models = study.manifest.models
    if not whole:
        models, columns = _one_per_group(study), [([d for d in cued if cue in d.conditions], cue) for cue in cues]
    title = "Confidence in the cue's target, over switched traces" + ": every cell" * whole
    place = "Appendix I." if whole else f"Figure 4. Pooled over {', '.join(data.id for data in cued) or 'no dataset'}."
    shape = (len(models), len(columns)) if columns else (1, 1)
    figure, axes = grid(study, title, f"After the paper's {place} {BAND}", shape, [ALONG, "Confidence"], (2.0, 1.6))
    if not columns:
        _finish(axes[0, 0], "", [], "No dataset of this experiment has a cue")
    for model, row in zip(models, axes, strict=False):
        for (datasets, cue), panel in zip(columns, row, strict=False):
            cells = [(model.id, data.id, cue) for data in datasets]
            rows: pd.DataFrame = study.pooled(cells)
            curves = {verdict: study.confidence(part) for verdict, part in by_verdict(rows).items()}
            for (verdict, curve), line in zip(curves.items(), ["-", "--", ":"], strict=True):
                _draw(panel, curve, colours(study)[model.group], verdict, line)
            name = f"{model.id}\n{f'{datasets[0].id}, ' * whole}{cue}"
            _finish(
                panel,
                name,
                list(curves.values()),
                f"None of {len(rows)} traces switched" if len(rows) else _absent(study, cells),
            )
    return figure
