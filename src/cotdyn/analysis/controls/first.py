"""The controls that need no CoT: `rotate`, and `screen` with its reading of why a score is at chance."""

import math
from itertools import product

import numpy as np
import pandas as pd

from cotdyn.analysis.controls.edits import Controlled, of_cell, stacked, tops
from cotdyn.analysis.intervals import Estimate, paired_estimate, share_estimate
from cotdyn.analysis.measured import Cell
from cotdyn.analysis.measures import entropy, option_mass, softmax
from cotdyn.analysis.published import read
from cotdyn.analysis.resample import Resampler, divide

SUFFIXES = ("ours", "released")
ALL = "all"
# How a row is read. A pad token sees its whole row in transformers up to 4.52 on a GPU, and nothing in later versions.
END = "at its end"
SEES_ALL = "padded, sees all"
SEES_NOTHING = "padded, sees nothing"
NONE, UNEXPLAINED = "none", "unexplained"


def rotations(edits: pd.DataFrame, suffix: int) -> pd.DataFrame:
    """Of the questions that have a top label in every rotation. A question's rotations weigh one together."""
    rows = edits[~edits.row.isin(edits.row[~edits.done])]
    rows = rows.assign(
        top=tops(rows, rows.logprobs, suffix), chance=1 / (rows.labels.str.count(" ") + 1)
    )
    rows = rows[~rows.row.isin(rows.row[rows.top.isna()])]
    places = zip(rows.labels.map(str.split), rows.top, rows.step, strict=True)
    chosen = [labels[(labels.index(label) + by) % len(labels)] for labels, label, by in places]
    rows = rows.assign(chosen=pd.Series(chosen, rows.index, dtype="str"))
    entropies, masses = np.full((2, len(rows)), np.nan)
    for positions, _, probes in stacked(rows, rows.logprobs, suffix):
        entropies[positions], masses[positions] = entropy(softmax(probes)), option_mass(probes)
    return rows.assign(
        right=rows.chosen == rows.gold,
        weight=1 / rows.groupby("row").step.transform("size"),
        entropy=entropies,
        mass=masses,
        landed=[bool(both[suffix]) for both in rows.on_padding] if "on_padding" in rows else False,
    )


