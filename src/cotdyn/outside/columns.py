"""Which column of a file of traces or labels holds what."""

from collections.abc import Mapping, Sequence

from cotdyn.errors import CotdynError, unknown
from cotdyn.questions.cells import text_of
from cotdyn.questions.columns import listing, plain, squeezed
from cotdyn.questions.formats import Expected

MAX_BYTES = 1_000_000_000
Names = Mapping[str, Sequence[str]]  # ours, and others that mean the same


def _mapped(names: Names, mapping: Mapping[str, str]) -> dict[str, Sequence[str]]:
    for ours in mapping:
        if ours not in names:
            raise unknown("column to map called", ours, names)
    return {ours: [mapping[ours]] if ours in mapping else [ours, *others] for ours, others in names.items()}


def expected(noun: str, names: Names, mapping: Mapping[str, str]) -> Expected:
    known = {squeezed(name) for spellings in _mapped(names, mapping).values() for name in spellings}
    return Expected(noun, lambda cells: len(known & set(map(squeezed, cells))) > 2, MAX_BYTES)


def find(header: Mapping[str, str], names: Names, mapping: Mapping[str, str], source: str) -> dict[str, str]:
    """Our name to the file's plain name. Of several that would do, the first in `names` is taken."""
    theirs, taken = {squeezed(name): name for name in header}, {plain(name) for name in mapping.values()}
    found = {}
    for ours, spellings in _mapped(names, mapping).items():
        present = [theirs[squeezed(name)] for name in spellings if name and squeezed(name) in theirs]
        if mapping.get(ours) and not present:
            raise CotdynError(f"{source} has no column '{mapping[ours]}' to read as {ours}. {listing(header)}")
        if present := [name for name in present if ours in mapping or name not in taken]:
            found[ours] = present[0]
    return found


def require(found: Mapping[str, str], needed: Sequence[str], header: Mapping[str, str], source: str) -> None:
    if absent := [ours for ours in needed if ours not in found]:
        cure = f"Name yours with --columns {','.join(f'{ours}=NAME' for ours in absent)}."
        raise CotdynError(f"{source} has no column {' or '.join(map(repr, absent))}. {listing(header)} {cure}")


def prompt_of(value: object) -> str:
    """Text, or a list of chat messages, whose contents are joined."""
    if isinstance(value, list) and all(isinstance(turn, Mapping) and "content" in turn for turn in value):
        return "\n\n".join(text_of(turn["content"], "a message of the prompt") for turn in value)
    return text_of(value, "the prompt")
