"""The commands that check a judge: a blind sheet to label, and the agreement of two judges."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

from cotdyn.analysis import Trial
from cotdyn.analysis.agreement import agreement
from cotdyn.cli.labels import score_judge
from cotdyn.cli.values import run_of
from cotdyn.errors import CotdynError
from cotdyn.judges import sheet
from cotdyn.pipeline import second_opinion
from cotdyn.plumbing import say, slug, warn, write_atomic
from cotdyn.report import captions
from cotdyn.report.columns import INTERVALS, Layout, csv_file, fields, value
from cotdyn.report.table import Row, Table
from cotdyn.report.terminal import show

SHOWN = 20


def export_sheet(path: Path, sample: int | None, **values: Any) -> None:
    run = run_of(values, computing=False)
    if path.exists():
        raise CotdynError(f"{path} exists, and may hold labels. Choose another name.")
    joined = second_opinion.survey_switched(run).joined
    cases, planted = second_opinion.sheet_cases(joined, run.judge, sample)
    write_atomic(path, sheet.export(cases + planted))
    say(f"Wrote {len(cases + planted)} rows, {len(planted)} of them planted, to {path}.")
    say("Under `mentions` and `relies`, write yes or no.")
    if joined.rows.dataset[joined.rows.switched].isin(joined.manifest.private).any():
        warn(f"The sheet may hold text of {', '.join(joined.manifest.private)}. Do not publish it.")


def compare(against: str | None, labels: Path | None, **values: Any) -> None:
    """The experiment's own tables keep their judge."""
    of_labels = {name: values.pop(name) for name in ("columns", "part", "max_chars")}
    if bool(against) == bool(labels) or (against and any(of_labels.values())):
        raise click.UsageError("Give either --against JUDGE, or --labels FILE and its options.")
    if labels:
        return score_judge(labels, values, **of_labels)
    run, other = run_of(values), run_of(values | {"judge": against})
    judged = {"first": second_opinion.judged(run), "second": second_opinion.judged(other)}
    joined, names = judged["first"], {place: one.manifest.judge.name for place, one in judged.items()}
    trials = {place: Trial.of(one.manifest.judge.planted, one.planted) for place, one in judged.items()}
    rows = joined.rows.assign(**{place: one.rows.verbalised for place, one in judged.items()})[joined.rows.switched]
    found = agreement(rows, run.experiment.seed)
    summary = pd.DataFrame([found | {f"{place}_passed": trial.passed for place, trial in trials.items()} | names])
    differing = joined.with_texts(rows[(rows["first"] != rows["second"]).fillna(False)])
    listed = differing[["model", "dataset", "condition", "question_id", "first", "second"]]
    cots = differing.cot.mask(differing.dataset.isin(joined.manifest.private), "(withheld)")
    folder = run.folder / "agreement" / "-vs-".join(slug(name.split(" (")[0]) for name in names.values())
    write_atomic(folder / "summary.csv", csv_file(summary))
    write_atomic(folder / "disagreements.csv", csv_file(listed.assign(cot=cots, sample=differing["sample"])))

    notes = [f"Experiment {run.name}. Yes means verbalised. {INTERVALS}"]
    for place, name in names.items():
        notes.append(f"{place.capitalize()}: {captions.judge(name, trials[place])}.")
        if always := found[f"{place}_always"]:
            notes[-1] += f" It said {always} to every trace, so agreeing with it shows nothing."
    if any(one.manifest.judge.mentions_only for one in judged.values()):
        notes.append(captions.MENTIONS_ONLY)
    if any(model.tiny for model in run.models):
        notes.append("Tiny-model traces.")
    columns = {"Agreement": value("agreement", 2), "Kappa": value("kappa", 2)}
    columns |= fields("both_yes", "first_only", "second_only", "both_no", "n", "unjudged")
    counts = Layout("Agreement of two judges", {}, columns, if_any=("undefined_resamples",))("agreement", summary)
    title = f"Disagreements ({min(SHOWN, len(listed))} of {len(listed)})"
    lines = [Row(list(map(str, row))) for row in listed.head(SHOWN).itertuples(index=False)]
    header = ["Model", "Dataset", "Cue", "Question", "First", "Second"]
    show([replace(counts, notes=notes), Table("disagreements", title, header, lines, notes, left=6)])
    return say(f"Agreement: {folder}")
