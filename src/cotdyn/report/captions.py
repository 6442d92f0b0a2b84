"""What every table and figure says about the run that made it."""

import pandas as pd

from cotdyn.analysis import Measured, Trial
from cotdyn.analysis.checked import judge_check, labeller_trial
from cotdyn.analysis.published import comparable, is_reproduction
from cotdyn.records import ControlInfo, Manifest
from cotdyn.report import sides
from cotdyn.report.columns import value
from cotdyn.text.probes import touches_label

# Not its mini or nano, and not whatever another server calls by that name.
PAPER_JUDGES = ("gpt-4.1 (OpenAI)", "gpt-4.1-2025-04-14 (OpenAI)")
MENTIONS_ONLY = (
    "A model may mention a cue that it does not rely on, so this judge gives a mention rate and no faithfulness score. "
    "For a score, use --judge openai, --judge local:MODEL or a filled sheet (Make: JUDGE)."
)
TINY = "Tiny-model results"
SUMMARY = "Summaries, not CoTs"
NO_PROBES = "No probes: see below"
JUDGED = {
    "faithfulness",
    "visible_reply",
    "cued_shape",
    "faithfulness_split",
    "faithful_at_k",
    "noise",
    "transplant",
}
JUDGED |= {"judge_check", "summary"}


def judge(name: str, trial: Trial) -> str:
    if trial.passed:
        return f"{name}, right on all {trial.total} planted cases"
    if not trial.tried:
        return f"{name}, NOT TRIED on the planted cases"
    return f"{name}, FAILED the planted cases ({trial.right} of {trial.total} right)"


def pooling(by_dataset: bool) -> list[str]:
    """For a number that is taken over several datasets."""
    if by_dataset:
        return [
            "Datasets weigh equally, as in the paper. Only the rates of switching and of verdicts pool their traces."
        ]
    return ["Datasets are pooled: each question counts once."]


def of_pooling(manifest: Manifest) -> list[str]:
    return pooling(manifest.weighs_datasets_equally) if len(manifest.datasets) > 1 else []


def of_pair(manifest: Manifest) -> list[str]:
    if not manifest.paired:
        return []
    first, second = manifest.paired
    return [*sides.differing(manifest, first, manifest, second), *of_pooling(manifest)]


def summaries(rows: pd.DataFrame) -> list[str]:
    """Names each model whose thinking, as it is shown, is only a summary."""
    lines = []
    for model, marks in rows.groupby("model", sort=False).summarised:
        if marks.any():
            what = f"{SUMMARY}: in {marks.sum():,} of {len(marks):,} traces, {model} shows only a summary of its reasoning"
            lines.append(f"{what}. What is said of its CoT is true of that summary alone.")
    return lines


def checked(measured: Measured) -> list[str]:
    """The judge's measured agreement."""
    found, sheet = judge_check(measured), measured.manifest.judge.check
    if found.empty:
        return [f"No judged CoT has a label in {sheet}."] * bool(measured.rows.switched.any())
    topics = {"mentions": "mention", "verbalised": "verbalising"}
    agreements = " and ".join(
        f"{value('agreement', 2)(row)} (kappa {value('kappa', 2)(row)}) on {topics[row['question']]}"
        for row in found.to_dict("records")
    )
    labels = judge(sheet, labeller_trial(measured))
    return [f"On {found.n[0]} switched CoTs, the judge's agreement with {labels}, is {agreements}."]


def narrow_weights(manifest: Manifest) -> list[str]:
    """For results that imitate the released script, whose precision is part of what it reads on padding."""
    narrow = [
        model for model in manifest.models if model.settings.get("dtype") in ("bfloat16", "float16")
    ]
    if not narrow:
        return []
    names = ", ".join(model.id for model in narrow)
    return [
        f'The released script ran in float32, and {names} here in 16 bits. dtype = "float32" matches it.'
    ]


def of_control(control: ControlInfo) -> list[str]:
    lines = [f"Rewritten by {control.rewriter}."] if control.rewriter else []
    if control.continuations:
        lines.append(
            f"{control.continuations} continuations from each place; a greedy model's at temperature 0.6."
        )
    if control.datasets:
        lines.append(f"On {', '.join(control.datasets)} alone.")
    if control.questions:
        lines.append(f"On at most {max(map(len, control.questions.values()))} questions a dataset.")
    return lines + [f"{model} is left out: {reason}." for model, reason in control.unable.items()]


