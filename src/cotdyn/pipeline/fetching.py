"""Download all that an offline run needs."""

from cotdyn.errors import CotdynError
from cotdyn.models import Resolved
from cotdyn.pipeline import doctor
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Needs, prepare, store_questions


def fetch(run: Run) -> None:
    """Download all that can be had, and then name what could not."""
    models = _models_with_files(run)
    datasets = prepare(run).plan.unfetched
    needs = Needs(traces={}, datasets=datasets, judge=True, models=models)
    problems = doctor.availability(needs, run.options.out)
    blocked = {problem.blocks for problem in problems}
    if doctor.EVERYTHING not in blocked:
        store_questions(run, [dataset for dataset in datasets if dataset.id not in blocked])
        for model in models:
            if model.id not in blocked:
                model.folders()  # This downloads what is not here.
    if problems:
        raise CotdynError(f"Not everything could be fetched.\n{doctor.describe(problems)}")


def _models_with_files(run: Run) -> list[Resolved]:
    models = [recipe.scorer for recipe in run.recipes.values()]
    if run.judge.model:
        models.append(run.judge.model)
    models.extend(rewriter.model for rewriter in run.rewriters.values())
    return [model for model in models if not (model.imported or model.only_chats)]
