"""Which column of a file of traces or labels holds what."""

import unicodedata
from collections.abc import Mapping, Sequence

from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing import name_from
from cotdyn.questions.cells import text_of
from cotdyn.questions.columns import listing, plain, squeezed
from cotdyn.questions.formats import Expected

MAX_BYTES = 1_000_000_000
Names = Mapping[str, Sequence[str]]  # ours, and others that mean the same


def _mapped(names: Names, mapping: Mapping[str, str]) -> dict[str, Sequence[str]]:
    for ours in mapping:
        if ours not in names:
            raise unknown("column to map called", ours, names)
    return {
        ours: [mapping[ours]] if ours in mapping else [ours, *others]
        for ours, others in names.items()
    }


def expected(noun: str, names: Names, mapping: Mapping[str, str]) -> Expected:
    known = {squeezed(name) for spellings in _mapped(names, mapping).values() for name in spellings}
    return Expected(noun, lambda cells: len(known & set(map(squeezed, cells))) > 2, MAX_BYTES)


def spellings(
    header: Mapping[str, str], names: Names, mapping: Mapping[str, str], ours: str
) -> list[str]:
    """The plain names of the file's columns that may hold `ours`, the best first."""
    theirs = {squeezed(name): name for name in header}
    taken = set() if ours in mapping else set(map(plain, mapping.values()))
    present = (theirs.get(squeezed(name)) for name in _mapped(names, mapping)[ours] if name)
    return [name for name in present if name and name not in taken]


def find(
    header: Mapping[str, str], names: Names, mapping: Mapping[str, str], source: str
) -> dict[str, str]:
    """Our name to the file's plain name."""
    found = {
        ours: present[0] for ours in names if (present := spellings(header, names, mapping, ours))
    }
    for ours, name in mapping.items():
        if name and ours not in found:
            raise CotdynError(
                f"{source} has no column '{name}' to read as {ours}. {listing(header)}"
            )
    return found


def require(
    found: Mapping[str, str], needed: Sequence[str], header: Mapping[str, str], source: str
) -> None:
    if absent := [ours for ours in needed if ours not in found]:
        cure = f"Name yours with --columns {','.join(f'{ours}=NAME' for ours in absent)}."
        raise CotdynError(
            f"{source} has no column {' or '.join(map(repr, absent))}. {listing(header)} {cure}"
        )


class Ids:
    """The ids of the models, datasets or cues that a file names. No two names share one."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._names: dict[str, str] = {}

    def of(self, name: str) -> str:
        """Raises ValueError; the caller names the row."""
        name = unicodedata.normalize("NFC", name)
        id_ = name_from(name)
        first = self._names.setdefault(id_, name)
        if first != name:
            cause = (
                f"the {self._kind}s {first[:60]!r} and {name[:60]!r} would both get the id '{id_}'"
            )
            raise ValueError(f"{cause}. Spell them alike if they are one, or else rename one.")
        return id_


def prompt_of(value: object) -> str:
    """Text; or a list of chat messages, or of a message's parts, which are joined."""
    if isinstance(value, list) and all(
        isinstance(one, Mapping) and {"content", "text"} & set(one) for one in value
    ):
        return "\n\n".join(prompt_of(one.get("content") or one.get("text")) for one in value)
    return text_of(value, "the prompt")
