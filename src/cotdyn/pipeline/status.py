"""Say where a run stands: what is done, what the rest would cost, and the Slurm jobs to do it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cotdyn.engines import EngineId
from cotdyn.errors import CotdynError
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.models import Resolved, costs
from cotdyn.pipeline import Stage, control_costs, doctor
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.survey import Needs, Survey
from cotdyn.plumbing import hub, machine
from cotdyn.plumbing.dtypes import INT8
from cotdyn.records import Manifest

# A job that needs no more than this fits the 4G that submit.sh asks for by default.
SMALL_JOB_GIB = 3
# A larger job asks for this much more than its estimate.
SPARE_GIB = 2
# int8 is offered for a run of at least this many hours on a CPU.
LONG_HOURS = 1


def done(joined: Joined) -> TextTable:
    manifest = joined.manifest
    cells = manifest.cells()
    if manifest.counts is not None:
        cells = {cell: count for cell, count in cells.items() if count}
    by_cell = defaultdict(list)
    for trace in joined.traces:
        by_cell[trace.cell].append(trace)

    rows = []
    finished = 0
    for cell, planned in cells.items():
        traces = by_cell[cell]
        generated = sum(trace.is_generated for trace in traces)
        probed = sum(trace.is_probed for trace in traces)
        complete = sum(trace.complete for trace in traces)
        switched = sum(trace.switched for trace in traces)
        waiting = [trace for trace in traces if trace.awaits_verdict]
        judged = 0
        if cell.condition not in manifest.placebos:
            judged = switched - sum(trace.switched for trace in waiting)
        if planned and complete == planned and not waiting:
            state = "done"
            finished += 1
        else:
            state = "partial" if generated else "missing"
        counts = [planned, generated, probed, switched, judged]
        rows.append(Row([*cell, state, *(str(count) for count in counts)]))

    all_probed = sum(trace.is_probed for trace in joined.traces)
    notes = [
        f"{finished} of {len(cells)} cells done; "
        f"{all_probed:,} of {sum(cells.values()):,} traces probed.",
        engine_and_judge(manifest),
    ]
    unit = "Traces" if manifest.samples > 1 else "Questions"
    header = ["Model", "Dataset", "Cue", "State", unit, "Generated", "Probed", "Switched", "Judged"]
    return TextTable("status", f"Status of {manifest.name}", header, rows, notes, left=4)


def controls_done(joined: Joined, survey: Survey | None) -> TextTable:
    """A bundle has no survey, since none of its traces is still to come."""
    rows = []
    for control in joined.manifest.controls:
        for model in joined.manifest.models:
            edits = joined.edits_of(control.id, model.id)
            stored = sum(row.done for row in edits)
            left = len(edits) - stored
            if model.id in control.unable:
                state = "left out"
            else:
                if survey:
                    left = sum(
                        control_costs.to_do(survey, control, survey.run.recipes[model.id].model)
                    )
                state = _state(stored, left)
            rows.append(Row([control.id, model.id, state, f"{stored:,}", f"{left:,}"]))
    note = (
        "Probes, continuations and rewrites. "
        "Of traces that are not yet there, the number to do is an estimate."
    )
    header = ["Control", "Model", "State", "Stored", "To do"]
    return TextTable("controls", "Controls", header, rows, [note], left=3)


def cost(manifest: Manifest, needs: Needs) -> TextTable:
    engine = manifest.engine.local
    models = [model for model in needs.models if not model.serves]
    notes = [engine_and_judge(manifest)]
    if engine.on_gpu:
        time_title = "GPU hours (estimate)"
        notes.extend([*_advice_on_more_gpus(models, needs, engine.fast), costs.GPU_METHOD])
    else:
        time_title = f"Hours on {machine.cores()} core(s) (estimate)"
        notes.append(f"{machine.free_gib():.1f} GiB of memory are free. Models load one at a time.")
        notes.extend([*_advice_on_int8(manifest, models, needs), costs.CPU_METHOD])

    rows = [_cost_row(model.id, [model], needs, engine) for model in models]
    rows.append(_cost_row("total", models, needs, engine))
    header = ["Model", "Traces to do", "Download (GB)", "Memory (GiB)", time_title]
    return TextTable("doctor", f"What {manifest.name} still needs", header, rows, notes)


def jobs(survey: Survey, shards: int) -> Iterator[str]:
    """Yield a line for each job that submit.sh is to submit.

    Tabs part its fields: the kind, the name, the GPUs, the unfinished shards and, for a large
    model on a CPU, the memory.
    """
    run = survey.run
    needs = survey.needs()
    absent = [dataset.id for dataset in needs.datasets]
    lacking_files = [model for model in needs.models if not (model.serves or model.is_here)]
    absent.extend(dict.fromkeys(model.base_model or model.source for model in lacking_files))
    if absent:
        raise CotdynError("\n".join(hub.not_fetched(name) for name in absent))

    def line(kind: str, name: str, model: Resolved | None, array: str) -> str:
        if model is None or model.serves:
            return f"{kind}\t{name}\t0\t{array}"
        if run.engine.local.on_gpu:
            return f"{kind}\t{name}\t{model.gpus}\t{array}"
        gib = costs.run_gib(model, needs.traces_of(model))
        memory = f"\t{math.ceil(gib) + SPARE_GIB}G" if gib > SMALL_JOB_GIB else ""
        return f"{kind}\t{name}\t0\t{array}{memory}"

    lacking = {row.index for rows in survey.lacking(tuple(Stage)) for row in rows}
    for name, work in survey.work.items():
        unfinished = {row.question_number % shards for row in work.rows if row.index in lacking}
        if unfinished:
            array = ",".join(str(shard) for shard in sorted(unfinished))
            yield line("model", name, work.recipe.scorer, array)
    if needs.judge:
        model = run.judge.model
        yield line("judge", model.id if model else run.judge.kind.name, model, "-")


def engine_and_judge(manifest: Manifest) -> str:
    quantised = [model.id for model in manifest.models if model.int8]
    precision = f", with {', '.join(quantised)} in int8" if quantised else ""
    return f"Engine: {manifest.engine}{precision}. Judge: {manifest.judge.name}."


def _state(stored: int, left: int) -> str:
    if not left:
        return "done"
    return "partial" if stored else "missing"


def _cost_row(name: str, models: Sequence[Resolved], needs: Needs, engine: EngineId) -> Row:
    """Add up the models' traces and hours. They load one at a time, so memory is the largest."""
    traces = 0
    hours = 0.0
    gib = 0.0
    for model in models:
        count = needs.traces_of(model)
        traces += count
        if engine.on_gpu:
            hours += costs.gpu_hours(model, count, engine.fast, costs.gpus_of(model))
            gib = max(gib, costs.gpu_gib(model, cache=engine.kind.reserves_cache))
        else:
            hours += costs.cpu_hours(model, count, machine.cores())
            gib = max(gib, costs.run_gib(model, count))
    gigabytes = doctor.download_bytes(models) / 1e9
    cells = [f"{traces:,}", f"{gigabytes:.1f}", f"{gib:.1f}", control_costs.format_hours(hours)]
    return Row([name, *cells])


