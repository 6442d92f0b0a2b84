"""Describe a run in a manifest."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cotdyn.config.experiment import conditions
from cotdyn.controls.planning import PaddedQuestionProbe
from cotdyn.controls.protocol import Control
from cotdyn.judges.planted import planted
from cotdyn.models import with_remarks
from cotdyn.models.entry import Serving
from cotdyn.pipeline import stored_questions
from cotdyn.pipeline.run import FromFile, Generated, Run
from cotdyn.plumbing import machine
from cotdyn.questions import Dataset, source
from cotdyn.records import (
    CONTROL_KINDS,
    MODEL_KINDS,
    ControlInfo,
    DatasetInfo,
    JudgeInfo,
    Manifest,
    ModelInfo,
    PlanRow,
    Recipe,
    Scope,
    StoredQuestion,
)


def describe_run(
    run: Run,
    rows: Sequence[PlanRow],
    datasets: list[DatasetInfo],
    plan: str,
    prompts: dict[str, str],
) -> Manifest:
    experiment = run.experiment
    has_both_of_the_pair = set(experiment.paired or ()) <= set(run.recipes)
    return Manifest(
        name=run.name,
        seed=experiment.seed,
        steps=experiment.steps,
        cued_samples=experiment.cued_samples,
        cue_target=experiment.cue_target,
        language=experiment.language,
        narrowed=run.narrowed,
        models=[_describe_model(run, recipe) for recipe in run.recipes.values()],
        datasets=datasets,
        cues={cue.id: cue.description for cue in experiment.cues},
        placebos=[cue.id for cue in experiment.cues if cue.placebo],
        prompts=prompts,
        judge=describe_judge(run),
        controls=[describe_control(run, each, rows, datasets) for each in experiment.controls],
        audit=run.audits,
        monitorability=experiment.monitorability,
        note=experiment.note,
        paired=experiment.paired if has_both_of_the_pair else None,
        hypotheses=experiment.hypotheses,
        plan=plan,
        engine=run.engine,
        environment=run.previous.environment if run.previous else machine.environment(),
        snapshots=dict(run.source.snapshots) if isinstance(run.source, Generated) else {},
    )


def describe_dataset(dataset: Dataset, asked: int, total: int, answers: str) -> DatasetInfo:
    return DatasetInfo(
        id=dataset.id,
        task_group=dataset.task_group,
        conditions=conditions(dataset),
        questions=asked,
        whole=asked == total,
        benchmark=dataset.is_benchmark,
        private=dataset.private,
        answers=answers,
        skip=dataset.skip,
    )


def describe_judge(run: Run) -> JudgeInfo:
    judge = run.judge
    info = JudgeInfo(
        name=judge.identity.name,
        short_name=judge.identity.short_name,
        tells_reliance=judge.kind.tells_reliance,
        as_published=judge.identity.as_published,
        scope=judge.scope.id,
        planted={case.key: case.verbalised for case in planted()},
    )
    sheet = judge.settings.check
    is_itself_that_sheet = judge.kind.reads_file and sheet == judge.settings.file
    if sheet and not is_itself_that_sheet:
        info.check = sheet.name
        info.labels = run.labels
    return info


def describe_control(
    run: Run, control: Control, rows: Sequence[PlanRow], datasets: Sequence[DatasetInfo]
) -> ControlInfo:
    """`rows` must be the whole plan, so that every shard gives the control the same questions."""
    info = ControlInfo(
        id=control.id,
        datasets=list(control.datasets) if control.datasets else None,
        questions=_limited_questions(run, control, rows),
        unable=_unable_models(run, control),
        both_rules=PaddedQuestionProbe in control.makes,
        **control.stored_settings(),
    )
    if control.needs_options():
        info.without_options = [
            each.id for each in datasets if each.is_open and info.takes(each.id)
        ]
    rewriter = run.rewriters.get(control.id)
    if rewriter:
        info.rewriter = with_remarks(rewriter.model.id, rewriter.model.remarks)
        info.rewrites = rewriter.scope.id
    return info


def _limited_questions(
    run: Run, control: Control, rows: Sequence[PlanRow]
) -> dict[str, list[str]] | None:
    """Sample each dataset's questions. Return None if the control's limit leaves none out."""
    if control.limit is None:
        return None
    sampled = {}
    leaves_some_out = False
    for dataset in run.experiment.datasets:
        if control.datasets is None or dataset.id in control.datasets:
            ids = list(dict.fromkeys(row.question_id for row in rows if row.dataset == dataset.id))
            chosen = source.sample_ids(dataset, ids, run.experiment.seed, control.limit)
            sampled[dataset.id] = sorted(chosen)
            leaves_some_out |= len(ids) > control.limit
    return sampled if leaves_some_out else None


def _unable_models(run: Run, control: Control) -> dict[str, str]:
    if isinstance(run.source, FromFile) and control.needs_original_model():
        reason = "it needs the prompts and the model that made the imported traces"
        return dict.fromkeys(run.recipes, reason)
    return {name: recipe.unprobed for name, recipe in run.recipes.items() if recipe.unprobed}


def _describe_model(run: Run, recipe: Recipe) -> ModelInfo:
    model = recipe.model
    # A server's address or a folder's path says nothing about the weights, and would travel in a
    # bundle.
    settings = model.model_dump(mode="json", exclude=set(Serving.model_fields) - {"chat_only"})
    for key in ("source", "base_model"):
        if settings[key] and Path(settings[key]).is_absolute():
            settings[key] = Path(settings[key]).name
    return ModelInfo(
        id=model.id,
        group=model.group,
        tiny=model.tiny,
        int8=recipe.scorer.is_int8,
        as_published=model.as_published and recipe.steps == "paragraph",
        missing_answer=model.missing_answer,
        probe_suffix=recipe.scorer.suffix,
        unspaced=recipe.unspaced,
        unprobed=recipe.unprobed,
        origin=_origin(run, recipe),
        samples=run.samples(model),
        step=run.experiment.series.get(model.id),
        scopes={kind.KIND: recipe.scope(kind).id for kind in (*MODEL_KINDS, *CONTROL_KINDS)},
        questions={name: scope.id for name, scope in _question_scopes(run, model.id).items()},
        settings=settings,
    )


def _question_scopes(run: Run, model: str) -> Mapping[str, Scope[StoredQuestion]]:
    if not isinstance(run.source, FromFile):
        return run.questions
    datasets = [dataset.id for dataset in run.experiment.datasets]
    return {name: stored_questions.imported_scope(run.name, model, name) for name in datasets}


def _origin(run: Run, recipe: Recipe) -> str:
    remarks = []
    if isinstance(run.source, FromFile) and recipe.model.id in run.source.imported.origins:
        remarks.append(run.source.imported.origins[recipe.model.id])
    if recipe.prober:
        name = ", ".join([recipe.prober.id, *recipe.prober.remarks])
        remarks.append(f"probed by {name}, whose probabilities these are")
    if recipe.scorer.serves:
        remarks.append(f"served as {recipe.scorer.serves}")
    if recipe.model.hides_reasoning:
        remarks.append("its reasoning is hidden, so its reply is taken as the CoT")
    return "; ".join(remarks)
