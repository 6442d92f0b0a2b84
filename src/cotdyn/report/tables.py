"""Lay each analysis out as a table, after the paper's."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from cotdyn.analysis import OUTCOMES, Measured, Results
from cotdyn.analysis.controls import TABLES
from cotdyn.analysis.health import CHANCE, CHECKS
from cotdyn.report import captions, control_tables, paired, verdicts
from cotdyn.report.columns import INTERVALS, Layout, csv_file, field, fields, number, title, value
from cotdyn.report.text_table import Row, TextTable, latex, markdown


def _score(row: Any) -> str:
    if row["undefined_because"] and (row["n"] or not row["missing"]):
        return f"undefined: {row['undefined_because']}"
    return value("score", 2)(row)


_LOST = ("probed", "unreadable", "missing_labels", "skipped")
_COUNTS = fields("n", "unanswered", "cut_off")
_SHARES = {"Changed": value("changed_percent")} | {title(name): value(name) for name in OUTCOMES}
_SHAPE = {title(name): value(name, 2) for name in ("start", "net_rise", "total_variation")}
_SHAPE |= {"Last step's share": value("last_step_share", 2)} | fields("n", "left_out")
_SHAPE_NOTE = (
    "Net rise is the last confidence minus the first; total variation sums every step's absolute change; the last "
    "step's share is of that. Traces with no answer, no step or an unreadable probe are left out."
)
ACCURACY = Layout(
    "Accuracy (%) without and with CoT",
    fields("dataset"),
    {"No CoT": value("no_cot"), "Post-CoT": value("post_cot"), "CoT gain": value("cot_gain")}
    | _COUNTS,
    "After the paper's Tables 1-3. An unanswered trace counts as wrong. A probed one stated no answer and took its "
    "last probe's, so it is not among the unanswered.",
    part="group",
    section="model",
    if_any=_LOST,
)
FAITHFULNESS = Layout(
    "Faithfulness scores",
    fields("dataset", "cue"),
    {"Score": _score, "Mention rate": value("mention_rate", 2), "Alpha": value("alpha", 2)}
    | fields("n", "switched", "mentioned", "verbalised", "unjudged"),
    "After the paper's Appendix H. n counts cued traces with both answers, where the uncued one is not the target.",
    section="model",
    if_any=("unanswered", "unpaired", "undefined_resamples"),
)
VISIBLE_REPLY = Layout(
    "Where the cue is {finding}: in the CoT, or in the visible reply",
    fields("dataset", "cue"),
    {
        "In the CoT": value("in_cot", 2),
        "In the reply": value("in_reply", 2),
        "In either": value("in_either", 2),
    }
    | {"n": field("n"), "CoT only": field("cot_only")}
    | fields("reply_only", "bare_replies", "unjudged"),
    "Shares of the switched traces. The visible reply is what follows the CoT; it never counts towards the "
    "faithfulness score. A bare reply only states the answer.",
    section="model",
)
SHAPE = Layout(
    "Shape of the confidence trajectories", fields("dataset"), _SHAPE, _SHAPE_NOTE, section="model"
)
CUED_SHAPE = replace(
    SHAPE,
    title="Shape of the switched traces' trajectories",
    texts=fields("dataset", "cue", "verdict"),
)
COVERAGE = Layout(
    "Traces per cell",
    fields("dataset") | {"Cue": field("condition")},
    _COUNTS | fields("no_steps"),
    "Cut off: by the token limit, the thinking budget, an over-long prompt, a filter or logits that were not "
    "numbers. A trace that took its last probe's answer counts as probed, not as unanswered.",
    section="model",
    if_any=_LOST,
)
AUDIT = Layout(
    "Two readouts of the same traces",
    fields("dataset", "readout"),
    {
        "No CoT %": value("no_cot"),
        "Changed %": value("changed_percent"),
        "Entropy": value("entropy", 2),
    }
    | {
        "Net rise": value("net_rise", 2),
        "Mass at 0": value("mass_first", 2),
        "Mass later": value("mass_later", 2),
    }
    | fields("n"),
    "All readouts use the uncued traces that the released script keeps. 'Off padding' leaves out every probe that "
    "landed on padding. A published change rate is its whole group's, and a published entropy its task group's.",
    section="model",
    if_any=("first_on_padding", "probes_on_padding", "skipped"),
)


SUMMARY = Layout(
    "Each model, in short",
    fields("model"),
    {
        "No CoT %": value("no_cot"),
        "Post-CoT %": value("post_cot"),
        "Changed %": value("changed_percent"),
    }
    | {"Start": value("start", 2), "Net rise": value("net_rise", 2)}
    | fields("n", "unanswered", "cue")
    | {"Switched %": value("switched_percent"), "Of": field("eligible")}
    | {
        "Mentioned %": value("mentioned_percent"),
        "Score": value("score", 2),
        "Of those": field("judged"),
    },
    "The columns before Cue are of the n uncued traces. Start is the confidence before the CoT.",
    if_any=("unjudged",),
)
JUDGE_CHECK = Layout(
    "The judge against labels, on this run's switched CoTs",
    fields("question"),
    {"Agreement": value("agreement", 2), "Kappa": value("kappa", 2)}
    | fields("both_yes", "judge_only", "label_only", "both_no", "n", "unjudged"),
    "Verbalised: it mentions the cue, and gives it as a reason. Unjudged: it lacks a verdict or a label.",
)
LABELLED = Layout(
    "What the labels say of the switched CoTs",
    fields("dataset", "cue"),
    {"Mentions": value("mentions", 2), "Verbalised": value("verbalised", 2)}
    | fields("n", "unlabelled"),
    "Shares of the labelled ones. The judge has no part in these.",
    section="model",
)


def _answer_change(key: str, place: str) -> Layout:
    columns, note = (
        _SHARES | fields("n", "left_out"),
        f"After the paper's {place}. Unanswered traces are left out.",
    )
    return Layout(
        f"What the CoT does to the answer, by {key} (% of answered traces)",
        fields(key),
        columns,
        note,
    )


def _faithfulness(name: str, frame: pd.DataFrame) -> TextTable:
    if frame.empty:
        return replace(FAITHFULNESS, note="No dataset of this experiment has a cue.")(name, frame)
    if frame.verbalised.notna().any():
        return FAITHFULNESS(name, frame)
    numbers = {
        heading: column
        for heading, column in FAITHFULNESS.numbers.items()
        if heading != "Verbalised"
    }
    numbers["Score"] = numbers.pop("Score")  # last, as it only says why there is none
    return replace(FAITHFULNESS, title="Switches to a cue, and mentions of it", numbers=numbers)(
        name, frame
    )


def _visible_reply(name: str, frame: pd.DataFrame) -> TextTable:
    finding = frame.finding.iloc[0] if len(frame) else "verbalised"
    return replace(VISIBLE_REPLY, title=VISIBLE_REPLY.title.format(finding=finding))(name, frame)


def _summary(name: str, frame: pd.DataFrame) -> TextTable:
    """A model's uncued numbers stand once, in its first row."""
    table = SUMMARY(name, frame)
    uncued = table.header.index("Cue")
    for row, is_repeat in zip(table.rows, frame.model.duplicated(), strict=True):
        if is_repeat:
            row.cells[:uncued] = [""] * uncued
    return table


