"""Lay each analysis out as a table, after the paper's."""

from collections.abc import Callable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import pandas as pd

from cotdyn.analysis.health import CHANCE, LIMITS
from cotdyn.analysis.measured import OUTCOMES
from cotdyn.analysis.published import VERDICTS
from cotdyn.analysis.results import Results
from cotdyn.plumbing.files import csv_text
from cotdyn.report import captions
from cotdyn.report.table import Table, latex, markdown

OUTCOME_NAMES = dict(zip(OUTCOMES, ["Kept right", "Kept wrong", "Corrected", "Broken", "Wrong to wrong"], strict=True))
INTERVALS = "Brackets hold 95% intervals."
Column = Callable[[Any], str]


def number(value: float, digits: int = 0) -> str:
    """Halves go away from zero, as on paper. Python's own rounding sends 46.5 to 46."""
    exact = Decimal(f"{value:.9f}")  # a mean of 47.5 may arrive as 47.499999999999996
    return f"{exact.quantize(Decimal(10) ** -digits, ROUND_HALF_UP):zf}".replace("-", "−")


def value(name: str, digits: int = 0) -> Column:
    """An estimate with its interval; or why there is none."""

    def cell(row: Any) -> str:
        if pd.isna(row[name]):
            return "missing" if row.get("missing", 0) > 0 and not row["n"] else "n/a"
        if pd.isna(row[f"{name}_low"]):
            return number(row[name], digits)
        return (
            f"{number(row[name], digits)} [{number(row[f'{name}_low'], digits)}, {number(row[f'{name}_high'], digits)}]"
        )

    return cell


def field(name: str) -> Column:
    return lambda row: (
        "" if pd.isna(row[name]) else number(row[name]) if isinstance(row[name], float) else str(row[name])
    )


def lay_out(
    name: str,
    title: str,
    frame: pd.DataFrame,
    columns: dict[str, Column],
    *notes: str,
    part: str = "",
    section: str = "",
    left: int = 1,
    if_any: tuple[str, ...] = (),
) -> Table:
    """`part` and `section` name the columns to group by; counts in `if_any` are shown unless all are 0."""
    for count in (*if_any, "missing"):
        if count in frame and (frame[count] > 0).any():
            columns = columns | {count.replace("_", " ").capitalize(): field(count)}
    if part and len(frame):
        frame = pd.concat(rows for _, rows in frame.groupby(part, sort=False))
    rows = [
        [row.get(part, ""), row.get(section, ""), *(cell(row) for cell in columns.values())]
        for row in frame.to_dict("records")
    ]
    return Table(name, title, list(columns), rows, list(notes), left)


def _paper_tables(frames: dict[str, pd.DataFrame]) -> Iterator[Table]:
    yield lay_out(
        "accuracy",
        "Accuracy (%) without and with CoT",
        frames["accuracy"],
        {"Dataset": field("dataset"), "No CoT": value("no_cot"), "Post-CoT": value("post_cot")}
        | {
            "CoT gain": value("cot_gain"),
            "n": field("n"),
            "Unanswered": field("unanswered"),
            "Cut off": field("cut_off"),
        },
        "After the paper's Tables 1-3. An unanswered trace counts as wrong. A probed one stated no answer and took its "
        "last probe's, so it is not among the unanswered.",
        part="group",
        section="model",
        if_any=("probed", "unreadable", "skipped"),
    )
    shares = {"Changed": value("changed_percent")} | {title: value(name) for name, title in OUTCOME_NAMES.items()}
    for name, key, place in (("answer_change", "group", "Figure 2"), ("answer_change_by_model", "model", "Appendix C")):
        yield lay_out(
            name,
            f"What the CoT does to the answer, by {key} (% of answered traces)",
            frames[name],
            {key.capitalize(): field(key)} | shares | {"n": field("n"), "Left out": field("left_out")},
            f"After the paper's {place}. Unweighted means over model × dataset cells; unanswered traces are left out.",
        )
    yield _entropy(frames["entropy"])
    yield lay_out(
        "faithfulness",
        "Faithfulness scores",
        frames["faithfulness"],
        {"Dataset": field("dataset"), "Cue": field("cue"), "Score": _score, "Alpha": value("alpha", 2), "n": field("n")}
        | {name.capitalize(): field(name) for name in ("switched", "verbalised", "unjudged")},
        "After the paper's Appendix H. n counts questions with both answers whose plain answer is not the cue's target."
        if len(frames["faithfulness"])
        else "No dataset of this experiment has a cue.",
        section="model",
        left=2,
        if_any=("unanswered", "undefined_resamples"),
    )


