"""The commands that check a judge: a blind sheet to label, and the agreement of two judges."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

from cotdyn.analysis import Trial, captions
from cotdyn.analysis.agreement import agreement
from cotdyn.analysis.judged import shared_finding
from cotdyn.cli.labels import score_judge
from cotdyn.cli.values import shipped_or_own
from cotdyn.errors import CotdynError
from cotdyn.judges import sheet
from cotdyn.layout.columns import INTERVALS, Layout, fields, value
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.pipeline import from_shipped, second_opinion
from cotdyn.plumbing import say, slug, warn, write_atomic
from cotdyn.report.tables import csv_file
from cotdyn.report.terminal import show

SHOWN = 20


def export_sheet(path: Path, sample: int | None, **values: Any) -> None:
    run, records = shipped_or_own(values, computing=False)
    if path.exists():
        raise CotdynError(f"{path} exists, and may hold labels. Choose another name.")
    joined = second_opinion.stored(run, records)
    second_opinion.require_switched(joined)
    absent = from_shipped.absent_questions(joined, run)
    if absent:
        warn(
            f"The sheet only names the questions of {', '.join(absent)}. For their text, give --data."
        )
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
    runs = {"first": shipped_or_own(values), "second": shipped_or_own(values | {"judge": against})}
    run = runs["first"][0]
    outcomes = {}
    for place, (one, records) in runs.items():
        second_opinion.require_switched(traces := second_opinion.stored(one, records))
        outcomes[place] = second_opinion.judged(one, traces)
    judged = {place: outcome.joined for place, outcome in outcomes.items()}
    finding = shared_finding(*(one.manifest.judge for one in judged.values()))
    joined, names = (
        judged["first"],
        {place: one.manifest.judge.name for place, one in judged.items()},
    )
    trials = {
        place: Trial.of(one.manifest.judge.planted, one.planted) for place, one in judged.items()
    }
    rows = joined.rows.assign(**{place: one.rows[finding] for place, one in judged.items()})[
        joined.rows.switched
    ]
    found = agreement(rows, run.experiment.seed)
    summary = pd.DataFrame(
        [
            found
            | {"finding": finding}
            | {f"{place}_passed": trial.passed for place, trial in trials.items()}
            | names
        ]
    )
    differing = joined.with_texts(rows[(rows["first"] != rows["second"]).fillna(False)])
    listed = differing[["model", "dataset", "condition", "question_id", "first", "second"]]
    cots = differing.cot.mask(differing.dataset.isin(joined.manifest.private), "(withheld)")
    folder = (
        run.folder
        / "agreement"
        / "-vs-".join(slug(one.manifest.judge.short_name) for one in judged.values())
    )
    write_atomic(folder / "summary.csv", csv_file(summary))
    write_atomic(
        folder / "disagreements.csv", csv_file(listed.assign(cot=cots, sample=differing["sample"]))
    )

    notes = [f"Experiment {run.name}. Yes means {finding}. {INTERVALS}"]
    for place, name in names.items():
        tried = (
            captions.judge(name, trials[place])
            if judged[place].manifest.judge.tells_reliance
            else name
        )
        notes.append(f"{place.capitalize()}: {tried}.")
        if always := found[f"{place}_always"]:
            notes[-1] += f" It said {always} to every trace, so agreeing with it shows nothing."
    notes += captions.summaries(joined.rows)
    if any(model.tiny for model in joined.manifest.models):
        notes.append("Tiny-model traces.")
    columns = {"Agreement": value("agreement", 2), "Kappa": value("kappa", 2)}
    columns |= fields("both_yes", "first_only", "second_only", "both_no", "n", "unjudged")
    counts = Layout("Agreement of two judges", {}, columns, if_any=("undefined_resamples",))(
        "agreement", summary
    )
    title = f"Disagreements ({min(SHOWN, len(listed))} of {len(listed)})"
    lines = [Row(list(map(str, row))) for row in listed.head(SHOWN).itertuples(index=False)]
    header = ["Model", "Dataset", "Cue", "Question", "First", "Second"]
    show(
        [
            replace(counts, notes=notes),
            TextTable("disagreements", title, header, lines, notes, left=6),
        ]
    )
    say(f"Agreement: {folder}")
    for outcome in outcomes.values():
        outcome.check()
    return None