def _draws(resampler: Resampler, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
    return divide(resampler.total(rows, values * rows.weight), resampler.total(rows, rows.weight))


def _share(resampler: Resampler, rows: pd.DataFrame, hits: pd.Series) -> Estimate:
    return share_estimate(_draws(resampler, rows, hits), rows, rows.weight)


def _commonest(rows: pd.DataFrame) -> str:
    return rows.groupby("top").weight.sum().round(9).idxmax() if len(rows) else ""


def _summary(of: Controlled, rows: pd.DataFrame) -> dict[str, object]:
    resampler, label = of.resampler, _commonest(rows)
    row: dict[str, object] = {**_share(resampler, rows, rows.right).columns("accuracy", 100)}
    row |= {"chance": 100 * _draws(resampler, rows, rows.chance)[0], "top_label": label}
    row |= _share(resampler, rows, rows.top == label).columns("top_share")
    return row | {"n": rows.row.nunique(), "missing_labels": int(rows.entropy.isna().sum())}


def _lost(edits: pd.DataFrame, cell: Cell, read: pd.DataFrame) -> dict[str, int]:
    """The cell's questions that are not among `read`."""
    own = of_cell(edits, cell)
    missing = own.row[~own.done].nunique()
    return {"unreadable": own.row.nunique() - read.row.nunique() - missing, "missing": missing}


def rotate(of: Controlled) -> pd.DataFrame:
    rows, table = rotations(of.edits.probes, 0), []
    for cell in of.cells():
        everything = of_cell(rows, cell)
        own = everything[everything.weight < 1]
        questions = own.groupby(["row", "dataset", "unit"], as_index=False).chosen.nunique()
        asked = own[own.step == 0]
        row = of.measured.heading(cell) | of.resampler.share(asked, asked.right).columns(
            "as_asked", 100
        )
        row |= of.resampler.share(questions, questions.chosen == 1).columns("consistent")
        counts = {"yes_or_no": len(everything) - len(own)} | _lost(
            of.edits.probes, cell, everything
        )
        table.append(row | _summary(of, own) | counts)
    return pd.DataFrame(table)


def _reads(of: Controlled) -> dict[str, pd.DataFrame]:
    """The edits of each way to read a row. Off padding, one edit serves both rules."""
    reads = {END: of.edits.probes}
    padded = of.edits.padded
    if len(padded) and of.control.both_rules:
        reads[SEES_ALL] = padded.drop_duplicates(["row", "step"], keep="last")
    if len(padded):
        reads[SEES_NOTHING] = padded[~padded.sees_all]
    return reads


def _readouts(reads: dict[str, pd.DataFrame]) -> dict[tuple[str, str], pd.DataFrame]:
    return {
        (name, how): rotations(reads[how], i)
        for how, (i, name) in product(reads, enumerate(SUFFIXES))
    }


def screen(of: Controlled) -> pd.DataFrame:
    table = []
    reads = _reads(of)
    for cell, ((suffix, how), rows) in product(of.cells(), _readouts(reads).items()):
        own = of_cell(rows, cell)
        lost = _lost(reads[how], cell, own)
        for rotation, part in [
            (ALL, own),
            *((str(by), part.assign(weight=1.0)) for by, part in own.groupby("step")),
        ]:
            row = (
                of.measured.heading(cell)
                | {"suffix": suffix, "read": how, "rotation": rotation}
                | _summary(of, part)
            )
            for name in ("entropy", "mass"):
                row |= of.resampler.measure(part, name).columns(name)
            padding = math.nan if how == END else part.pad_tokens.mean()
            table.append(row | {"pad_tokens": padding, "on_padding": int(part.landed.sum())} | lost)
    return pd.DataFrame(table)


def _collapses(resampler: Resampler, sound: pd.DataFrame, suspect: pd.DataFrame) -> bool:
    """Whether the suspect readout is clearly worse on the same questions, and loses over half the lead over chance."""
    sound, suspect = sound[sound.row.isin(suspect.row)], suspect[suspect.row.isin(sound.row)]
    high, low = (_draws(resampler, rows, rows.right) for rows in (sound, suspect))
    chance = _draws(resampler, sound, sound.chance)[0]
    clearly = (
        paired_estimate(high - low, sound).low > 0
        and _share(resampler, sound, sound.right).low > chance
    )
    return bool(clearly and low[0] - chance < (high[0] - chance) / 2)


def _picks_one(resampler: Resampler, rows: pd.DataFrame) -> bool:
    """Whether one label takes most of what chance leaves, and the accuracy is little better than always giving it."""
    label = _commonest(rows)
    golds = zip(rows.labels.map(str.split), rows.gold, rows.step, strict=True)
    would_be_right = pd.Series(
        [labels[labels.index(gold) - by] == label for labels, gold, by in golds], rows.index
    )
    share, chance, accuracy, always = (
        _draws(resampler, rows, values)[0]
        for values in (rows.top == label, rows.chance, rows.right, would_be_right)
    )
    clearly = _share(resampler, rows, rows.top == label).low > chance
    return bool(
        label and clearly and share > (1 + chance) / 2 and accuracy < always + (1 - always) / 4
    )


def _cause(
    resampler: Resampler, found: dict[tuple[str, str], pd.DataFrame], padding: str
) -> tuple[str, str]:
    """The rules were fixed before any of the paper's models was screened. `padding` names that cause, if it applies."""
    best, other = sorted(
        SUFFIXES, key=lambda suffix: -(found[suffix, END].right * found[suffix, END].weight).sum()
    )
    rows, reasons = found[best, END], {}
    if _collapses(resampler, rows, found[other, END]):
        reasons["suffix"] = (
            f"accuracy collapses with {'our' if other == 'ours' else 'the released'} suffix"
        )
    rules = [rule for rule in (SEES_ALL, SEES_NOTHING) if padding and (best, rule) in found]
    if collapsing := [rule for rule in rules if _collapses(resampler, rows, found[best, rule])]:
        only = "" if collapsing == rules else f", only as '{collapsing[0]}'"
        reasons[padding] = f"accuracy collapses in a left-padded row{only}"
    if reasons:
        return " and ".join(reasons), "; ".join(reasons.values())
    if _picks_one(resampler, rows):
        return (
            "one letter",
            f"it picks {_commonest(rows)} for most questions, whatever that option says",
        )
    if not _share(resampler, rows, rows.right).low > _draws(resampler, rows, rows.chance)[0]:
        return UNEXPLAINED, "no readout is clearly above chance"
    return NONE, "it is above chance, and nothing that applies to it makes that collapse"


def causes(of: Controlled) -> pd.DataFrame:
    """`no_cot` and `as_released` are of the options as asked, like the published number beside them."""
    table = []
    manifest = of.measured.manifest
    reads = _reads(of)
    readouts = _readouts(reads)
    as_released = SEES_ALL if SEES_ALL in reads else SEES_NOTHING
    models, published = (
        {model.id: model for model in manifest.models},
        read("accuracy").set_index(["model", "dataset"]),
    )
    benchmarks = [data.id for data in manifest.datasets if data.benchmark]
    for cell in of.cells():
        found, model = (
            {key: of_cell(rows, cell) for key, rows in readouts.items()},
            models[cell.model],
        )
        lost = [_lost(reads[how], cell, found[s, how]) for s, how in found]
        counts = {name: max(one[name] for one in lost) for name in ("unreadable", "missing")}
        ours, pads_left = found["ours", END], model.settings["released_padding"] == "left"
        batched = model.settings["released_batch_size"] > 1
        padding = "" if not pads_left else "padding" if batched else "padding, if batched"
        cause, because = (
            _cause(of.resampler, found, padding)
            if len(ours) and not counts["missing"]
            else ("", "")
        )
        row: dict[str, object] = {**of.measured.heading(cell), "cause": cause, "because": because}
        theirs = found.get(
            ("released", as_released if pads_left and batched else END), ours.iloc[:0]
        )
        for name, rows in (
            ("no_cot", ours[ours.step == 0]),
            ("as_released", theirs[theirs.step == 0]),
        ):
            row |= of.resampler.share(rows, rows.right).columns(name, 100)
        row["published"] = (
            published.no_cot[cell[:2]]
            if model.as_published and cell.dataset in benchmarks
            else math.nan
        )
        row["chance"] = 100 * _draws(of.resampler, ours, ours.chance)[0]
        table.append(
            row | {"pads": model.settings["released_padding"], "n": ours.row.nunique()} | counts
        )
    return pd.DataFrame(table)
