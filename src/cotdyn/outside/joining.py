"""Give each trace the question of its id, from a question file."""

from pathlib import Path
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.outside.cells import is_filled
from cotdyn.outside.columns import ColumnNames
from cotdyn.plumbing import warn
from cotdyn.questions import files, kind_of
from cotdyn.questions.formats.table import Row, Table
from cotdyn.questions.parser import derived_id
from cotdyn.questions.question import is_yes_no

JOINED = ("id", "context", "question", "options", "answer")
# A question file that has a row for each request may also say how that was put.
_OF_A_REQUEST = ("prompt", "condition", "cue_target", "dataset")


class Asked(NamedTuple):
    """The cells that a question file adds to the traces, by their id."""

    path: Path
    cells_by_id: dict[str, dict[str, object]]
    answers: str  # the type of its answers


def read_asked(path: Path, rules: files.Rules, names: ColumnNames) -> Asked:
    table = files.load_file(path, rules)
    of_requests = {}
    for ours in _OF_A_REQUEST:
        of_requests.update(dict.fromkeys(names.candidates(table, ours)[:1], ours))
    others = {name: table.header[name] for name in table.header if name not in of_requests}
    questions = files.read_table(table._replace(header=others), rules, already_asked=True)

    has_cues = not {"condition", "cue_target"}.isdisjoint(of_requests.values())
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
        id_ = str(row.cells.get(id_columns[0]) or "").strip()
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