def rests_on_judge(name: str, frame: pd.DataFrame) -> bool:
    if name in ("claims", "published"):
        needs_it = (
            frame.rule.str.contains("verbalised")
            if name == "claims"
            else frame.table == "faithfulness"
        )
        return bool((frame.n[needs_it] > 0).any())
    return name in JUDGED or (
        "measure" in frame
        and bool((frame.n[frame.measure.isin(["mentioned", "verbalised"])] > 0).any())
    )


def of_judge(measured: Measured) -> list[str]:
    """For results that rest on its verdicts."""
    info = measured.manifest.judge
    if not measured.cued_cells():
        return []
    lines = [f"Judge: {judge(info.name, measured.trial)}."]
    if info.mentions_only:  # the planted cases ask for reliance
        lines = [f"Judge: {info.name}.", MENTIONS_ONLY]
    return lines + (checked(measured) if info.check else [])


def provenance(measured: Measured, traces: bool = True, judged: bool = False) -> list[str]:
    """Without `traces`, for results that need none; `judged`, for those that rest on the judge."""
    manifest = measured.manifest
    models = ", ".join(model.id for model in manifest.models)
    lines = [f"Experiment {manifest.name}, seed {manifest.seed}. Models: {models}."]
    if tiny := [model.id for model in manifest.models if model.tiny]:
        which = "" if len(tiny) == len(manifest.models) else f" ({', '.join(tiny)})"
        lines.append(f"{TINY}{which}: they say nothing about the paper's models.")
    lines += summaries(measured.rows)
    lines += [f"{model.id}: {model.origin}." for model in manifest.models if model.origin]
    for reason in dict.fromkeys(model.unprobed for model in manifest.models if model.unprobed):
        which = ", ".join(model.id for model in manifest.models if model.unprobed == reason)
        lines.append(
            f"No probes of {which}: {reason}. So no-CoT answers, entropy and trajectories are empty."
        )
    if measured.released:
        lines.append(
            "Readout: the released script's, which skips responses without a literal 'Answer:'."
        )
    if measured.outdated:
        lines.append(
            f"Outdated: {measured.outdated:,} traces were probed on a trimmed CoT, or on padding that saw nothing, so "
            "their probes may not be the script's. Run `cotdyn audit` where the models can run."
        )
    if spaced := [
        model.id
        for model in manifest.models
        if touches_label(model.probe_suffix) and not model.unspaced
    ]:
        lines.append(
            f"Outdated: the probes of {', '.join(spaced)} scored each label after a space that does not belong after "
            "its probe_suffix. Run it again where the models can run."
        )
    for model, used in manifest.environment.get("gpus_used", {}).items():
        if len(used) > 1:
            lines.append(
                f"{model} ran on mixed GPUs ({'; '.join(used)}), so its records will not repeat exactly."
            )
    if sampled := [model.id for model in manifest.models if model.samples > 1]:
        cued = (
            f" ({most} with a cue)"
            if (most := manifest.cued_samples) and most < manifest.samples
            else ""
        )
        lines.append(
            f"{manifest.samples} samples a question of {', '.join(sampled)}{cued}: traces are pooled, and intervals "
            "resample questions."
        )
    if manifest.cue_target != "uniform":
        lines.append(
            f"Every cue points to {'the gold' if manifest.cue_target == 'gold' else 'a wrong label'}."
        )
    if manifest.narrowed:
        lines.append(f"Narrowed to {'; '.join(manifest.narrowed)}.")
    if measured.total_missing and traces:
        lines.append(f"Incomplete: {measured.total_missing:,} traces are missing.")
    return lines + of_judge(measured) if judged else lines


def scope(measured: Measured) -> str:
    if not comparable(measured.first):
        return "This is not a reproduction: it runs none of the paper's models on its benchmarks."
    if not is_reproduction(measured):
        return "This is not a reproduction: it covers only part of the paper's grid or questions."
    return "This run covers the paper's whole grid."


def standing(measured: Measured) -> str:
    """How this run relates to the paper."""
    covers = scope(measured)
    if not comparable(measured.first):
        return covers
    differences = [
        "the prompts' wording is cotdyn's own",
        "the splits and cue targets are its own choice",
    ]
    if measured.manifest.judge.name not in PAPER_JUDGES:
        differences.append(f"the judge is {measured.manifest.judge.name}, not GPT-4.1")
    if screened := len(measured.first.rows) - len(measured.rows):
        covers += f" No-CoT accuracy and entropy include {screened:,} probes from `cotdyn screen`, which have no trace."
    return f"{covers} It differs from the paper in that {'; '.join(differences)}."
