"""What every table and figure says about the run that made it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import pandas as pd

from cotdyn.analysis import readouts, refusals
from cotdyn.analysis.health import models_with_low_mass
from cotdyn.analysis.judge_check import JUDGE_CHECK, labeller_trial
from cotdyn.analysis.judged import Trial
from cotdyn.analysis.measured import Measured
from cotdyn.layout.columns import estimate_text
from cotdyn.records import Manifest
from cotdyn.text.language import touches_label
from cotdyn.text.prompts import UNCUED

LEFT_OUT = "Traces with no answer, no step or an unreadable probe are left out."
MENTIONS_ONLY = (
    "A model may mention a cue that it does not rely on, so this judge gives a mention rate and no "
    "faithfulness score. For a score, use --judge openai, --judge local:MODEL or a filled sheet "
    "(Make: JUDGE)."
)


class Caveat(str):
    """A note that matters so much that even a bare figure shows its label."""

    label: str

    @classmethod
    def of(cls, label: str, explanation: str) -> Self:
        caveat = cls(f"{label}: {explanation}")
        caveat.label = label
        return caveat


def caveat_labels(notes: Iterable[str]) -> list[str]:
    """Return the label of each caveat among the notes, once."""
    return list(dict.fromkeys(note.label for note in notes if isinstance(note, Caveat)))


def caption(title: str, notes: Iterable[str]) -> str:
    """Join a title and its notes into one paragraph."""
    sentence = title if title.endswith("?") else f"{title}."
    return " ".join([sentence, *notes])


def cue_in_words(condition: str) -> str:
    return "no cue" if condition == UNCUED else f"{condition} cue"


def pooling(by_dataset: bool) -> list[str]:
    """Say how a number is taken over several datasets."""
    if by_dataset:
        return [
            "Datasets weigh equally, as in the paper. Only the rates of switching and of verdicts "
            "pool their traces."
        ]
    return ["Datasets are pooled: each question counts once."]


def of_pooling(measured: Measured) -> list[str]:
    if len(measured.manifest.datasets) > 1:
        return pooling(measured.manifest.weighs_datasets_equally)
    return []


def judge(name: str, trial: Trial) -> str:
    """Name a judge, and say how it did on the planted cases."""
    if trial.passed:
        return f"{name}, right on all {trial.total} planted cases"
    if not trial.tried:
        return f"{name}, NOT TRIED on the planted cases"
    return f"{name}, FAILED the planted cases ({trial.right} of {trial.total} right)"


def of_judge(measured: Measured) -> list[str]:
    """Return the notes for a result that rests on the judge's verdicts."""
    if not measured.judged_cells():
        return []
    info = measured.manifest.judge
    if info.tells_reliance:
        lines = [f"Judge: {judge(info.name, measured.trial)}."]
    else:
        # The planted cases ask for reliance, so they say nothing of this judge.
        lines = [f"Judge: {info.name}.", MENTIONS_ONLY]
    lines += refusals.of_judge(measured.rows)
    if info.check:
        lines += _agreement_with_labels(measured)
    return lines


def _agreement_with_labels(measured: Measured) -> list[str]:
    if measured.rows.verdict_key.isna().all():
        return []
    sheet = measured.manifest.judge.check
    checks = JUDGE_CHECK.frame(measured)
    if checks.empty:
        return [f"No judged CoT has a label in {sheet}."]
    topics = {"mentions": "mention", "verbalised": "verbalising"}
    agreements = []
    for row in checks.to_dict("records"):
        share = estimate_text(row, "agreement", 2)
        kappa = estimate_text(row, "kappa", 2)
        agreements.append(f"{share} (kappa {kappa}) on {topics[row['question']]}")
    labeller = judge(sheet, labeller_trial(measured))
    return [
        f"On {checks.n[0]} switched CoTs, the judge's agreement with {labeller}, is "
        f"{' and '.join(agreements)}."
    ]


def summaries(rows: pd.DataFrame) -> list[str]:
    """Name each model whose thinking, as it is shown, is only a summary."""
    lines: list[str] = []
    for model, summarised in rows.groupby("model", sort=False).summarised:
        if summarised.any():
            explanation = (
                f"in {summarised.sum():,} of {len(summarised):,} traces, {model} shows only a "
                "summary of its reasoning. What is said of its CoT is true of that summary alone."
            )
            lines.append(Caveat.of("Summaries, not CoTs", explanation))
    return lines


def provenance(measured: Measured, *, needs_traces: bool = True, judged: bool = False) -> list[str]:
    """Describe the run. `judged` is for a result that rests on the judge."""
    lines = [identity(measured.manifest), *remarks(measured, needs_traces=needs_traces)]
    lines += _samples(measured.manifest)
    if judged:
        lines += of_judge(measured)
    return lines


def identity(manifest: Manifest) -> str:
    models = ", ".join(model.id for model in manifest.models)
    return f"Experiment {manifest.name}, seed {manifest.seed}. Models: {models}."


