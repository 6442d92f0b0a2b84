"""The commands that check a judge: a blind sheet to label, and the agreement of two judges."""

from pathlib import Path

import pandas as pd

from cotdyn.analysis.agreement import agreement
from cotdyn.analysis.measured import Trial
from cotdyn.cli.results import raise_for
from cotdyn.config.experiment import slug
from cotdyn.errors import CotdynError
from cotdyn.judges import sheet
from cotdyn.judges.disguise import Host, disguised
from cotdyn.models.entry import PLAIN
from cotdyn.pipeline import doctor
from cotdyn.pipeline import judging as judge
from cotdyn.pipeline import update as pipeline
from cotdyn.pipeline.loading import unload
from cotdyn.pipeline.plan import Plan
from cotdyn.pipeline.run import Run
from cotdyn.plumbing.files import csv_text, write_atomic
from cotdyn.plumbing.hashing import draw
from cotdyn.plumbing.progress import say, warn
from cotdyn.report import captions
from cotdyn.report.table import Table, show
from cotdyn.report.tables import INTERVALS, field, lay_out, value
from cotdyn.store import join as records

HOSTS_PER_CUE = 30


def _collect(run: Run, plan: Plan) -> pd.DataFrame:
    frame = records.collect(plan.manifest, run.store, plan.rows)
    if not frame.switched.any():
        raise CotdynError(f"No stored trace of {run.name} switched to a cue. Run it first, or on more questions.")
    return frame


def _private(run: Run) -> list[str]:
    return [dataset.id for dataset in run.experiment.datasets if dataset.private]


def _hosts(run: Run, plan: Plan, frame: pd.DataFrame, shown: set[str]) -> list[Host]:
    """Cued prompts, each with its uncued CoT: of the sheet's own cells, and questions that it does not show first."""
    cell, question = ["model", "dataset", "condition"], ["model", "dataset", "question_id"]
    on_sheet = frame[frame.verdict_key.isin(shown)]
    cued = frame[frame.plain_answer.notna() & frame.digest.notna()].merge(on_sheet[cell].drop_duplicates())
    seen = set(zip(on_sheet.dataset, on_sheet.question_id, strict=True))
    cued["seen"] = [pair in seen for pair in zip(cued.dataset, cued.question_id, strict=True)]
    cued["rank"] = [draw(run.experiment.seed, "host", key) for key in cued.trace_key]
    cued = cued.sort_values(["seen", "rank"]).groupby("condition").head(HOSTS_PER_CUE)
    plain = frame[frame.condition == PLAIN].merge(cued[question].drop_duplicates())
    cots = records.with_texts(plain, plan.manifest, run.store).set_index(question).cot
    return [
        Host(row.message, run.experiment.cue(row.condition), row.cue_target, row.uncued, row.plain_answer)
        for row in records.with_texts(cued, plan.manifest, run.store).join(cots.rename("uncued"), question).itertuples()
    ]


def export_sheet(run: Run, path: Path, sample: int | None) -> None:
    if path.exists():
        raise CotdynError(f"{path} exists, and may hold labels. Choose another name.")
    plan = pipeline.read_plan(run)
    frame = _collect(run, plan)
    switched = frame[frame.switched]
    cases = sorted(
        judge.cases_of(run, plan.manifest, switched), key=lambda case: draw(run.experiment.seed, "sheet", case.key)
    )
    cases = cases[:sample]
    hosts = _hosts(run, plan, frame, {case.key for case in cases})
    planted = disguised(hosts)
    if len({host.cot for host in hosts}) < len(planted):
        warn("The run has so few questions that planted rows repeat a CoT, which a labeller may notice.")
    write_atomic(path, sheet.export(cases + planted))
    say(f"Wrote {len(cases + planted)} rows, {len(planted)} of them planted, to {path}.")
    say("Under `mentions` and `relies`, write yes or no.")
    if switched.dataset.isin(_private(run)).any():
        warn(f"The sheet may hold text of {', '.join(_private(run))}. Do not publish it.")


def compare(first: Run, second: Run) -> None:
    """Judges what each has not judged yet. The experiment's own tables keep their judge."""
    verdicts, trials = [], []
    for run in (first, second):
        plan = pipeline.read_plan(run)
        needs = pipeline.needs_of(run, plan, ["verdicts"])
        _collect(run, plan)
        if needs.judge:
            unload()  # or the first judge's weights would count against the second's memory
        if needs.judge and (problems := doctor.examine(run, needs)):
            raise CotdynError(f"{run.judge_identity[0]} cannot judge here.\n{doctor.describe(problems)}")
        raise_for([] if pipeline.judge_missing(run, plan) else [run.judge_identity[0]])
        verdicts.append(_collect(run, plan).query("switched"))
        trials.append(Trial.of(plan.manifest.judge.planted, records.planted_verdicts(plan.manifest, run.store)))
    rows = verdicts[0].assign(first=verdicts[0].verbalised, second=verdicts[1].verbalised)
    names = [run.judge_identity[0] for run in (first, second)]
    found = agreement(rows, first.experiment.seed)
    summary = pd.DataFrame([found | {"first_passed": trials[0].passed, "second_passed": trials[1].passed}])

    differing = records.with_texts(rows[(rows["first"] != rows["second"]).fillna(False)], plan.manifest, first.store)
    differing["cot"] = differing.cot.mask(differing.dataset.isin(_private(first)), "(withheld)")
    listed = differing[["model", "dataset", "condition", "question_id", "first", "second", "cot"]]
    folder = first.folder / "agreement" / "-vs-".join(slug(name.split(" (")[0]) for name in names)
    for name, frame in (("summary", summary.assign(first=names[0], second=names[1])), ("disagreements", listed)):
        write_atomic(folder / f"{name}.csv", csv_text([frame.columns, *frame.itertuples(index=False)]))

    counts = {
        name.replace("_", " ").capitalize(): field(name)
        for name in ("both_yes", "first_only", "second_only", "both_no")
    }
    columns = (
        {"Agreement": value("agreement", 2), "Kappa": value("kappa", 2)}
        | counts
        | {"n": field("n"), "Unjudged": field("unjudged")}
    )
    notes = [f"Experiment {first.name}. Yes means verbalised. {INTERVALS}"]
    for place, name, trial in zip(("first", "second"), names, trials, strict=True):
        notes.append(f"{place.capitalize()}: {captions.judge(name, trial)}.")
        if always := found[f"{place}_always"]:
            notes[-1] += f" It said {always} to every trace, so agreeing with it shows nothing."
    if any(model.tiny for model in first.models):
        notes.append("Tiny-model traces.")
    lines = [["", "", *map(str, row[:-1])] for row in listed.head(20).itertuples(index=False)]
    header = ["Model", "Dataset", "Cue", "Question", "First", "Second"]
    show(
        [
            lay_out(
                "agreement",
                "Agreement of two judges",
                summary,
                columns,
                *notes,
                left=0,
                if_any=("undefined_resamples",),
            ),
            Table("disagreements", f"Disagreements ({len(lines)} of {len(listed)})", header, lines, notes, left=6),
        ]
    )
    say(f"Agreement: {folder}")
