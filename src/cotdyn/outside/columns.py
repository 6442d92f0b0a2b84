"""Decide which column of a file of traces or labels holds what.

"Ours" is our name for a column, and "theirs" is the file's, or a JMESPath expression. The user maps
one to the other with `--columns`.
"""

from collections.abc import Collection, Mapping, Sequence

from cotdyn.errors import CotdynError, unknown
from cotdyn.outside import expressions
from cotdyn.questions.formats.table import FileKind, Row, Table
from cotdyn.questions.mapping import MappingOption, list_columns, no_such_column
from cotdyn.questions.names import normalise, squeeze

MAX_BYTES = 1_000_000_000
COLUMNS_OPTION = MappingOption("--columns", has_toml_key=False, maps_letters=False)
_KNOWN_NAMES_IN_A_HEADER = 3  # A line with this many known names is taken as the header.

Synonyms = Mapping[str, Sequence[str]]  # Each of our names leads to others that mean the same.


class ColumnNames:
    """The names under which a file may hold each of our columns, given the user's mapping."""

    def __init__(self, synonyms: Synonyms, mapping: Mapping[str, str]) -> None:
        self.mapping = mapping
        self._accepted = {ours: [ours, *others] for ours, others in synonyms.items()}
        for ours, theirs in mapping.items():
            if ours not in synonyms:
                raise unknown("column to map called", ours, synonyms)
            self._accepted[ours] = [theirs]
        self._expressions = {
            normalise(theirs)
            for theirs in mapping.values()
            if not _is_name(theirs) and expressions.is_valid(theirs)
        }
        # A mapped column is claimed last, so that it has no other role.
        self._roles: dict[str, str] = {}
        for ours in sorted(self._accepted, key=lambda ours: ours in mapping):
            self._roles.update((self._key(name), ours) for name in self._accepted[ours] if name)
        self._looked_up = set[str]().union(*map(expressions.keys_in, mapping.values()))

    def _key(self, name: str) -> str:
        """A name may be spelt with any separators, but `a[1]` and `a[-1]` must stay apart."""
        if self._expressions and normalise(name) in self._expressions:
            return normalise(name)
        return squeeze(name)

    def role_of(self, column: str) -> str | None:
        """Return our name for a column of the file, if it has one."""
        return self._roles.get(self._key(column))

    def with_mapped(self, cells: Mapping[str, object], row: Row) -> dict[str, object]:
        """Return the cells, with the values of the mapping in place of what those are taken from.

        `row` is as the file has it. A column's name comes before an expression of that spelling.
        """
        kept = {key: cells[key] for key in cells if self.role_of(key) or key not in self._looked_up}
        present = {self._key(key) for key in kept}
        whole = {**row.around, **row.cells}
        for theirs in self.mapping.values():
            value = None if self._key(theirs) in present else expressions.search(theirs, whole)
            if value is not None:
                kept[theirs] = value
        return kept

    def file_kind(self, row_noun: str) -> FileKind:
        known = {*self._roles, *map(squeeze, self._looked_up)}

        def is_header(cells: Sequence[str]) -> bool:
            return len(known & set(map(self._key, cells))) >= _KNOWN_NAMES_IN_A_HEADER

        return FileKind(row_noun, is_header, MAX_BYTES)

    def candidates(self, table: Table, ours: str) -> list[str]:
        """Return the table's columns that may hold `ours`, the best first."""
        by_key = {self._key(name): name for name in table.header}
        mapped = {normalise(theirs) for theirs in self.mapping.values()}
        candidates = []
        for accepted in self._accepted[ours]:
            if not accepted:
                continue  # The user has said that the file has no such column.
            name = by_key.get(self._key(accepted))
            is_mapped_to_another = name in mapped and ours not in self.mapping
            if name and not is_mapped_to_another:
                candidates.append(name)
        return candidates

    def find(self, table: Table) -> dict[str, str]:
        """Return the best column for each of our names that the table has."""
        named = {}
        for ours in self._accepted:
            candidates = self.candidates(table, ours)
            if candidates:
                named[ours] = candidates[0]
        for ours, theirs in self.mapping.items():
            if theirs and ours not in named:
                raise _finds_nothing(table, ours, theirs)
        return named


def _is_name(theirs: str) -> bool:
    return not any(mark in theirs for mark in ".[]{}()|'")


def _finds_nothing(table: Table, ours: str, theirs: str) -> CotdynError:
    if _is_name(theirs):
        return no_such_column(table, ours, theirs)
    problem = "finds nothing in any row"
    if not expressions.is_valid(theirs):
        problem = "is neither a column nor a valid JMESPath expression"
    return CotdynError(f"{table.source}: {ours}={theirs} {problem}. {list_columns(table.header)}")


def require_columns(table: Table, present: Collection[str], needed: Sequence[str]) -> None:
    missing = [ours for ours in needed if ours not in present]
    if missing:
        names = " or ".join(map(repr, missing))
        pairs = ",".join(f"{ours}=NAME" for ours in missing)
        cure = f"Name yours with --columns {pairs}."
        if "question" in missing and "id" in present:
            cure += " If another file has the questions, give it with --questions FILE."
        raise CotdynError(
            f"{table.source} has no column {names}. {list_columns(table.header)} {cure}"
        )