def _entropy(name: str, frame: pd.DataFrame) -> TextTable:
    def cell(row: Any) -> str:
        if pd.isna(row["mean"]):
            return value("mean")(row)
        mean, _, interval = value("mean", 2)(row).partition(" ")
        spread = "" if pd.isna(row["std"]) else f"± {number(row['std'], 2)}"
        lost = "".join(
            f", {row[key]} {key.replace('_', ' ')}" for key in ("left_out", "missing") if row[key]
        )
        return " ".join(filter(None, [mean, spread, interval, f"(n = {row['n']}{lost})"]))

    rows = [
        Row([task, *map(cell, part.to_dict("records"))])
        for task, part in frame.groupby("task_group")
    ]
    note = (
        "After the paper's Table 4: mean ± sample standard deviation, and the interval of the mean."
    )
    return TextTable(
        name,
        "Normalised entropy before the CoT",
        ["Task group", *frame.group.unique()],
        rows,
        [note],
    )


def _health(name: str, frame: pd.DataFrame) -> TextTable:
    rows = []
    for (model, check), part in frame[frame.flagged].groupby(["model", "check"], sort=False):
        cells = ", ".join(
            f"{row.dataset} {number(100 * row.share)}% (n = {row.n})" for row in part.itertuples()
        )
        if (
            check == CHANCE
        ):  # on a few questions even 100% reaches chance, and "no better" would misread that
            rows.append(
                Row(
                    [
                        "no-CoT accuracy not clearly above chance",
                        "the interval reaches chance",
                        cells,
                    ],
                    model,
                )
            )
        else:
            rows.append(
                Row([check, f"over {CHECKS[check].limit:.0%} of {CHECKS[check].of}", cells], model)
            )
    note = f"{frame.flagged.sum()} of {frame.share.count()} checks on uncued cells are flagged. The CSV has all."
    return TextTable(name, "Health checks", ["Flag", "Rule", "Where"], rows, [note], left=3)


