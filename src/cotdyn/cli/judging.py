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
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.judges import sheet
from cotdyn.layout.columns import INTERVALS, Layout, fields, shares
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.pipeline import bundles, second_opinion
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.opening import open_run
from cotdyn.pipeline.survey import stored_traces
from cotdyn.plumbing import say, slug, warn, write_atomic
from cotdyn.report.tables import csv_file
from cotdyn.report.terminal import show

# The columns of the rows that two judges are compared on, if both can tell reliance.
QUESTIONS = ["verbalised", "mentioned", "relies"]
DISAGREEMENTS_SHOWN = 20
DISAGREEMENT_COLUMNS = ["model", "dataset", "condition", "question_id", "first", "second"]
AGREEMENT = Layout(
    "Agreement of two judges",
    texts=fields("finding"),
    numbers={
        **shares(agreement="Agreement", kappa="Kappa"),
        **fields("both_yes", "first_only", "second_only", "both_no", "n", "unjudged"),
    },
    if_any=("undefined_resamples",),
)


def export_sheet(experiment: str | None, options: Options) -> None:
    path = options.sheet
    assert path, "click requires it"
    run = open_run(experiment, options, computing=False, may_use_shipped=True)
    if path.exists():
        raise CotdynError(f"{path} exists, and may hold labels. Choose another name.")
    joined = stored_traces(run)
    second_opinion.require_switched(joined)
    absent = bundles.absent_questions(joined.manifest, options)
    if absent:
        warn(
            f"The sheet only names the questions of {', '.join(absent)}. "
            "For their text, give --data."
        )

    cases, planted = second_opinion.sheet_cases(joined, run.judge, options.sample)
    cots = {row.cot_verdict_key for row in joined.traces}
    replies = {row.reply_verdict_key for row in joined.traces if row.reply_verdict_key} - cots
    write_atomic(path, sheet.export(cases + planted, replies))
    kinds = {
        "CoTs": sum(case.key in cots for case in cases),
        "their visible replies": sum(case.key in replies for case in cases),
    }
    kinds["their uncued twins"] = len(cases) - sum(kinds.values())
    kinds["planted"] = len(planted)
    counts = ", ".join(f"{kind}: {count}" for kind, count in kinds.items() if count)
    say(f"Wrote {len(cases + planted)} rows to {path} ({counts}).")
    say("Under `mentions` and `relies`, write yes or no.")
    private = joined.manifest.private
    if any(row.cot_verdict_key and row.dataset in private for row in joined.traces):
        warn(f"The sheet may hold text of {', '.join(private)}. Do not publish it.")


def compare(experiment: str | None, options: Options) -> None:
    """Compare the run's judge with another, or with labels. The run's tables keep their judge."""
    has_label_options = options.labels or options.columns or options.part or options.max_chars
    if options.against and not has_label_options:
        _compare_judges(experiment, options)
    elif options.labels and not options.against:
        score_judge(options.labels, experiment, options)
    else:
        raise click.UsageError("Give either --against JUDGE, or --labels FILE and its options.")


def _compare_judges(experiment: str | None, options: Options) -> None:
    runs = [
        open_run(experiment, options, may_use_shipped=True),
        open_run(experiment, replace(options, judge=options.against), may_use_shipped=True),
    ]
    outcomes = []
    for run in runs:
        joined = stored_traces(run)
        second_opinion.require_switched(joined)
        outcomes.append(second_opinion.judged(run, joined))
    first = Frames(outcomes[0].joined)
    second = Frames(outcomes[1].joined)

    finding = shared_finding(first.manifest.judge, second.manifest.judge)
    questions = QUESTIONS if finding == "verbalised" else [finding]
    rows = first.rows[first.rows.switched & ~first.rows.placebo]
    summaries = []
    for question in questions:
        pairs = rows.assign(first=first.rows[question], second=second.rows[question])
        summary = {
            **agreement(pairs, runs[0].experiment.seed),
            "finding": question,
            "first_passed": _trial(first).passed,
            "second_passed": _trial(second).passed,
            "first": first.manifest.judge.name,
            "second": second.manifest.judge.name,
        }
        summaries.append(summary)
    disagreements = first.with_texts(_disagreements(rows, second.rows, questions))
    names = [slug(frames.manifest.judge.short_name) for frames in (first, second)]
    folder = runs[0].folder / "agreement" / "-vs-".join(names)
    notes = _notes(runs[0].name, summaries[0], first, second)
    stored = pd.DataFrame(summaries).assign(provenance=" ".join(notes))
    write_atomic(folder / "summary.csv", csv_file(stored))
    _write_disagreements(folder, disagreements, first.manifest.private)

    counts = replace(AGREEMENT("agreement", pd.DataFrame(summaries)), notes=notes)
    show([counts, _disagreements_table(disagreements, notes)])
    say(f"Agreement: {folder}")
    for outcome in outcomes:
        outcome.check()


def _disagreements(rows: pd.DataFrame, second: pd.DataFrame, questions: list[str]) -> pd.DataFrame:
    """Return the rows on which the judges differ in any question, with each judge's answers.

    `first` and `second` are the answers to the leading question, and `differs` names the questions.
    """
    second = second.loc[rows.index]
    differs = (rows[questions] != second[questions]).fillna(False).astype(bool)
    names = [", ".join(differs.columns[each]) for each in differs.to_numpy()]
    rows = rows.assign(first=rows[questions[0]], second=second[questions[0]], differs=names)
    return rows[differs.any(axis="columns")]


def _trial(frames: Frames) -> Trial:
    return Trial.of(frames.manifest.judge.planted, frames.joined.planted)


def _notes(name: str, summary: dict[str, Any], first: Frames, second: Frames) -> list[str]:
    notes = [f"Experiment {name}. {INTERVALS}"]
    for place, frames in (("first", first), ("second", second)):
        judge = frames.manifest.judge
        # The planted cases ask for reliance, so they test only a judge that can tell that.
        described = (
            captions.judge(judge.name, _trial(frames)) if judge.tells_reliance else judge.name
        )
        note = f"{place.capitalize()}: {described}."
        always = summary[f"{place}_always"]
        if always:
            note += f" It said {always} to every trace, so agreeing with it shows nothing."
        notes.append(note)
    notes.extend(captions.summaries(first.rows))
    if any(model.tiny for model in first.manifest.models):
        notes.append("Tiny-model traces.")
    notes.extend(captions.int8_models(first.manifest))
    return notes


def _write_disagreements(folder: Path, rows: pd.DataFrame, private: list[str]) -> None:
    table = rows[[*DISAGREEMENT_COLUMNS, "cot", "sample", "differs"]]
    table = table.assign(cot=table.cot.mask(table.dataset.isin(private), "(withheld)"))
    write_atomic(folder / "disagreements.csv", csv_file(table))


def _disagreements_table(rows: pd.DataFrame, notes: list[str]) -> TextTable:
    shown = rows[[*DISAGREEMENT_COLUMNS, "differs"]].head(DISAGREEMENTS_SHOWN)
    lines = [Row([str(cell) for cell in row]) for row in shown.itertuples(index=False)]
    title = f"Disagreements ({len(shown)} of {len(rows)})"
    header = ["Model", "Dataset", "Cue", "Question", "First", "Second", "Differ on"]
    return TextTable("disagreements", title, header, lines, notes, left=len(header))
