"""Say where a run stands: what is done, what the rest would cost, and the Slurm jobs that would do it."""

import math
from collections.abc import Iterator
from itertools import product

import pandas as pd

from cotdyn.errors import CotdynError
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.models import Resolved, costs
from cotdyn.pipeline import Stage, control_costs, doctor
from cotdyn.pipeline.survey import Needs, Survey
from cotdyn.plumbing import hub, machine
from cotdyn.records import Cell, Manifest
from cotdyn.store.join import Joined

SMALL_JOB_GIB = 3  # what fits the 4G that submit.sh asks for by default


def _makers(manifest: Manifest) -> str:
    return f"Engine: {manifest.engine}. Judge: {manifest.judge.name}."


def done(joined: Joined) -> TextTable:
    rows, manifest, columns = (
        joined.rows,
        joined.manifest,
        ["generated", "probed", "switched", "judged"],
    )
    rows = rows.assign(generated=rows.digest.notna(), probed=rows.logprobs.notna())
    rows["judged"] = rows.switched & ~rows.index.isin(joined.unjudged.index)
    counts = rows.groupby(list(Cell._fields))[[*columns, "complete"]].sum()
    cells = {
        cell: count for cell, count in manifest.cells().items() if count or manifest.counts is None
    }
    lines, finished = [], 0
    for cell, planned in cells.items():
        generated, probed, switched, judged, complete = (
            counts.loc[cell] if cell in counts.index else [0] * 5
        )
        state = "partial" if generated else "missing"
        if complete == planned > 0 and judged == switched:
            state, finished = "done", finished + 1
        lines.append(Row([*cell, state, *map(str, (planned, generated, probed, switched, judged))]))
    note = f"{finished} of {len(cells)} cells done; {rows.probed.sum():,} of {sum(cells.values()):,} traces probed."
    header = [
        "Model",
        "Dataset",
        "Cue",
        "State",
        "Traces" if manifest.samples > 1 else "Questions",
        *map(str.capitalize, columns),
    ]
    return TextTable(
        "status", f"Status of {manifest.name}", header, lines, [note, _makers(manifest)], left=4
    )


def controls_done(joined: Joined, survey: Survey | None) -> TextTable:
    """Without a survey, as of a bundle, no trace is still to come."""
    lines = []
    frames = joined.controlled.frames()
    for control, model in product(joined.manifest.controls, joined.manifest.models):
        done = pd.concat(
            frame.done[(frame.control == control.id) & (frame.model == model.id)]
            for frame in frames
        )
        stored = int(done.sum())
        left = len(done) - stored
        if survey and model.id not in control.unable:
            left = control_costs.to_do(survey, control, survey.run.recipes[model.id].model).total()
        state = (
            "left out"
            if model.id in control.unable
            else "done"
            if not left
            else "partial"
            if stored
            else "missing"
        )
        lines.append(Row([control.id, model.id, state, f"{stored:,}", f"{left:,}"]))
    note = "Probes, continuations and rewrites. Of traces that are not yet there, the number to do is an estimate."
    return TextTable(
        "controls",
        "Controls",
        ["Control", "Model", "State", "Stored", "To do"],
        lines,
        [note],
        left=3,
    )


def cost(manifest: Manifest, needs: Needs) -> TextTable:
    models, engine = [model for model in needs.models if not model.serves], manifest.engine.local
    traces = {model.id: needs.traces_of(model) for model in models}
    notes = [_makers(manifest)]
    notes += [
        f"{m.id} has {needs.traces_of(m):,} traces to do, on its server."
        for m in needs.models
        if m.serves
    ]
    if engine.on_gpu:
        time_title = "GPU hours (estimate)"
        hours = [
            costs.gpu_hours(model, traces[model.id], engine.fast, costs.gpus_of(model))
            for model in models
        ]
        gib = [costs.gpu_gib(model, cache=engine.kind.reserves_cache) for model in models]
        notes += [*_starved(models, traces, engine.fast), costs.GPU_METHOD]
    else:
        time_title = f"Hours on {machine.cores()} core(s) (estimate)"
        hours = [costs.cpu_hours(model, traces[model.id], machine.cores()) for model in models]
        gib = [costs.run_gib(model, traces[model.id]) for model in models]
        notes += [
            f"{machine.free_gib():.1f} GiB of memory are free. Models load one at a time.",
            costs.CPU_METHOD,
        ]

    def row(name: str, some: list[Resolved], time: float, most: float) -> Row:
        count, download = sum(traces[model.id] for model in some), doctor.download_bytes(some) / 1e9
        return Row(
            [
                name,
                f"{count:,}",
                f"{download:.1f}",
                f"{most:.1f}",
                f"{time:.{1 if time >= 1 else 2}f}",
            ]
        )

    rows = [row(model.id, [model], *cost) for model, *cost in zip(models, hours, gib, strict=True)]
    header = ["Model", "Traces to do", "Download (GB)", "Memory (GiB)", time_title]
    total = row("total", models, sum(hours), max(gib, default=0))
    return TextTable("doctor", f"What {manifest.name} still needs", header, [*rows, total], notes)


def _starved(models: list[Resolved], traces: dict[str, int], fast: bool) -> list[str]:
    """Advice on the models whose weights leave so little KV cache that twice the GPUs cost fewer GPU hours."""
    now = {m.id: costs.gpu_hours(m, traces[m.id], fast, costs.gpus_of(m)) for m in models}
    doubled = {m.id: costs.gpu_hours(m, traces[m.id], fast, 2 * costs.gpus_of(m)) for m in models}
    if not (starved := [name for name in now if now[name] > 2 * doubled[name]]):
        return []
    before, after = sum(now[name] for name in starved), sum(doubled[name] for name in starved)
    return [
        f"Little KV cache is left to {', '.join(starved)}. With twice the GPUs (`gpus` in the TOML, or GPUS for "
        f"make submit), their {before:.0f} GPU hours become {after:.0f}."
    ]


def jobs(survey: Survey, shards: int) -> Iterator[str]:
    """Tab-separated: kind, name, GPUs, unfinished shards and, for a large model on a CPU, memory."""
    run, needs, lacking = survey.run, survey.needs(), survey.lacking(tuple(Stage))
    absent = [dataset.id for dataset in needs.datasets]
    absent += [model.source for model in needs.models if not (model.serves or model.is_here)]
    if absent:
        raise CotdynError("\n".join(map(hub.not_fetched, absent)))

    def line(kind: str, name: str, model: Resolved, array: str) -> str:
        if run.engine.local.on_gpu and not model.serves:
            return f"{kind}\t{name}\t{model.gpus}\t{array}"
        gib = 0 if model.serves else costs.run_gib(model, needs.traces_of(model))
        return f"{kind}\t{name}\t0\t{array}" + (
            f"\t{math.ceil(gib) + 2}G" if gib > SMALL_JOB_GIB else ""
        )

    for model in run.models:
        planned = survey.work[model.id].rows
        turns = {turn for rows in lacking for turn in planned.turn[planned.index.isin(rows.row)]}
        if unfinished := sorted({turn % shards for turn in turns}):
            yield line(
                "model", model.id, run.recipes[model.id].scorer, ",".join(map(str, unfinished))
            )
    if needs.judge:
        judge = run.judge.model
        yield (
            line("judge", judge.id, judge, "-") if judge else f"judge\t{run.judge.kind.name}\t0\t-"
        )
