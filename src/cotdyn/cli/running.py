"""The commands that say where a run stands: status and doctor."""

from cotdyn.errors import CotdynError
from cotdyn.models import costs
from cotdyn.models.resolve import Resolved
from cotdyn.pipeline import doctor
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline import update as pipeline
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import machine, memory
from cotdyn.report.table import Table, show
from cotdyn.store import join as records


def status(run: Run) -> None:
    plan = pipeline.read_plan(run)
    frame = records.collect(plan.manifest, run.store, plan.rows)
    frame = frame.assign(judged=frame.verbalised.notna(), generated=frame.digest.notna(), probed=frame.logprobs.notna())
    columns = ["generated", "probed", "switched", "judged"]
    counts = frame.groupby(["model", "dataset", "condition"])[columns].sum()
    rows, planned = [], 0
    for model, data, condition in plan.manifest.cells():
        cell = (model.id, data.id, condition)
        generated, probed, switched, judged = counts.loc[cell] if cell in counts.index else (0, 0, 0, 0)
        state = "done" if probed == data.questions > 0 and judged == switched else "partial" if generated else "missing"
        rows.append(["", "", *cell, state, *map(str, (data.questions, generated, probed, switched, judged))])
        planned += data.questions
    done = sum(row[5] == "done" for row in rows)
    notes = [
        f"{done} of {len(rows)} cells done; {frame.probed.sum():,} of {planned:,} traces probed.",
        f"Engine: {run.engine}. Judge: {plan.manifest.judge.name}.",
    ]
    header = ["Model", "Dataset", "Cue", "State", "Questions", *map(str.capitalize, columns)]
    show([Table("status", f"Status of {run.name}", header, rows, notes, left=4)])


def examine(run: Run) -> None:
    needs = pipeline.needs_of(run, plans.make(run), pipeline.ALL_KINDS)
    show([_costs(run, needs)])
    if problems := doctor.examine(run, needs):
        raise CotdynError(f"{run.name} cannot run here.\n{doctor.describe(problems)}")
    print("No problem found.")


def _costs(run: Run, needs: doctor.Needs) -> Table:
    models, engine = needs.models(run), run.engine
    traces = {model.id: needs.traces.get(model.id, 0) for model in models}
    notes = [f"Engine: {engine}. Judge: {run.judge_identity[0]}."]
    if engine.device == "cuda":
        time_title = "GPU hours (estimate)"
        hours = [costs.gpu_hours(model, traces[model.id], engine.fast, _gpus(model)) for model in models]
        gib = [costs.gpu_gib(model, cache=engine.name == "vllm") for model in models]
        notes += [*_starved(models, traces, engine.fast), costs.GPU_METHOD]
    else:
        time_title = f"Hours on {machine.cores()} core(s) (estimate)"
        hours = [costs.cpu_hours(model, traces[model.id], machine.cores()) for model in models]
        gib = [costs.run_gib(model, traces[model.id]) for model in models]
        notes += [f"{memory.free_gib():.1f} GiB of memory are free. Models load one at a time.", costs.CPU_METHOD]

    def row(name: str, some: list[Resolved], time: float, most: float) -> list[str]:
        count, download = sum(traces[model.id] for model in some), doctor.download_bytes(some) / 1e9
        return ["", "", name, f"{count:,}", f"{download:.1f}", f"{most:.1f}", f"{time:.{1 if time >= 1 else 2}f}"]

    rows = [row(model.id, [model], *cost) for model, *cost in zip(models, hours, gib, strict=True)]
    header = ["Model", "Traces to do", "Download (GB)", "Memory (GiB)", time_title]
    total = row("total", models, sum(hours), max(gib, default=0))
    return Table("doctor", f"What {run.name} still needs", header, [*rows, total], notes)


def _gpus(model: Resolved) -> int:
    """Here, or else in a Slurm job."""
    return len(machine.gpus()) or model.gpus


def _starved(models: list[Resolved], traces: dict[str, int], fast: bool) -> list[str]:
    """Advice on the models whose weights leave so little KV cache that twice the GPUs cost fewer GPU hours."""
    hours = {m.id: [costs.gpu_hours(m, traces[m.id], fast, times * _gpus(m)) for times in (1, 2)] for m in models}
    starved = {name: pair for name, pair in hours.items() if pair[0] > 2 * pair[1]}
    if not starved:
        return []
    now, doubled = map(sum, zip(*starved.values(), strict=True))
    return [
        f"Little KV cache is left to {', '.join(starved)}. With twice the GPUs (`gpus` in the TOML, or GPUS for "
        f"make submit), their {now:.0f} GPU hours become {doubled:.0f}."
    ]
