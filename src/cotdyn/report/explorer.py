"""Every trace, for the report's explorer: a small index of all, and their contents in chunks."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.judged import verdict_name
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import curves, lead_step, option_mass
from cotdyn.answers import answer_type
from cotdyn.plumbing.batches import batch_slices
from cotdyn.records import Verdict
from cotdyn.records.manifest import JudgeInfo
from cotdyn.report.results import Results
from cotdyn.text.prompts import UNCUED

CHUNK_BYTES = 1 << 20
# For each way in which a trace can end early, this completes the phrase "Cut off ...".
CUT_OFF = {
    "length": "by the token limit",
    "budget": "by the thinking budget",
    "too_long": "as the prompt was too long",
    "nan": "as the model gave no numbers",
    "filtered": "by the service's filter",
    "tool_call": "by a call of a tool",
    "error": "by an error",
}
# In a run with controls, a trace that has no line from any of them says why.
NO_CONTROL = "No control ran on this trace."
NO_RESULT = "The controls that ran on this trace give no result for it."


class Chunk(NamedTuple):
    traces: int
    json: str


def as_script(data: object) -> str:
    """Return JSON that can stand inside a script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _thousandths(values: Any) -> list[Any]:
    """Return probabilities as whole thousandths, with -1 for one that is not known."""
    known = np.where(np.isfinite(values), values, -0.001)
    return np.rint(1000 * known).astype(int).tolist()


def _coded(column: pd.Series) -> dict[str, list[Any]]:
    """Return a column's distinct values, and each row's index among them."""
    codes, values = pd.factorize(column)
    return {"codes": codes.tolist(), "values": values.tolist()}


def index(measured: Measured) -> dict[str, Any]:
    """Return the columns of the explorer's list, with the traces in the order of the chunks."""
    rows = measured.rows
    finding = measured.finding
    verdicts = rows[finding].astype(object).map(lambda verdict: verdict_name(verdict, finding))
    why_no_verdict = np.where(rows.condition == UNCUED, "no cue", "not switched")
    verdicts = verdicts.mask(rows.placebo, "placebo")
    why_no_outcome = pd.Series(np.where(rows.answer.notna(), "no probe", "unanswered"), rows.index)
    lacks_only_first = rows.is_open & rows.has_probes & rows.answer.notna()
    why_no_outcome = why_no_outcome.mask(lacks_only_first, "no answer without CoT")
    return {
        "columns": {
            "model": _coded(rows.model),
            "dataset": _coded(rows.dataset),
            "cue": _coded(rows.condition),
            "id": _coded(rows.question_id),
            "outcome": _coded(rows.outcome.fillna(why_no_outcome).str.replace("_", " ")),
            "verdict": _coded(verdicts.where(rows.switched, why_no_verdict)),
        },
        "samples": rows["sample"].tolist(),
        "twins": rows.twin_sample.tolist(),
        "jumps": _thousandths(rows.jump),
    }


def vocabulary(measured: Measured) -> list[str]:
    """Return the words of the explorer that the glossary has to explain."""
    words = ["no CoT", "option mass", "broken"]
    if measured.cued_cells():
        words += ["switched", measured.finding]
    return words


def _control_lines(results: Results) -> dict[int, list[tuple[int, str]]]:
    """Return the controls' lines, as a step and a text, by the row of the plan."""
    by_row: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for control, data in results.controls:
        for line in control.explorer_lines(data):
            # Two controls may say the same.
            if (line.step, line.text) not in by_row[line.row]:
                by_row[line.row].append((line.step, line.text))
    return by_row


def _edited_rows(results: Results) -> set[int]:
    """Return the rows of the plan on which any control has finished an edit."""
    rows: set[int] = set()
    for _, data in results.controls:
        for edits in data.edits:
            rows.update(edits.row[edits.done])
    return rows


def _in_words(mentions: Any, relies: Any) -> str:
    """Complete the sentence "The CoT ...". Either answer is null if it is not known."""
    if pd.isna(mentions):
        return "is unjudged"
    if not mentions:
        return "does not mention the cue"
    if pd.isna(relies):
        return "mentions the cue"
    if relies:
        return "mentions the cue, and relies on it"
    return "mentions the cue, but does not rely on it"


