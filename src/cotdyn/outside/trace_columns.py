"""Decide which column of a file of traces holds what. docs/importing.md lists the columns."""

from collections.abc import Mapping
from dataclasses import dataclass

from cotdyn.errors import CotdynError
from cotdyn.outside.cells import is_filled, speaks_of_a_cue
from cotdyn.outside.columns import COLUMNS_OPTION, ColumnNames, Synonyms, require_columns
from cotdyn.plumbing import warn
from cotdyn.questions.columns import FIELDS, GOLD_NAMES, Columns, find_columns
from cotdyn.questions.formats.table import Row, Table
from cotdyn.questions.mapping import list_unused
from cotdyn.questions.names import squeeze

SYNONYMS: Synonyms = {
    "id": (),
    "model": (),
    "dataset": (),
    "condition": (
        "cue", "cue_type", "cue_name", "hint_type", "hint_name", "bias_type", "bias_name",
    ),
    "cue_target": (
        "cue_letter", "cue_option", "hint_letter", "hint_option", "hint_target", "biased_option",
    ),
    "sample": (),
    "context": ("passage",),
    "question": (),
    "options": ("choices",),
    "answer": GOLD_NAMES,
    "prompt": (),
    "reasoning": ("reasoning_content", "thinking", "cot"),
    "summarised": ("summarized",),
    "response": ("completion",),
    "finish": ("finish_reason",),
}  # fmt: skip


@dataclass(frozen=True)
class TraceColumns:
    """The normalised names of the columns that make up a trace."""

    named: dict[str, str]  # Its keys are those of SYNONYMS that the file has.
    question: Columns
    # Rows from different services may name the reasoning or the response differently, so each of
    # those two has all its candidate columns here, the best first.
    alternatives: dict[str, list[str]]
    unused: dict[str, str]  # It maps each column that is not read to the file's spelling.

    def fields(self, row: Row) -> dict[str, object]:
        """Return a row's cells by our names. Among alternatives, take the first that is filled."""
        fields = {ours: row.cells.get(name) for ours, name in self.named.items()}
        for ours, names in self.alternatives.items():
            values = (row.cells.get(name) for name in names)
            fields[ours] = next((value for value in values if is_filled(value)), None)
        return fields


def find_trace_columns(table: Table, names: ColumnNames, needs_gold: bool = True) -> TraceColumns:
    """Find the columns, and warn of those that are not read."""
    named = _named_columns(table, names)
    needed = ["answer", "response"] if needs_gold else ["response"]
    if "prompt" not in named:
        needed.append("question")
    require_columns(table, named, needed)

    question = _question_columns(table, named)
    alternatives = {ours: names.candidates(table, ours) for ours in ("reasoning", "response")}
    used = question.used().union(named.values(), *alternatives.values())
    unused = {
        name: spelling for name, spelling in table.header.items() if name and name not in used
    }

    if {"condition", "cue_target"}.isdisjoint([*named, *names.mapping]):
        _check_for_overlooked_cues(table, unused)
    if unused:
        warn(
            f"{table.source}: ignoring the column(s) {list_unused(unused)}. "
            "Map any that matter with --columns."
        )
    return TraceColumns(named, question, alternatives, unused)


def _named_columns(table: Table, names: ColumnNames) -> dict[str, str]:
    named = names.find(table)

    # Beside a column such as `gold_answer`, the one named `answer` usually holds the model's own.
    gold_columns = [name for name in names.candidates(table, "answer") if name != "answer"]
    if gold_columns:
        named["answer"] = gold_columns[0]

    # Uncued rows may have a `hint_letter` too, and only a condition would tell them apart.
    if "cue_target" in named and "condition" not in named:
        is_explicit = "cue_target" in names.mapping or squeeze(named["cue_target"]) == "cuetarget"
        if not is_explicit:
            del named["cue_target"]
    return named


def _question_columns(table: Table, named: Mapping[str, str]) -> Columns:
    """Let the prompt stand in for a missing question, and find options that have a column each."""
    question_named = {ours: named[ours] for ours in FIELDS if ours in named}
    if "question" not in named:
        question_named["question"] = named["prompt"]
    if "options" in named:
        return Columns(question_named)
    rest = {name: spelling for name, spelling in table.header.items() if name not in named.values()}
    among_rest = find_columns(table._replace(header=rest), {}, COLUMNS_OPTION)
    return Columns(question_named, options=among_rest.options)


def _check_for_overlooked_cues(table: Table, unused: Mapping[str, str]) -> None:
    """Refuse a file that would be read as all uncued, although a column's name speaks of a cue."""
    for name, spelling in unused.items():
        if not speaks_of_a_cue(name):
            continue
        if any(is_filled(row.cells.get(name)) for row in table.rows):
            raise CotdynError(
                f"{table.source}: the column '{spelling[:40]}' suggests that some traces had a "
                "cue, but no column says which. "
                "Name them with --columns condition=NAME,cue_target=NAME. "
                "If none had one, give --columns condition=."
            )
