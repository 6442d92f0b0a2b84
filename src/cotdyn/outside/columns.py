"""Decide which column of a file of traces or labels holds what.

"Ours" is our name for a column, and "theirs" is the file's. The user maps one to the other with
`--columns`.
"""

from collections.abc import Collection, Mapping, Sequence

from cotdyn.errors import CotdynError, unknown
from cotdyn.questions.formats.table import FileKind, Table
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

    def file_kind(self, row_noun: str) -> FileKind:
        known = {squeeze(name) for names in self._accepted.values() for name in names}

        def is_header(cells: Sequence[str]) -> bool:
            return len(known & {squeeze(cell) for cell in cells}) >= _KNOWN_NAMES_IN_A_HEADER

        return FileKind(row_noun, is_header, MAX_BYTES)

    def candidates(self, table: Table, ours: str) -> list[str]:
        """Return the table's columns that may hold `ours`, the best first."""
        by_squeezed_name = {squeeze(name): name for name in table.header}
        mapped = {normalise(theirs) for theirs in self.mapping.values()}
        candidates = []
        for accepted in self._accepted[ours]:
            if not accepted:
                continue  # The user has said that the file has no such column.
            name = by_squeezed_name.get(squeeze(accepted))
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
                raise no_such_column(table, ours, theirs)
        return named


def require_columns(table: Table, present: Collection[str], needed: Sequence[str]) -> None:
    missing = [ours for ours in needed if ours not in present]
    if missing:
        names = " or ".join(map(repr, missing))
        pairs = ",".join(f"{ours}=NAME" for ours in missing)
        raise CotdynError(
            f"{table.source} has no column {names}. {list_columns(table.header)} "
            f"Name yours with --columns {pairs}."
        )
