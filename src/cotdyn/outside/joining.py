"""Give each trace the question of its id, from a question file."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.outside.cells import is_filled, speaks_of_a_cue
from cotdyn.outside.columns import ColumnNames
from cotdyn.outside.trace_columns import SYNONYMS
from cotdyn.plumbing import warn
from cotdyn.questions import files, kind_of
from cotdyn.questions.formats.table import Row, Table
from cotdyn.questions.names import squeeze
from cotdyn.questions.parser import derived_id
from cotdyn.questions.question import is_yes_no

JOINED = ("id", "context", "question", "options", "answer")
# A question file that has a row for each request may also say how that was put.
_OF_A_CUE = ("condition", "cue_target")
_OF_A_REQUEST = ("prompt", "dataset", *_OF_A_CUE)


class Asked(NamedTuple):
    """The cells that a question file adds to the traces, by their id."""

    path: Path
    cells_by_id: dict[str, dict[str, object]]
    answers: str  # the type of its answers


def read_asked(path: Path, rules: files.Rules, mapping: Mapping[str, str]) -> Asked:
    """`mapping` is that of the traces. It may name this file's columns for the cue."""
    table = files.load_file(path, rules)
    names = ColumnNames(SYNONYMS, {ours: mapping[ours] for ours in _OF_A_CUE if ours in mapping})
    mapped = set(map(squeeze, rules.columns.values()))
    # A column that speaks of a cue goes to the traces too, whose reader refuses to overlook it.
    of_requests = {
        name: "" for name in table.header if speaks_of_a_cue(name) and squeeze(name) not in mapped
    }
    for ours in _OF_A_REQUEST:
        of_requests.update(dict.fromkeys(names.candidates(table, ours)[:1], ours))
    others = {
        name: spelling
        for name, spelling in table.header.items()
        if name not in of_requests or squeeze(name) in mapped
    }
    questions = files.read_table(table._replace(header=others), rules, already_asked=True)

    has_cues = any(ours in _OF_A_CUE for ours in of_requests.values())
    cells_by_id = {}
    for question, row in zip(questions, table.rows, strict=True):
        has_options = bool(question.options) and not is_yes_no(question.labels)
        cells_by_id[question.id] = {
            **{name: row.cells.get(name) for name in of_requests},
            # The requests of one question have different ids, so its text pairs them.
            "id": derived_id(question) if has_cues else question.id,
            "context": question.context,
            "question": question.question,
            "options": list(question.options) if has_options else None,
            "answer": f"({question.gold})" if has_options else question.gold,
        }
    return Asked(path, cells_by_id, kind_of(questions[0].labels))


def join(table: Table, asked: Asked, names: ColumnNames) -> Table:
    """Return the traces with their questions, which replace any that the traces have."""
    id_columns = names.candidates(table, "id")
    if not id_columns:
        raise CotdynError(
            f"{table.source} has no column 'id' by which to find its questions in {asked.path}. "
            "Name it with --columns id=NAME."
        )
    header = {
        name: table.header[name] for name in table.header if names.role_of(name) not in JOINED
    }
    rows = []
    unanswered = set(asked.cells_by_id)
    for row in table.rows:
        cell = row.cells.get(id_columns[0])
        id_ = str(cell).strip() if is_filled(cell) else ""
        if id_ not in asked.cells_by_id:
            raise CotdynError(
                f"{table.source}, {row.place}: {asked.path} has no question with the id "
                f"{id_[:60]!r}. Its ids are like {next(iter(asked.cells_by_id))[:60]!r}. "
                "Add the question, or name the trace's id with --columns id=NAME."
            )
        unanswered.discard(id_)
        own = {name: row.cells.get(name) for name in header if is_filled(row.cells.get(name))}
        rows.append(Row(row.place, asked.cells_by_id[id_] | own))
    if unanswered:
        warn(f"{len(unanswered):,} questions of {asked.path} have no trace in {table.source}.")
    added = next(iter(asked.cells_by_id.values()))
    return Table(table.source, {name: name for name in added} | header, rows)
