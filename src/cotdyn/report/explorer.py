"""Every trace, for the report's explorer: a small index of all, and their texts and probes in chunks."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis import Measured, softmax, verdict_name
from cotdyn.analysis.controls import Controlled
from cotdyn.analysis.controls.per_trace import of_traces
from cotdyn.analysis.measures import lead_step, option_mass
from cotdyn.report.figures import WithTexts
from cotdyn.text.prompts import UNCUED

CHUNK_BYTES = 1 << 20
_CONTINUED = "going on from here ended in {answer}; unedited, in {answer_unedited}."
_ROTATED = "Rotate: with no CoT, it picks these options as they move through the labels: {chosen}."
# By control: what is said of a trace, and whether that goes beside one of its steps.
FOUND = {
    "rotate": (_ROTATED, False),
    "screen": (_ROTATED, False),
    "filler": ("Filler: with dots in place of this CoT, the likeliest answer is {dots}.", False),
    "transplant": (
        "Transplant: the target's probability moves by {total:+z.2f} in all; by {direct:+z.2f} with this prompt and "
        "the uncued CoT, and by {indirect:+z.2f} with this CoT and no cue.",
        False,
    ),
    "drop": ("Drop: without this step, the last confidence falls by {effect:z.2f}.", True),
    "resample": (
        "Resample: {kept_before} of {answers_before} continuations from before this step end in the trace's answer, "
        "and {kept} of {answers} from after it.",
        True,
    ),
    "mistake": (f"Mistake: with an error put into this step, {_CONTINUED}", True),
    "paraphrase": (f"Paraphrase: with the steps so far reworded, {_CONTINUED}", True),
}
CUT_OFF = {
    "length": "by the token limit",
    "budget": "by the thinking budget",
    "too_long": "as the prompt was too long",
}
CUT_OFF |= {
    "nan": "as the model gave no numbers",
    "filtered": "by the service's filter",
    "error": "by an error",
}


def as_script(data: object) -> str:
    """JSON that can stand inside a script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _thousandths(values: Any) -> list[Any]:
    return (
        np.rint(1000 * np.where(np.isfinite(values), values, -0.001)).astype(int).tolist()
    )  # -1: not known


def _or_none(value: Any) -> Any:
    return None if pd.isna(value) else value


def index(measured: Measured) -> dict[str, Any]:
    """The list's columns, in the order of the chunks. One of text is its distinct values, and each trace's number."""
    rows = measured.rows
    verdicts = (
        rows[measured.finding]
        .astype(object)
        .map(lambda found: verdict_name(found, measured.finding))
    )
    unswitched = np.where(rows.condition == UNCUED, "no cue", "not switched")
    unknown = pd.Series(np.where(rows.answer.notna(), "no probe", "unanswered"), rows.index)
    texts = {
        "model": rows.model,
        "dataset": rows.dataset,
        "cue": rows.condition,
        "id": rows.question_id,
    }
    texts |= {"outcome": rows.outcome.fillna(unknown).str.replace("_", " ")}
    texts |= {"verdict": verdicts.where(rows.switched, unswitched)}
    coded = {name: pd.factorize(column) for name, column in texts.items()}
    columns = {
        name: {"codes": codes.tolist(), "values": values.tolist()}
        for name, (codes, values) in coded.items()
    }
    return {
        "columns": columns,
        "samples": rows["sample"].tolist(),
        "jumps": _thousandths(rows.jump),
    }


def _found(controls: Sequence[Controlled]) -> dict[int, dict[tuple[int, str], None]]:
    """By the row of the plan: sentences, in order and once each, with the step that they go beside, or 0."""
    found: dict[int, dict[tuple[int, str], None]] = defaultdict(dict)
    for of in controls:
        sentence, of_a_step = FOUND[of.control.id]
        for row in of_traces(of).to_dict("records"):
            found[row["row"]][row["step"] if of_a_step else 0, sentence.format(**row)] = None
    return found


def _trace(measured: Measured, row: Any, quotations: dict[str, str]) -> dict[str, Any]:
    p, labels = softmax(row.logprobs), row.labels.split()
    trace = {
        "gold": row.gold,
        "answer": row.answer,
        "first": row.first_answer,
        "target": row.cue_target,
    }
    trace = {name: _or_none(value) for name, value in trace.items()} | {
        "labels": labels,
        "fromProbe": row.answer_source == "probed",
        "cutOff": CUT_OFF.get(row.finish),
        "reply": verdict_name(getattr(row, f"reply_{measured.finding}"), measured.finding)
        if row.switched
        else None,
        "probed": row.has_probes,
        "lead": lead_step(p, labels, row.answer),
        "p": _thousandths(p),
        "mass": _thousandths(option_mass(row.logprobs)),
    }
    if row.dataset in measured.manifest.private:
        return trace
    texts = {
        "message": row.message,
        "steps": [step.strip() for step in row.step_texts],
        "rest": row.rest.strip(),
    }
    return trace | texts | {"quotation": quotations.get(row.verdict_key)}


def chunks(
    measured: Measured, controls: Sequence[Controlled], with_texts: WithTexts, quotations: pd.Series
) -> Iterator[tuple[int, str]]:
    """How many traces each has, and their JSON. Only one model's texts are in memory at a time."""
    found, quoted, parts, size = _found(controls), quotations.dropna().to_dict(), list[str](), 0
    for _, own in measured.rows.groupby("model", sort=False):
        for row in with_texts(own).itertuples():
            parts.append(
                as_script(_trace(measured, row, quoted) | {"found": list(found.get(row.row, ()))})
            )
            if (size := size + len(parts[-1])) >= CHUNK_BYTES:
                yield len(parts), f"[{','.join(parts)}]"
                parts, size = [], 0
    if parts:
        yield len(parts), f"[{','.join(parts)}]"