def _advice_on_int8(manifest: Manifest, models: Sequence[Resolved], needs: Needs) -> list[str]:
    """Offer int8 for a long run, if starting anew in int8 would be faster than going on."""
    if not machine.is_x86() or any(model.is_int8 for model in models):
        return []
    planned = Counter[str]()
    for cell, count in manifest.cells().items():
        planned[needs.prober or cell.model] += count
    hours_now = 0.0
    hours_in_int8 = 0.0
    for model in models:
        hours_now += costs.cpu_hours(model, needs.traces_of(model), machine.cores())
        quantised = model.model_copy(update={"dtype": INT8})
        hours_in_int8 += costs.cpu_hours(quantised, planned[model.id], machine.cores())
    has_finished_models = not set(planned) <= {model.id for model in models}
    if hours_now < LONG_HOURS or hours_in_int8 >= hours_now or has_finished_models:
        return []
    return [
        f"With --dtype int8 (Make: DTYPE=int8), these {hours_now:.1f} hours become about "
        f"{hours_in_int8:.1f}. It moves probabilities slightly, and makes records of its own."
    ]


def _advice_on_more_gpus(models: Sequence[Resolved], needs: Needs, fast: bool) -> list[str]:
    """Name the models that have so little KV cache that more GPUs would cost fewer GPU hours."""
    names = []
    hours_now = 0.0
    hours_doubled = 0.0
    for model in models:
        gpus = costs.gpus_of(model)
        now = costs.gpu_hours(model, needs.traces_of(model), fast, gpus)
        doubled = costs.gpu_hours(model, needs.traces_of(model), fast, 2 * gpus)
        if now > 2 * doubled:
            names.append(model.id)
            hours_now += now
            hours_doubled += doubled
    if not names:
        return []
    return [
        f"Little KV cache is left to {', '.join(names)}. With twice the GPUs (`gpus` in the TOML, "
        f"or GPUS for make submit), their {hours_now:.0f} GPU hours become {hours_doubled:.0f}."
    ]
