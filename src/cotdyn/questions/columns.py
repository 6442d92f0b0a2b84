"""Which of a user's columns holds what."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

from cotdyn.errors import CotdynError, unknown

FIELDS = ("question", "id", "context", "options", "answer")
LETTERS = tuple(ascii_uppercase)
_SYNONYMS = {"choices": "options", "passage": "context"}
# Benchmarks' names, without their separators. One is used only where no column has our own name.
_THEIRS = {
    "question": ("input", "stem", "questionstem", "questiontext", "query", "problem", "sentence", "goal", "ctx"),
    "context": ("text", "story", "article", "paragraph", "narrative", "premise", "scenario"),
    "options": ("endings", "answerchoices", "answeroptions", "candidates"),
    "answer": ("answerkey", "target", "label", "correct", "correctanswer", "rightanswer", "bestanswer", "correctoption",
               "correctchoice", "answeridx", "answerindex", "goldlabel", "cop"),
    "scores": ("targetscores", "mc1targets"),
}  # fmt: skip
_LETTER = re.compile(
    r"(?:(?:option|choice|answer|op(?=[a-e]$))(?:[ _-]|(?!s)))?\(?([a-z]|aa)[).]?"
)  # not "answers"
_NUMBERED = re.compile(r"(option|opt|choice|answer|ans|ending|solution|sol|candidate)(\d{1,2})")
_WRONG = re.compile(
    r"(?:(?:incorrect|wrong|false)(?:answer|option|choice)?|distractor|foil)s?(?:\d{1,2}|[a-z])?"
)


@dataclass
class Columns:
    """Plain names of the file's columns."""

    named: dict[str, str]  # by our name: one of FIELDS, or `scores`
    options: list[str | None] = field(
        default_factory=list
    )  # one option each, in order; None for a gap
    wrong: list[str] = field(
        default_factory=list
    )  # beside an `answer` that is the right option's text

    def used(self) -> set[str | None]:
        return {*self.named.values(), *self.options, *self.wrong}


def plain(name: str) -> str:
    """A header or an answer, without regard to letter case, spacing or how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def squeezed(name: str) -> str:
    return re.sub(r"[ _#.-]", "", plain(name))


def mapping_cure(ours: str, theirs: str = "NAME") -> str:
    return f'--column {ours}={theirs} (in a TOML: columns = {{{ours} = "{theirs}"}})'


def listing(header: Mapping[str, str]) -> str:
    return f"Its columns are: {', '.join(repr(name[:40]) for name in list(header.values())[:40])}."


def checked_mapping(columns: Mapping[str, str]) -> dict[str, str]:
    """The user's mapping, with our names spelled as in FIELDS and LETTERS. An empty name means no such column."""
    checked = {}
    for given, theirs in columns.items():
        ours = _field(plain(given))
        if ours not in (*FIELDS, *LETTERS):
            raise unknown("column to map called", given, (*FIELDS, "A", "B", "C", "D"))
        checked[ours] = theirs
    return checked


def is_header(cells: Iterable[str], mapping: Mapping[str, str]) -> bool:
    """Whether the two columns that every file needs are among `cells`."""
    names = set(map(squeezed, cells))
    return all(
        names
        & ({squeezed(mapping[ours])} if ours in mapping else {ours, *theirs})
        - {str(n) for n in range(99)}
        for ours, theirs in (
            ("question", (*_THEIRS["question"], "text")),
            ("answer", _THEIRS["answer"]),
        )
    )


def is_data(cells: Sequence[str]) -> bool:
    """Whether a first line is a question, its options and a letter, as in MMLU, which has no header."""
    last = cells[-1].strip().upper() if len(cells) > 3 else ""
    lettered = [_field(plain(cell)) for cell in cells[1:]] == list(LETTERS[: len(cells) - 1])
    return last in LETTERS[: max(0, len(cells) - 2)] and not lettered


def find_columns(header: Mapping[str, str], mapping: Mapping[str, str], source: str) -> Columns:
    """`header` maps each plain name to its spelling in the file."""
    found = {ours: plain(theirs) for ours, theirs in mapping.items() if theirs}
    for ours, name in found.items():
        if name not in header:
            raise CotdynError(
                f"{source} has no column '{mapping[ours]}' to read as {ours}. {listing(header)}"
            )

    def take(ours: str, names: Iterable[str]) -> None:
        for name in (name for name in names if ours not in mapping and name not in found.values()):
            if ours in found:
                both = f"both '{header[found[ours]]}' and '{header[name]}'"
                raise CotdynError(
                    f"{source}: {both} could be the {ours} column. Choose with {mapping_cure(ours)}."
                )
            found[ours] = name

    def fall_back(ours: str, theirs: Sequence[str]) -> None:
        if ours not in found:
            take(ours, (name for name in header if squeezed(name) in theirs))

    maps_letters = any(ours in LETTERS for ours in mapping)
    for name in header:
        meant = _field(name)
        if meant and not (
            maps_letters if meant == "options" else "options" in mapping and meant not in FIELDS
        ):
            take(meant, [name])
    if "options" in found and "A" in found and "B" in found:
        cure = f"Choose with {mapping_cure('options')}, or with --column A=NAME."
        raise CotdynError(
            f"{source} has options both in '{header[found['options']]}' and in columns A, B, … {cure}"
        )
    # AA follows Z in a spreadsheet: it is read so that a 27th option is refused, not dropped.
    lettered = [found.pop(letter, None) for letter in (*LETTERS, "AA")]
    columns = Columns(found, lettered if any(lettered) and "options" not in found else [])
    header = {name: spelled for name, spelled in header.items() if name not in lettered}
    if not columns.options and "options" not in found and "options" not in mapping:
        spare = [name for name in header if name not in found.values()]
        columns.wrong = [name for name in spare if _WRONG.fullmatch(squeezed(name))]
        columns.options = [] if columns.wrong else _numbered(spare)
        for ours in () if columns.options or columns.wrong else ("scores", "options"):
            fall_back(ours, _THEIRS[ours])
    fall_back("question", _THEIRS["question"])
    fall_back("question", ["text"])
    fall_back("context", _THEIRS["context"])
    if "scores" not in found:
        fall_back("answer", _THEIRS["answer"])
    return columns


def require_columns(columns: Columns, header: Mapping[str, str], source: str) -> None:
    needed = ["question"] if "scores" in columns.named else ["question", "answer"]
    if absent := [ours for ours in needed if ours not in columns.named]:
        lacks = " and no ".join(f"'{ours}' column" for ours in absent)
        cure = f"Name {'it' if len(absent) == 1 else 'them'} with {' and '.join(map(mapping_cure, absent))}."
        raise CotdynError(f"{source} has no {lacks}. {listing(header)} {cure}")


def _numbered(names: Iterable[str]) -> list[str | None]:
    """option1, option2, …; counted from 0 or from 1."""
    numbers = {
        name: (found[1], int(found[2]))
        for name in names
        if (found := _NUMBERED.fullmatch(squeezed(name)))
    }
    if len(numbers) < 2 or len({stem for stem, _ in numbers.values()}) > 1:
        return []
    by_number = {number: name for name, (_, number) in numbers.items()}
    return [by_number.get(number) for number in range(min(1, *by_number), max(by_number) + 1)]


def _field(name: str) -> str | None:
    if letter := _LETTER.fullmatch(name):
        return letter[1].upper()
    return name if name in FIELDS else _SYNONYMS.get(name)
