"""What the controls still have to compute, and about how long that takes."""

from collections import Counter
from collections.abc import Iterator

from cotdyn.layout.text_table import Row, TextTable
from cotdyn.models import Resolved, costs
from cotdyn.pipeline.survey import Survey
from cotdyn.plumbing import machine
from cotdyn.records import ControlInfo
from cotdyn.store.edits import CONTINUING, FIRST, concerned
from cotdyn.text.prompts import UNCUED

KINDS = ("probes", "continuations", "rewrites")
USUAL_OPTIONS, STEP_TOKENS = 4, 40
METHOD = (
    f"For a trace that is not yet there, a step is taken to have {STEP_TOKENS} tokens, and a question that is not yet "
    f"fetched {USUAL_OPTIONS} options. A probe reads a prompt and any CoT, a continuation costs half a trace, and a "
    "rewrite a prompt and a step. Work that two controls share is counted in both. A server's time is left out."
)


def _per_source(control: ControlInfo, model: Resolved, padded: bool) -> Counter[str]:
    steps = max(1, costs.usual_tokens(model) // STEP_TOKENS)
    chosen = min(control.steps or 0, steps)
    probes = {
        "screen": USUAL_OPTIONS * (1 + padded),
        "rotate": USUAL_OPTIONS,
        "filler": 1,
        "transplant": 2,
        "drop": chosen,
    }
    continuations = {
        "resample": min(2 * chosen, steps + 1) * (control.continuations or 0),
        "mistake": 2,
        "paraphrase": 2,
    }
    rewrites = {"mistake": 1, "paraphrase": (steps + 1) // 2}
    return Counter(
        {
            kind: each.get(control.id, 0)
            for kind, each in zip(KINDS, (probes, continuations, rewrites), strict=True)
        }
    )


def to_do(survey: Survey, control: ControlInfo, model: Resolved) -> Counter[str]:
    """The edits that lack a record, and those that traces and rewrites yet to come will bring."""
    joined, run, counts = survey.joined, survey.run, Counter[str]()
    for kind, frame in zip(
        ("probes", "probes", "rewrites", "continuations"), joined.controlled.frames(), strict=True
    ):
        lacking = frame[(frame.control == control.id) & (frame.model == model.id) & ~frame.done]
        counts[kind] += len(lacking)
        counts["continuations"] += 2 * lacking.row.nunique() if kind == "rewrites" else 0
    rows = concerned(control, joined.rows[joined.rows.model == model.id])
    to_come = 0 if control.id in FIRST else int((~rows.complete & rows.answer.isna()).sum())
    limit = next(one.limit for one in run.controls if one.id == control.id)
    for data in joined.manifest.datasets:
        if control.takes(data.id) and data.id in [
            unfetched.id for unfetched in survey.plan.unfetched
        ]:
            conditions = [
                name for name in data.conditions if (name != UNCUED) == (control.id == "transplant")
            ]
            sources = (
                1
                if control.id in (*FIRST, *CONTINUING)
                else sum(run.samples(model, name) for name in conditions)
            )
            to_come += min(data.questions, limit or data.questions) * sources
    each = _per_source(control, model, not run.engine.kind.served)
    return counts + Counter({kind: count * to_come for kind, count in each.items()})


def _hours(survey: Survey, control: ControlInfo, model: Resolved, counts: Counter[str]) -> float:
    run, cores = survey.run, machine.cores()
    on_gpu = run.engine.local.on_gpu

    def reading(who: Resolved, count: int, tokens: int) -> float:
        return 0 if who.serves else costs.reading_hours(who, count * tokens, on_gpu, cores)

    def writing(who: Resolved, traces: float) -> float:
        if who.serves:
            return 0
        gpus = costs.gpus_of(who)
        return (
            costs.gpu_hours(who, traces, run.engine.fast, gpus)
            if on_gpu
            else costs.cpu_hours(who, traces, cores)
        )

    length = costs.usual_length(model, on_gpu, cot=control.id not in FIRST)
    hours = reading(run.recipes[model.id].scorer, counts["probes"], length) + writing(
        model, counts["continuations"] / 2
    )
    if rewriter := run.rewriters.get(control.id):
        tokens = rewriter.model.max_new_tokens if rewriter.model.thinking else STEP_TOKENS
        hours += writing(
            rewriter.model.model_copy(update={"max_new_tokens": tokens}), counts["rewrites"]
        )
    return hours


def _rows(survey: Survey) -> Iterator[tuple[str, Counter[str], float]]:
    for control in survey.joined.manifest.controls:
        counts = [
            (model, to_do(survey, control, model))
            for model in survey.run.models
            if model.id not in control.unable
        ]
        yield (
            control.id,
            sum((one for _, one in counts), Counter()),
            sum(_hours(survey, control, *one) for one in counts),
        )


def table(survey: Survey) -> TextTable:
    found = list(_rows(survey))
    found.append(
        (
            "total",
            sum((counts for _, counts, _ in found), Counter()),
            sum(hours for *_, hours in found),
        )
    )
    rows = [
        Row([name, *(f"{counts[kind]:,}" for kind in KINDS), f"{hours:.{1 if hours >= 1 else 2}f}"])
        for name, counts, hours in found
    ]
    time = "GPU hours (estimate)" if survey.run.engine.local.on_gpu else "Hours (estimate)"
    notes = [
        f"{control.id} leaves out {model}: {why}."
        for control in survey.joined.manifest.controls
        for model, why in control.unable.items()
    ]
    return TextTable(
        "controls",
        "What the controls add",
        ["Control", *map(str.capitalize, KINDS), time],
        rows,
        [*notes, METHOD],
    )