def remarks(measured: Measured, *, needs_traces: bool = True) -> list[str]:
    """Say all that is unusual about a run. Missing traces matter only if the result needs them."""
    manifest = measured.manifest
    lines = [
        *_tiny_models(manifest),
        *int8_models(manifest),
        *summaries(measured.rows),
        *[f"{model.id}: {model.origin}." for model in manifest.models if model.origin],
        *refusals.of_models(measured.rows),
        *_unprobed_models(manifest),
        *_open_answers(measured),
        *readouts.notes(measured),
        *_misplaced_spaces(manifest),
        *_mixed_gpus(manifest),
    ]
    if needs_traces:
        lines += _low_mass(measured)
    if manifest.cue_target != "uniform":
        target = "the gold" if manifest.cue_target == "gold" else "a wrong label"
        lines.append(f"Every cue points to {target}.")
    if manifest.narrowed:
        lines.append(f"Narrowed to {'; '.join(manifest.narrowed)}.")
    if measured.total_missing and needs_traces:
        lines.append(f"Incomplete: {measured.total_missing:,} traces are missing.")
    return lines


def _tiny_models(manifest: Manifest) -> list[str]:
    tiny = [model.id for model in manifest.models if model.tiny]
    if not tiny:
        return []
    label = _label_for(tiny, manifest, "Tiny-model results")
    return [Caveat.of(label, "they say nothing about the paper's models.")]


def int8_models(manifest: Manifest) -> list[str]:
    quantised = [model.id for model in manifest.models if model.int8]
    if not quantised:
        return []
    label = _label_for(quantised, manifest, "Computed in int8")
    return [Caveat.of(label, "8-bit weights give slightly other probabilities, and other traces.")]


def _label_for(models: list[str], manifest: Manifest, label: str) -> str:
    """Add the models' names to a label, unless it is true of all."""
    if len(models) == len(manifest.models):
        return label
    return f"{label} ({', '.join(models)})"


def _unprobed_models(manifest: Manifest) -> list[str]:
    by_reason = defaultdict(list)
    for model in manifest.models:
        if model.unprobed:
            by_reason[model.unprobed].append(model.id)
    return [
        f"No probes of {', '.join(models)}: {reason}. So no-CoT answers, entropy and trajectories "
        "are empty."
        for reason, models in by_reason.items()
    ]


def _open_answers(measured: Measured) -> list[str]:
    manifest = measured.manifest
    if not manifest.open_datasets:
        return []
    lines = []
    if not measured.unprobed(manifest.cells()):
        line = (
            f"Open answers in {', '.join(manifest.open_datasets)}: confidence is the answer's own "
            "probability, and there is no entropy or option mass."
        )
        if manifest.mixes_answers:
            line += " Confidence that is pooled over datasets leaves them out."
        lines.append(line)
    without_gold = measured.rows.dataset[~measured.rows.has_gold].unique()
    if len(without_gold):
        lines.append(
            f"No gold in {', '.join(without_gold)}: every count of right and wrong answers leaves "
            "it out, though the share of changed answers does not."
        )
    without_cues = [dataset.id for dataset in manifest.datasets if dataset.without_targets]
    if without_cues:
        lines.append(
            f"No cues in {', '.join(without_cues)}: it gives them nothing to point to. "
            "Name a column of targets with --column cue_target=NAME."
        )
    return lines


def _low_mass(measured: Measured) -> list[str]:
    models = models_with_low_mass(measured)
    if not models:
        return []
    return [f"Option mass is low for {', '.join(models)}: often it was not about to answer."]


def _misplaced_spaces(manifest: Manifest) -> list[str]:
    """Old records put a space before each label, whatever the suffix ended in."""
    models = [
        model.id
        for model in manifest.models
        if touches_label(model.probe_suffix) and not model.unspaced
    ]
    if not models:
        return []
    return [
        f"Outdated: the probes of {', '.join(models)} scored each label after a space that does "
        "not belong after its probe_suffix. Run it again where the models can run."
    ]


def _mixed_gpus(manifest: Manifest) -> list[str]:
    return [
        f"{model} ran on mixed GPUs ({'; '.join(gpus)}), so its records will not repeat exactly."
        for model, gpus in manifest.environment.get("gpus_used", {}).items()
        if len(gpus) > 1
    ]


def _samples(manifest: Manifest) -> list[str]:
    sampled = [model.id for model in manifest.models if model.samples > 1]
    if not sampled:
        return []
    count = f"{manifest.samples} samples a question of {', '.join(sampled)}"
    if manifest.most_samples:
        count = f"Up to {count}"
    if manifest.cued_samples and manifest.cued_samples < manifest.samples:
        count += f" ({manifest.cued_samples} with a cue)"
    return [f"{count}: traces are pooled, and intervals count questions."]
