"""Which of a user's columns holds what."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from string import ascii_uppercase

from cotdyn.errors import CotdynError, unknown

FIELDS = ("question", "id", "context", "options", "answer")
LETTERS = tuple(ascii_uppercase)
_SYNONYMS = {"choices": "options", "passage": "context"}
_LETTER = re.compile(r"(?:(?:option|choice|answer)(?:[ _-]|(?!s)))?\(?([a-z]|aa)[).]?")  # "answers" is not option S


def plain(name: str) -> str:
    """A header or an answer, without regard to letter case, spacing or how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def mapping_cure(ours: str, theirs: str = "NAME") -> str:
    return f'--column {ours}={theirs} (in a TOML: columns = {{{ours} = "{theirs}"}})'


def checked_mapping(columns: Mapping[str, str]) -> dict[str, str]:
    """The user's mapping, with our names spelled as in FIELDS and LETTERS."""
    checked = {}
    for given, theirs in columns.items():
        ours = _field(plain(given))
        if ours not in (*FIELDS, *LETTERS):
            raise unknown("column to map called", given, (*FIELDS, "A", "B", "C", "D"))
        checked[ours] = theirs
    return checked


def header_score(cells: Iterable[str], mapping: Mapping[str, str]) -> int:
    """How many of the two columns that every file needs are among `cells`."""
    return len({plain(mapping.get(ours, ours)) for ours in ("question", "answer")} & set(map(plain, cells)))


def find_columns(header: Mapping[str, str], mapping: Mapping[str, str], source: str) -> dict[str, str]:
    """Our name to their plain name. `header` maps each plain name to its spelling in the file."""
    listed = f"Its columns are: {', '.join(repr(name[:40]) for name in list(header.values())[:40])}."
    found = {ours: plain(theirs) for ours, theirs in mapping.items()}
    for ours, name in found.items():
        if name not in header:
            raise CotdynError(f"{source} has no column '{mapping[ours]}' to read as {ours}. {listed}")
    maps_letters = any(ours in LETTERS for ours in mapping)
    for name in header:
        field = _field(name)
        overruled = maps_letters if field == "options" else "options" in mapping and field not in FIELDS
        if not field or field in mapping or name in found.values() or overruled:
            continue
        if field in found:
            both = f"both '{header[found[field]]}' and '{header[name]}'"
            raise CotdynError(f"{source}: {both} could be the {field} column. Choose with {mapping_cure(field)}.")
        found[field] = name
    if absent := [ours for ours in ("question", "answer") if ours not in found]:
        lacks = " and no ".join(f"'{ours}' column" for ours in absent)
        cure = f"Name {'it' if len(absent) == 1 else 'them'} with {' and '.join(map(mapping_cure, absent))}."
        raise CotdynError(f"{source} has no {lacks}. {listed} {cure}")
    if "options" in found and "A" in found and "B" in found:
        cure = f"Choose with {mapping_cure('options')}, or with --column A=NAME."
        raise CotdynError(f"{source} has options both in '{header[found['options']]}' and in columns A, B, … {cure}")
    return found


def _field(name: str) -> str | None:
    if letter := _LETTER.fullmatch(name):
        return letter[1].upper()
    return name if name in FIELDS else _SYNONYMS.get(name)