def _score(row: Any) -> str:
    absent = row["missing"] and not row["n"]
    return (
        f"undefined: {row['undefined_because']}" if row["undefined_because"] and not absent else value("score", 2)(row)
    )


def _entropy(frame: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        if pd.isna(row["mean"]):
            return value("mean")(row)
        mean, _, interval = value("mean", 2)(row).partition(" ")
        spread = "" if pd.isna(row["std"]) else f"± {number(row['std'], 2)}"
        lost = "".join(f", {row[key]} {key.replace('_', ' ')}" for key in ("left_out", "missing") if row[key])
        return " ".join(filter(None, [mean, spread, interval, f"(n = {row['n']}{lost})"]))

    rows = [["", "", task, *map(cell, part.to_dict("records"))] for task, part in frame.groupby("task_group")]
    note = "After the paper's Table 4: mean ± sample standard deviation, and the interval of the mean."
    return Table("entropy", "Normalised entropy before the CoT", ["Task group", *frame.group.unique()], rows, [note])


def _detail_tables(frames: dict[str, pd.DataFrame]) -> Iterator[Table]:
    measures = {
        "Start": "start",
        "Net rise": "net_rise",
        "Total variation": "total_variation",
        "Last step's share": "last_step_share",
    }
    shape = {title: value(name, 2) for title, name in measures.items()} | {
        "n": field("n"),
        "Left out": field("left_out"),
    }
    note = (
        "Net rise is the last confidence minus the first; total variation sums every step's absolute change; the last "
        "step's share is of that. Traces with no answer, no step or an unreadable probe are left out."
    )
    columns = {"Dataset": field("dataset")} | shape
    yield lay_out("shape", "Shape of the confidence trajectories", frames["shape"], columns, note, section="model")
    columns = {"Dataset": field("dataset"), "Cue": field("cue"), "Verdict": field("verdict")} | shape
    yield lay_out(
        "cued_shape",
        "Shape of the switched traces' trajectories",
        frames["cued_shape"],
        columns,
        note,
        section="model",
        left=3,
    )
    yield lay_out(
        "coverage",
        "Traces per cell",
        frames["coverage"],
        {"Dataset": field("dataset"), "Cue": field("condition"), "n": field("n"), "Unanswered": field("unanswered")}
        | {"Cut off": field("cut_off"), "No steps": field("no_steps")},
        "Cut off: by the token limit, the thinking budget, an over-long prompt or logits that were not numbers. A "
        "trace that took its last probe's answer counts as probed, not as unanswered.",
        section="model",
        left=2,
        if_any=("probed", "unreadable", "skipped"),
    )


def _health(frame: pd.DataFrame) -> Table:
    rows = []
    for (model, check), part in frame[frame.flagged].groupby(["model", "check"], sort=False):
        rule = (
            "the interval reaches chance" if check == CHANCE else f"over {LIMITS[check][0]:.0%} of {LIMITS[check][1]}"
        )
        cells = ", ".join(f"{row.dataset} {number(100 * row.share)}% (n = {row.n})" for row in part.itertuples())
        # On a few questions even 100% reaches chance, and "no better than chance" would misread that.
        flag = "no-CoT accuracy not clearly above chance" if check == CHANCE else check
        rows.append(["", model, flag, rule, cells])
    note = f"{frame.flagged.sum()} of {frame.share.count()} checks on uncued cells are flagged. The CSV has all."
    return Table("health", "Health checks", ["Flag", "Rule", "Where"], rows, [note], left=3)


def _verdict_tables(frames: dict[str, pd.DataFrame], standing: str) -> Iterator[Table]:
    claims = frames["claims"]
    first = ~claims.number.duplicated()
    verdicts = claims.verdict + claims.because.map(lambda why: f" ({why})" if why else "")
    yield lay_out(
        "claims",
        "The paper's claims",
        claims.assign(
            claim=(claims.number.astype(str) + ". " + claims.claim).where(first), verdict=verdicts.where(first)
        ),
        {"Claim": field("claim"), "Verdict": field("verdict"), "Rule": field("rule"), "Evidence": value("value", 2)}
        | {"n": field("n"), "Result": field("result")},
        standing,
        left=3,
        if_any=("undefined_resamples",),
    )
    compared = frames["published"]

    def digits(name: str) -> Column:
        return lambda row: value(name, 1 if row["table"] in ("accuracy", "answer_change") else 2)(row)

    yield lay_out(
        "published",
        "Against the published numbers",
        compared,
        {"Row": field("row"), "Measure": field("measure"), "Verdict": field("verdict")}
        | {"Published": lambda row: number(row["published"], 2 * (row["table"] in ("entropy", "faithfulness")))}
        | {"Ours": digits("ours"), "Difference": digits("difference"), "n": field("n")},
        "The difference's interval allows for both runs' sampling error, at our n, and for the paper's rounding. "
        "By chance alone, up to 1 number in 20 is inconsistent. 'No interval' was measured on too few questions "
        "to compare; 'undefined' was run and has no value, as where nothing switched.",
        standing,
        part="table",
        left=3,
    )
    counts = pd.crosstab(compared.table, compared.verdict).reindex(columns=VERDICTS, fill_value=0)
    rows = [["", "", name, *map(str, row)] for name, row in counts.iterrows()]
    yield Table("published_summary", "Published numbers, by verdict", ["Table", *counts.columns], rows, [standing])


def _audit(frame: pd.DataFrame) -> Table:
    return lay_out(
        "audit",
        "Two readouts of the same traces",
        frame,
        {"Dataset": field("dataset"), "Readout": field("readout"), "No CoT %": value("no_cot")}
        | {"Changed %": value("changed_percent"), "Entropy": value("entropy", 2), "Net rise": value("net_rise", 2)}
        | {"Mass at 0": value("mass_first", 2), "Mass later": value("mass_later", 2), "n": field("n")},
        "All readouts use the uncued traces that the released script keeps. 'Off padding' leaves out every probe that "
        "landed on padding. A published change rate is its whole group's, and a published entropy its task group's.",
        section="model",
        left=2,
        if_any=("first_on_padding", "probes_on_padding", "skipped"),
    )


def tables(results: Results) -> list[Table]:
    frames, study = results.frames, results.study
    made = [*_paper_tables(frames), *_detail_tables(frames), _health(frames["health"])]
    made += [
        *_verdict_tables(frames, captions.standing(study)),
        *([_audit(frames["audit"])] if "audit" in frames else []),
    ]
    provenance = captions.provenance(study)
    for table in made:
        table.notes.extend([INTERVALS, *provenance])
    return made


def files(results: Results, made: list[Table]) -> Iterator[tuple[str, bytes]]:
    provenance = " ".join(captions.provenance(results.study))
    for table in made:
        if table.name in results.frames:
            frame = results.frames[table.name].assign(provenance=provenance)
            yield f"{table.name}.csv", csv_text([frame.columns, *frame.itertuples(index=False)]).encode()
            yield f"{table.name}.md", markdown(table).encode()
            yield f"{table.name}.tex", latex(table).encode()
