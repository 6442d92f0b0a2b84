"""Count what the controls still have to compute, and estimate how long that takes."""

from collections.abc import Iterable

from cotdyn.controls.planning import Continuation, Cost, StepRewrite
from cotdyn.controls.protocol import USUAL_OPTIONS, Control
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.models import Resolved, costs
from cotdyn.pipeline.survey import Survey
from cotdyn.plumbing import machine
from cotdyn.records import ControlInfo
from cotdyn.text.prompts import UNCUED

STEP_TOKENS = 40
METHOD = (
    f"For a trace that is not yet there, a step is taken to have {STEP_TOKENS} tokens, and a "
    f"question that is not yet fetched {USUAL_OPTIONS} options. A probe reads a prompt and any "
    "CoT, a continuation costs half a trace, and a rewrite a prompt and a step. Work that two "
    "controls share is counted in both. A server's time is left out."
)


def table(survey: Survey) -> TextTable:
    rows = []
    notes: list[str] = []
    all_counts = []
    all_hours = 0.0
    for info in survey.joined.manifest.controls:
        models = [model for model in survey.run.models if model.id not in info.unable]
        counts = [to_do(survey, info, model) for model in models]
        hours = sum(_hours(survey, info, *pair) for pair in zip(models, counts, strict=True))
        rows.append(_row(info.id, _sum(counts), hours))
        notes.extend(f"{info.id} leaves out {model}: {why}." for model, why in info.unable.items())
        all_counts.extend(counts)
        all_hours += hours
    rows.append(_row("total", _sum(all_counts), all_hours))

    time = "GPU hours (estimate)" if survey.run.engine.local.on_gpu else "Hours (estimate)"
    header = ["Control", "Probes", "Continuations", "Rewrites", time]
    return TextTable("controls", "What the controls add", header, rows, [*notes, METHOD])


def to_do(survey: Survey, info: ControlInfo, model: Resolved) -> Cost:
    """Count the edits that lack a record, and those that traces yet to come will bring."""
    usual_steps = max(1, costs.usual_tokens(model) // STEP_TOKENS)
    each = _control(survey, info).cost(usual_steps, survey.run.engine.kind.served)
    traces = _traces_to_come(survey, info, model)
    to_come = Cost(*(count * traces for count in each))
    return _sum([_planned(survey, info, model, each), to_come])


def format_hours(hours: float) -> str:
    return f"{hours:.1f}" if hours >= 1 else f"{hours:.2f}"


def _control(survey: Survey, info: ControlInfo) -> Control:
    return next(control for control in survey.run.controls if control.id == info.id)


def _planned(survey: Survey, info: ControlInfo, model: Resolved, each: Cost) -> Cost:
    """Count the planned edits that lack a record, and the continuations that wait for a rewrite."""
    edits = [row.edit for row in survey.joined.edits_of(info.id, model.id) if not row.done]
    rewrites = [edit for edit in edits if isinstance(edit, StepRewrite)]
    continuations = sum(isinstance(edit, Continuation) for edit in edits)
    waiting_traces = len({edit.trace.index for edit in rewrites})
    return Cost(
        probes=len(edits) - len(rewrites) - continuations,
        continuations=continuations + each.continuations * waiting_traces,
        rewrites=len(rewrites),
    )


def _traces_to_come(survey: Survey, info: ControlInfo, model: Resolved) -> int:
    """Count the traces for which the control cannot plan its edits yet."""
    control = _control(survey, info)
    count = 0
    if control.needs_traces():
        for row in control.starting_traces(info, survey.joined.traces_by_model[model.id]):
            if not row.complete and row.answer is None:
                count += 1

    unfetched = {dataset.id for dataset in survey.plan.unfetched}
    for dataset in survey.joined.manifest.datasets:
        if dataset.id not in unfetched or not info.takes(dataset.id):
            continue
        questions = min(dataset.questions, control.limit or dataset.questions)
        for condition in dataset.conditions:
            is_cued = condition != UNCUED
            if is_cued == control.uses_cued_traces:
                samples = 1 if control.first_sample_only else survey.run.samples(model, condition)
                count += questions * samples
    return count


def _hours(survey: Survey, info: ControlInfo, model: Resolved, counts: Cost) -> float:
    run = survey.run
    on_gpu = run.engine.local.on_gpu
    hours = _writing_hours(survey, model, counts.continuations / 2)

    scorer = run.recipes[model.id].scorer
    if not scorer.serves:
        length = costs.usual_length(model, on_gpu, cot=_control(survey, info).needs_traces())
        hours += costs.reading_hours(scorer, counts.probes * length, on_gpu, machine.cores())

    if info.id in run.rewriters:
        rewriter = run.rewriters[info.id].model
        if not rewriter.thinking:
            rewriter = rewriter.model_copy(update={"max_new_tokens": STEP_TOKENS})
        hours += _writing_hours(survey, rewriter, counts.rewrites)
    return hours


def _writing_hours(survey: Survey, model: Resolved, traces: float) -> float:
    engine = survey.run.engine
    if model.serves:
        return 0
    if engine.local.on_gpu:
        return costs.gpu_hours(model, traces, engine.fast, costs.gpus_of(model))
    return costs.cpu_hours(model, traces, machine.cores())


def _sum(counts: Iterable[Cost]) -> Cost:
    return Cost(*(sum(column) for column in zip(*counts, strict=True)))


def _row(name: str, counts: Cost, hours: float) -> Row:
    return Row([name, *(f"{count:,}" for count in counts), format_hours(hours)])
