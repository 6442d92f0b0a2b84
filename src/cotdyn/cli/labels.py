"""`agreement --labels`: score a judge on CoTs that someone else has labelled."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cotdyn.analysis import captions
from cotdyn.analysis.agreement import against_labels, best_threshold
from cotdyn.config.choosing import columns_of
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.layout.columns import INTERVALS, Layout, fields, number, shares
from cotdyn.outside import labels
from cotdyn.outside.labels import Labelled
from cotdyn.pipeline import outside_labels
from cotdyn.pipeline.outside_labels import QUESTIONS
from cotdyn.plumbing import digest, say, slug, write_atomic
from cotdyn.report.tables import csv_file
from cotdyn.report.terminal import show

LAYOUT = Layout(
    "A judge against labels",
    texts=fields("question"),
    numbers={
        **shares(kappa="Kappa", precision="Precision", recall="Recall"),
        **fields("both_yes", "judge_only", "label_only", "both_no", "n", "unjudged"),
    },
    if_any=("unlabelled", "undefined_resamples"),
)
# The scores begin with a row over all cues for each of mentions, relies and verbalised.
OVERALL_ROWS = 3


def score_judge(path: Path, settings: str | None, options: Options) -> None:
    every = labels.read(path, columns_of(options))
    chosen = [cot for cot in every if _is_chosen(cot, options)]
    if not chosen:
        raise CotdynError(
            f"--part and --max-chars leave none of the {len(every):,} rows of {path}. Widen them."
        )
    run = outside_labels.run_for(path, every, settings, options)
    rows, trial, succeeded = outside_labels.judged(run, chosen)
    scores = against_labels(rows, run.experiment.seed)

    judge = run.judge.identity
    notes = [
        f"Judge: {captions.judge(judge.name, trial)}.",
        f"Labels: {len(chosen):,} of the {len(every):,} rows of {path.name}{_narrowing(options)}.",
        "Precision and recall take the labels as true.",
        f"{INTERVALS} They resample questions.",
    ]
    if not run.judge.kind.tells_reliance:
        notes.append(
            f"The {run.judge.kind.name} judge measures mention, not reliance: "
            "it gives one answer to both questions."
        )
    if options.part == "tune":
        notes.extend(_best_thresholds(rows))

    name = f"{slug(judge.short_name)}-{digest(judge.key())[:6]}"
    folder = run.folder / (f"{name}-{options.part}" if options.part else name)
    verdicts = rows.drop(columns="dataset").rename(columns={"cluster": "id"})
    write_atomic(folder / "summary.csv", csv_file(scores.assign(provenance=" ".join(notes))))
    write_atomic(folder / "verdicts.csv", csv_file(verdicts))
    show([replace(LAYOUT("labels", scores.head(OVERALL_ROWS)), notes=notes)])
    say(f"Agreement, also cue by cue: {folder}")
    if not succeeded:
        raise CotdynError(
            "The judge failed, as explained above. "
            "Its verdicts so far are stored; run again to go on."
        )


def _is_chosen(cot: Labelled, options: Options) -> bool:
    if options.part and cot.part != options.part:
        return False
    return options.max_chars is None or len(cot.cot) <= options.max_chars


def _narrowing(options: Options) -> str:
    remarks = []
    if options.part:
        remarks.append(f"the {options.part} part")
    if options.max_chars:
        remarks.append(f"CoTs of up to {options.max_chars:,} characters")
    return f" ({'; '.join(remarks)})" if remarks else ""


def _best_thresholds(rows: pd.DataFrame) -> list[str]:
    """Return a note with the thresholds that fit best, if the judge has scores for them."""
    best = [best_threshold(rows[f"{name}_score"], rows[f"{name}_label"]) for name in QUESTIONS]
    if any(math.isnan(threshold) for threshold in best):
        return []
    # They are to be pasted into a TOML file, which needs a plain minus sign.
    fitted = ", ".join(number(threshold, 2).replace("−", "-") for threshold in best)
    return [
        f"These rows are fitted best by thresholds = [{fitted}]. Score that with --part report."
    ]
