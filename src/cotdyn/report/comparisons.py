"""Figures that compare: outcomes by group (Figure 2), this run with the paper, and the two readouts."""

import pandas as pd
from matplotlib.axes import Axes

from cotdyn.analysis import OUTCOMES, Measured
from cotdyn.analysis.audit import OFF_PADDING, RELEASED, TEXT
from cotdyn.analysis.published import INCONSISTENT, read
from cotdyn.report import captions
from cotdyn.report.columns import number, title
from cotdyn.report.curves import frame
from cotdyn.report.style import GREY, PAPER_COLOURS, Drawn, colours, empty, grid, size

MARKERS = {TEXT: "o", RELEASED: "s", OFF_PADDING: "^", "published": "*"}
LINES = {TEXT: "-", RELEASED: "--", OFF_PADDING: ":", "published": ""}


def _margins(rows: pd.DataFrame, name: str) -> list[pd.Series]:
    return [
        (rows[name] - rows[f"{name}_low"]).clip(0).fillna(0),
        (rows[f"{name}_high"] - rows[name]).clip(0).fillna(0),
    ]


def answer_change(measured: Measured, table: pd.DataFrame, key: str) -> Drawn:
    note = (
        f"After the paper's {'Figure 2' if key == 'group' else 'Appendix C'}. Uncued traces, with 95% intervals. "
        "Changed is the sum of corrected, broken and wrong to wrong."
    )
    note = " ".join([note, *captions.of_pooling(measured.manifest)])
    bars = {"color": table.group.map(colours(measured)), "error_kw": {"lw": 0.8}}
    names = {"changed_percent": "Changed"} | {name: title(name) for name in OUTCOMES}
    inches, labels = (1.0, 0.3 + 0.36 * len(table)), ["Share of answered traces (%)", ""]
    left = 0.35 + 0.062 * max(10, *map(len, table[key]))
    heading = f"What the CoT does to the answer, by {key}"
    figure, axes = grid(measured, heading, note, (1, len(names)), labels, inches, left)
    figure.data.append(table)
    for (name, heading), panel in zip(names.items(), axes[0], strict=True):
        panel.barh(table.index, table[name].fillna(0), 0.62, xerr=_margins(table, name), **bars)
        for y, row in table.iterrows():
            if not row.n:
                probed = measured.rows.has_probes[measured.rows[key] == row[key]].any()
                why = (
                    "missing"
                    if row.missing
                    else "no answers"
                    if probed or not row.left_out
                    else "no probes"
                )
                panel.text(3, y, why, va="center", color=GREY, fontsize=size(7))
            elif (end := row[f"{name}_high"]) < 78:
                panel.text(end + 3, y, number(row[name]), va="center", fontsize=size(7))
            else:
                box = {"fc": "white", "ec": "none", "pad": 1}
                panel.text(3, y, number(row[name]), va="center", fontsize=size(7), bbox=box)
        panel.set(xlim=(0, 100), xticks=[0, 50, 100], ylim=(len(table) - 0.5, -0.5))
        panel.set_yticks(table.index, [f"{row[key]}\nn = {row.n:,}" for _, row in table.iterrows()])
        panel.set_title(heading, weight="bold" if name == "changed_percent" else "normal")
        panel.get_xticklabels()[0].set_ha("left")
        panel.get_xticklabels()[-1].set_ha("right")
        panel.label_outer()
    return figure


def against_published(measured: Measured, table: pd.DataFrame) -> Drawn:
    panels = {
        "no_cot": ("No-CoT accuracy (%)", 0, 100),
        "post_cot": ("Post-CoT accuracy (%)", 0, 100),
        "cot_gain": ("CoT gain (points)", -25, 100),
        "changed_percent": ("Answers changed (%)", 0, 100),
        "mean": ("Mean entropy", 0, 1),
        "score": ("Faithfulness score", 0, 1),
    }
    note = f"Bars are this run's 95% intervals; crosses are inconsistent with the paper. {captions.standing(measured)}"
    labels, judged = ["Published", "This run"], captions.rests_on_judge("published", table)
    figure, axes = grid(
        measured, "Published against this run", note, (2, 3), labels, (2.1, 2.2), judged=judged
    )
    figure.data.append(table.dropna(subset="ours"))
    groups = read("accuracy").set_index("model").group.to_dict() | {
        group: group for group in PAPER_COLOURS
    }
    table = table.assign(
        group=[next(groups[key] for key in row.split(" / ") if key in groups) for row in table.row]
    )
    for (measure, (heading, low, high)), panel in zip(panels.items(), axes.flat, strict=True):
        wanted = table[table.measure == measure]
        done = wanted.dropna(subset="ours")
        low = min([low, *done.ours, *done.ours_low.dropna()])
        panel.set(
            xlim=(low, high),
            ylim=(low, high),
            title=f"{heading}\n{len(done)} of {len(wanted)} numbers",
        )
        if done.empty:
            empty(panel, "Not run: this needs the paper's models on its benchmarks")
            continue
        panel.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        for (group, off), rows in done.groupby(["group", done.verdict == INCONSISTENT]):
            style = {
                "color": PAPER_COLOURS[group],
                "markersize": 5 if off else 3,
                "elinewidth": 0.6,
                "clip_on": False,
            }
            panel.errorbar(
                rows.published, rows.ours, _margins(rows, "ours"), fmt="x" if off else "o", **style
            )
    handles = [
        axes[0, 0].plot([], [], "o", color=ink, label=group)[0]
        for group, ink in PAPER_COLOURS.items()
    ]
    figure.legend(handles=handles, loc="upper right", ncols=3)
    return figure


