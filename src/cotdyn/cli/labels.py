"""`agreement --labels`: score a judge on CoTs that someone else has labelled."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cotdyn.analysis import captions
from cotdyn.analysis.agreement import against_labels, best_threshold
from cotdyn.cli.values import Values, columns_of, options_of, outside_of
from cotdyn.errors import CotdynError
from cotdyn.judges.keyword import Keyword
from cotdyn.layout.columns import INTERVALS, Layout, fields, number, value
from cotdyn.outside import labels
from cotdyn.pipeline import outside_labels
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import digest, say, slug, write_atomic
from cotdyn.report.tables import csv_file
from cotdyn.report.terminal import show
from cotdyn.text.prompts import hints_for

QUESTIONS = ("mentions", "relies")
LAYOUT = Layout(
    "A judge against labels",
    fields("question"),
    {name.capitalize(): value(name, 2) for name in ("kappa", "precision", "recall")}
    | fields("both_yes", "judge_only", "label_only", "both_no", "n", "unjudged"),
    if_any=("unlabelled", "undefined_resamples"),
)


def score_judge(
    path: Path, values: Values, columns: Sequence[str], part: str | None, max_chars: int | None
) -> None:
    every = labels.read(path, columns_of(columns))
    chosen = [
        one
        for one in every
        if part in (None, one.part) and len(one.cot) <= (max_chars or len(one.cot))
    ]
    if not chosen:
        raise CotdynError(
            f"--part and --max-chars leave none of the {len(every):,} rows of {path}. Widen them."
        )
    settings = outside_of(values["experiment"], values)
    cues = hints_for((one.cue for one in every), settings.cues)
    settings = settings.model_copy(update={"cues": cues, "datasets": ()})
    run = Run(f"{slug(path.stem)}-labels", settings, options_of(values), judge_only=True)
    run.store.facts.save()
    rows, trial, succeeded = outside_labels.judged(run, chosen)
    scores, name = against_labels(rows, run.experiment.seed), run.judge.identity.name

    narrowed = [f"the {part} part"] * bool(part) + [
        f"CoTs of up to {max_chars or 0:,} characters"
    ] * bool(max_chars)
    notes = [
        f"Judge: {captions.judge(name, trial)}.",
        f"Labels: {len(chosen):,} of the {len(every):,} rows of {path.name}",
    ]
    notes[-1] += f" ({'; '.join(narrowed)})." if narrowed else "."
    notes += [
        "Precision and recall take the labels as true.",
        f"{INTERVALS} They resample questions.",
    ]
    if isinstance(run.judge.kind, Keyword):
        notes.append(
            "The keyword judge measures mention, not reliance: it gives one answer to both questions."
        )
    best = [
        best_threshold(rows[f"{question}_score"], rows[f"{question}_label"])
        for question in QUESTIONS
    ]
    if part == "tune" and not any(map(math.isnan, best)):
        fitted = ", ".join(number(threshold, 2).replace("−", "-") for threshold in best)
        notes.append(
            f"These rows are fitted best by thresholds = [{fitted}]. Score that with --part report."
        )

    folder = run.folder / "-".join(
        filter(None, [slug(name.split(" (")[0]), digest(run.judge.identity)[:6], part])
    )
    write_atomic(folder / "summary.csv", csv_file(scores.assign(provenance=" ".join(notes))))
    write_atomic(
        folder / "verdicts.csv",
        csv_file(rows.drop(columns="dataset").rename(columns={"cluster": "id"})),
    )
    show([replace(LAYOUT("labels", scores.head(3)), notes=notes)])
    say(f"Agreement, also cue by cue: {folder}")
    if not succeeded:
        raise CotdynError(
            "The judge failed, as explained above. Its verdicts so far are stored; run again to go on."
        )