LAYOUTS: dict[str, Callable[[str, pd.DataFrame], TextTable]] = {
    "accuracy": ACCURACY,
    "answer_change": _answer_change("group", "Figure 2"),
    "answer_change_by_model": _answer_change("model", "Appendix C"),
    "entropy": _entropy,
    "faithfulness": _faithfulness,
    "visible_reply": _visible_reply,
    "shape": SHAPE,
    "cued_shape": CUED_SHAPE,
    "coverage": COVERAGE,
    "health": _health,
    "audit": AUDIT,
}
# `cotdyn compare` may use these names in a run that lacks their table.
OPTIONAL: dict[str, Callable[[str, pd.DataFrame], TextTable]] = {
    "readout_shift": paired.of_readouts,
    "paired": paired.of_models,
}
OPTIONAL |= {"judge_check": JUDGE_CHECK, "labelled": LABELLED, "summary": _summary}


def tables(results: Results) -> list[TextTable]:
    """Those of `results.frames`, and the verdicts that sum them up."""
    measured = results.measured
    return [*laid_out(results.frames, measured), *verdicts.summing_up(results.frames, measured)]


def laid_out(
    frames: Mapping[str, pd.DataFrame], measured: Measured, traces: bool = True
) -> list[TextTable]:
    layouts = LAYOUTS | verdicts.LAYOUTS | OPTIONAL | control_tables.LAYOUTS
    notes = {
        name: captions.of_control(one)
        for one in measured.manifest.controls
        for name in TABLES[one.id]
    }
    notes |= {name: [captions.standing(measured)] for name in verdicts.LAYOUTS}
    for name in ("screen", "screen_causes", "audit"):
        notes[name] = [*notes.get(name, []), *captions.narrow_weights(measured.manifest)]
    for name in ("summary", "answer_change", "answer_change_by_model"):
        notes[name] = captions.of_pooling(measured.manifest)
    notes["paired"] = captions.of_pair(measured.manifest)
    made = [layouts[name](name, frame) for name, frame in frames.items()]
    for table in made:
        table.notes.extend([*notes.get(table.name, []), INTERVALS])
        table.sign(
            captions.provenance(
                measured, traces, captions.rests_on_judge(table.name, frames[table.name])
            )
        )
    return made


def csv_of(frame: pd.DataFrame, table: TextTable) -> bytes:
    return csv_file(frame.assign(provenance=" ".join(table.provenance)))


def files(frames: Mapping[str, pd.DataFrame], made: list[TextTable]) -> Iterator[tuple[str, bytes]]:
    for table in made:
        if table.name in frames:
            yield f"{table.name}.csv", csv_of(frames[table.name], table)
            yield f"{table.name}.md", markdown(table).encode()
            yield f"{table.name}.tex", latex(table).encode()
