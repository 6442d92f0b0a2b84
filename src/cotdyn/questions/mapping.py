"""A user's mapping from our column names to a file's, and how messages ask for one."""

from collections.abc import Mapping
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.questions.formats.table import Table

_MAX_LISTED_COLUMNS = 40


class MappingOption(NamedTuple):
    """The command-line option that maps a kind of file's columns. Messages offer it as a cure."""

    flag: str
    has_toml_key: bool
    maps_letters: bool  # Whether it can name the column of a single option, as in A=NAME.

    def usage(self, ours: str, theirs: str = "NAME") -> str:
        on_command_line = f"{self.flag} {ours}={theirs}"
        if not self.has_toml_key:
            return on_command_line
        return f'{on_command_line} (in a TOML: columns = {{{ours} = "{theirs}"}})'

    @property
    def answers_usage(self) -> str:
        """How the reader of such a file is told that its answers are open."""
        in_a_file = ' (in a TOML: answers = "number")' if self.has_toml_key else ""
        return f"--answers number, math or text{in_a_file}"


COLUMN_OPTION = MappingOption("--column", has_toml_key=True, maps_letters=True)


def list_columns(header: Mapping[str, str]) -> str:
    """Return a sentence that lists the columns as the file spells them."""
    spellings = list(header.values())[:_MAX_LISTED_COLUMNS]
    return f"Its columns are: {', '.join(repr(spelling[:40]) for spelling in spellings)}."


def no_such_column(table: Table, ours: str, theirs: str) -> CotdynError:
    """Return the error for a mapping that names a column which the table lacks."""
    return CotdynError(
        f"{table.source} has no column '{theirs}' to read as {ours}. {list_columns(table.header)}"
    )


def list_unused(header: Mapping[str, str]) -> str:
    """List the first dozen of the columns that are not read, for a note or a warning."""
    return ", ".join(repr(spelling[:40]) for spelling in list(header.values())[:12])