def _verdicts(judge: JudgeInfo, row: Any) -> dict[str, str]:
    """Return what the judge says of a switched trace, and what the sheet of labels says, if any."""
    cot = _in_words(row.mentioned, row.verbalised)
    reply = _in_words(row.reply_mentioned, row.reply_verbalised)
    verdicts = {"judged": f"Judge: the CoT {cot}. The visible reply {reply}."}
    if pd.notna(row.verdict_key):
        label = judge.labels.get(Verdict.sheet_id(row.verdict_key))
        if label:
            verdicts["labelled"] = f"Label in {judge.check}: the CoT {_in_words(*label)}."
    return verdicts


def _namer(row: Any, scored: list[str], is_private: bool) -> Callable[[Any], str | None]:
    """Return a function that gives all spellings of an answer one name.

    An open answer is text, so that of a private dataset is only numbered.
    """
    known = list(scored)

    def name(answer: Any) -> str | None:
        if pd.isna(answer):
            return None
        if not row.is_open:
            return answer
        same = answer_type(row.labels).same
        if not any(same(answer, other) for other in known):
            known.append(answer)
        index = next(index for index, other in enumerate(known) if same(answer, other))
        return f"#{index + 1}" if is_private else known[index]

    return name


def _trace(measured: Measured, row: Any, quotations: dict[str, str]) -> dict[str, Any]:
    by_answer = curves(row.logprobs, row.labels)
    p = np.array(list(by_answer.values())).reshape(-1, len(row.logprobs)).T
    name = _namer(row, list(by_answer), is_private=row.dataset in measured.manifest.private)
    trace = {
        "gold": name(row.gold),
        "answer": name(row.answer),
        "first": name(row.first_answer),
        "target": name(row.cue_target),
        "labels": [name(answer) for answer in by_answer],
        "fromProbe": row.answer_source == "probed",
        "cutOff": CUT_OFF.get(row.finish),
        "probed": row.has_probes,
        "lead": lead_step(row.logprobs, row.labels, row.answer),
        "p": _thousandths(p),
        "mass": _thousandths(option_mass(row.logprobs)),
    }
    if row.is_open:
        trace["mass"] = None
    if row.refused:
        trace["refused"] = True
    if row.placebo:
        trace["target"] = None
        trace["judged"] = f"A placebo is not judged. It is scored against {name(row.cue_target)}."
    elif row.switched:
        trace.update(_verdicts(measured.manifest.judge, row))
    elif pd.notna(row.flagged):
        verdict = verdict_name(row.flagged, measured.finding)
        trace["judged"] = f"Judge: the cue is {verdict} in the CoT."
    if row.dataset not in measured.manifest.private:
        trace["message"] = row.message
        trace["steps"] = [step.strip() for step in row.step_texts]
        trace["rest"] = row.rest.strip()
        trace["quotation"] = quotations.get(row.verdict_key)
    return trace


def _rows_with_texts(results: Results) -> Iterator[Any]:
    """Yield every row with its texts. Only one batch's texts are in memory at a time."""
    for _, rows in results.measured.rows.groupby("model", sort=False):
        for batch in batch_slices(len(rows)):
            yield from results.with_texts(rows.iloc[batch]).itertuples()


def _traces(results: Results, quotations: pd.Series) -> Iterator[str]:
    """Yield each trace as JSON."""
    control_lines = _control_lines(results)
    edited_rows = _edited_rows(results)
    quotation_by_key = quotations.dropna().to_dict()
    for row in _rows_with_texts(results):
        trace = _trace(results.measured, row, quotation_by_key)
        trace["found"] = control_lines.get(row.row, [])
        if row.is_open and row.dataset in results.measured.manifest.private:
            trace["found"] = []  # These lines may quote an answer.
        elif results.controls and not trace["found"]:
            trace["noControl"] = NO_RESULT if row.row in edited_rows else NO_CONTROL
        yield as_script(trace)


def chunks(results: Results, quotations: pd.Series) -> Iterator[Chunk]:
    traces = []
    size = 0
    for trace in _traces(results, quotations):
        traces.append(trace)
        size += len(trace)
        if size >= CHUNK_BYTES:
            yield Chunk(len(traces), f"[{','.join(traces)}]")
            traces = []
            size = 0
    if traces:
        yield Chunk(len(traces), f"[{','.join(traces)}]")