def audit(measured: Measured, table: pd.DataFrame, curves: pd.DataFrame) -> Drawn:
    measures = {
        "no_cot": "No-CoT accuracy (%)",
        "changed_percent": "Changed (%)",
        "entropy": "First entropy",
    }
    measures |= {"mass_first": "Option mass, probe 0", "mass_later": "Option mass, later"}
    models, datasets = measured.manifest.models, [data.id for data in measured.manifest.datasets]
    note = (
        "The uncued traces that the released script keeps, read three ways, with 95% intervals. A readout has no mark "
        "where it has no trace. Published change rates and entropies are their whole group's."
    )
    inches, left = (1.55, max(1.7, 0.36 * len(datasets))), 0.5 + 0.062 * max(map(len, datasets))
    figure, axes = grid(
        measured, "Two readouts of the same traces", note, (len(models), 6), ["", ""], inches, left
    )
    figure.data += [table, curves.rename(columns={"x": "position", "mean": "mean_confidence"})]
    for model, row in zip(models, axes, strict=True):
        colour, own = colours(measured)[model.group], table[table.model == model.id]
        for (name, heading), panel in zip(measures.items(), row, strict=False):
            _dots(panel, own, name, colour, datasets)
            panel.set_title(f"{model.id}\n{heading}")
            panel.tick_params(labelleft=panel is row[0])
        for readout, line in curves[curves.model == model.id].groupby("readout", sort=False):
            ink = colour if readout == TEXT else "black"
            row[-1].plot(line.x, line["mean"], LINES[readout], color=ink, linewidth=1.2)
        frame(row[-1], f"{model.id}\nConfidence along the CoT")
        row[-1].set_yticklabels(["0", ".5", "1"])
        row[-1].tick_params(labelbottom=True, labelleft=True)
        row[-1].tick_params("y", pad=1)
        if not own.n.max():
            for panel in row:
                empty(
                    panel,
                    "The released script skips every trace"
                    if own.skipped.max()
                    else "Missing: not computed",
                )
    fills = {
        name: GREY if name == TEXT else "white" for name in MARKERS if name in set(table.readout)
    }
    handles = [
        axes[0, 0].plot([], [], MARKERS[n] + LINES[n], color=GREY, mfc=fills[n], label=n)[0]
        for n in fills
    ]
    figure.legend(handles=handles, loc="upper right", ncols=4, handlelength=3.5)
    return figure


def _dots(panel: Axes, rows: pd.DataFrame, name: str, colour: str, datasets: list[str]) -> None:
    for shift, (readout, marker) in enumerate(MARKERS.items()):
        part = rows[rows.readout == readout]
        y = part.dataset.map(datasets.index).astype(float) + 0.18 * shift - 0.27
        ink = colour if readout == TEXT else "black"
        style = {
            "color": ink,
            "mfc": ink if readout == TEXT else "white",
            "markersize": 4,
            "elinewidth": 0.6,
        }
        if len(part):
            panel.errorbar(part[name], y, xerr=_margins(part, name), fmt=marker, **style)  # type: ignore[arg-type]
    top = 100 if name in ("no_cot", "changed_percent") else 1
    counts = rows[rows.readout == RELEASED].set_index("dataset").n
    panel.set(xlim=(-0.05 * top, 1.05 * top), ylim=(len(datasets) - 0.5, -0.5))
    panel.set_xticks([0, top / 2, top], ["0", f"{top / 2:g}", str(top)])
    panel.set_yticks(range(len(datasets)), [f"{data}\nn = {counts[data]:.0f}" for data in datasets])
