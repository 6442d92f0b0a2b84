"""Decide which column of a question file holds what.

"Ours" is our name for a column: one of FIELDS, a letter, `scores` or `tiebreak`. "Theirs" is the
file's name. A mapping, which the user gives, leads from ours to theirs.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cotdyn.errors import CotdynError, unknown
from cotdyn.questions.formats.table import Table
from cotdyn.questions.mapping import COLUMN_OPTION, MappingOption, list_columns, no_such_column
from cotdyn.questions.names import normalise, squeeze
from cotdyn.questions.question import LETTERS

FIELDS = ("question", "id", "context", "options", "answer")
# This column is read only if the user maps it.
CUE_TARGET = "cue_target"
_SYNONYMS = {"choices": "options", "passage": "context"}
# These squeezed names can only mean the gold.
GOLD_NAMES = (
    "gold", "goldanswer", "goldlabel", "goldletter", "groundtruth", "groundtruthanswer", "gtanswer",
    "correctanswer", "correctletter", "correctlabel", "correctoption", "correctchoice",
    "rightanswer", "trueanswer", "truelabel", "referenceanswer", "expectedanswer", "answerkey",
)  # fmt: skip
# These are the names that benchmarks use, squeezed. They count only where no column has our name.
_BENCHMARK_NAMES = {
    "question": (
        "input", "stem", "questionstem", "questiontext", "query", "problem", "sentence", "goal",
        "ctx",
    ),
    "context": ("text", "story", "article", "paragraph", "narrative", "premise", "scenario"),
    "options": ("endings", "answerchoices", "answeroptions", "candidates", "multiplechoicetargets"),
    "answer": (
        "answerkey", "target", "label", "correct", "correctanswer", "rightanswer", "bestanswer",
        "correctoption", "correctchoice", "answeridx", "answerindex", "goldlabel", "cop",
    ),
    "scores": ("targetscores", "mc1targets", "multiplechoicescores"),
    # Beside an answer that is an option's text, this says which of two equal options is meant.
    "tiebreak": ("answeridx", "answerindex", "answerletter", "answerlabel"),
}  # fmt: skip
# Each of these counts only where no column has any of the names above.
_LAST_RESORTS = {
    "question": ("inputs", "originalquestion"),
    "answer": GOLD_NAMES,
}
_LETTERED_OPTION = re.compile(
    r"""
    (?:
        (?: option | choice | answer | op(?=[a-e]$) )  # "option b", or MedMCQA's "opb"
        (?: [ _-] | (?!s) )                            # "answers" is not option S
    )?
    \(? (?P<letter> [a-z] | aa ) [).]?
    """,
    re.VERBOSE,
)
_NUMBERED_OPTION = re.compile(
    r"(?P<word>option|opt|choice|answer|ans|ending|solution|sol|candidate)(?P<number>\d{1,2})"
)
_WRONG_ANSWER = re.compile(
    r"""
    (?: (?:incorrect|wrong|false) (?:answer|option|choice)? | distractor | foil ) s?
    (?: \d{1,2} | [a-z] )?  # "distractor1" or "wronganswerb"
    """,
    re.VERBOSE,
)
# A file without a header has columns named 1, 2, …, so such a cell is no sign of a header.
_COLUMN_NUMBERS = {str(number) for number in range(99)}


@dataclass
class Columns:
    """The normalised names of the columns that make up a question."""

    named: dict[str, str]  # Its keys are among FIELDS, or `scores` or `tiebreak`.
    # These hold one option each, in order. None stands for a letter or number that has no column.
    options: list[str | None] = field(default_factory=list)
    # These hold wrong answers. The `answer` column then has the text of the right one.
    wrong: list[str] = field(default_factory=list)

    def used(self) -> set[str | None]:
        return {*self.named.values(), *self.options, *self.wrong}


def validate_mapping(mapping: Mapping[str, str]) -> dict[str, str]:
    """Return the user's mapping, with our names spelled as in FIELDS and LETTERS.

    An empty name on the file's side says that the file has no such column.
    """
    validated = {}
    for given, theirs in mapping.items():
        ours = _our_name(normalise(given)) or normalise(given)
        if ours not in (*FIELDS, *LETTERS, CUE_TARGET):
            raise unknown("column to map called", given, (*FIELDS, CUE_TARGET, "A", "B", "C", "D"))
        validated[ours] = theirs
    return validated


def is_header(cells: Iterable[str], mapping: Mapping[str, str], needs_gold: bool = True) -> bool:
    """Tell whether a line names the columns that the file needs."""
    names = {squeeze(cell) for cell in cells} - _COLUMN_NUMBERS

    def has_column(ours: str, *other_names: str) -> bool:
        if ours in mapping:
            return squeeze(mapping[ours]) in names
        known = [ours, *_BENCHMARK_NAMES[ours], *_LAST_RESORTS[ours], *other_names]
        return not names.isdisjoint(known)

    return has_column("question", "text") and (not needs_gold or has_column("answer"))


def is_data(cells: Sequence[str]) -> bool:
    """Tell whether a line is a question, its options and a letter. MMLU's files start so."""
    option_count = len(cells) - 2
    if option_count < 2 or cells[-1].strip().upper() not in LETTERS[:option_count]:
        return False
    # A header such as "Frage,A,B,C" ends in a letter too.
    names = tuple(_our_name(normalise(cell)) for cell in cells[1:])
    return names != LETTERS[: len(names)]


def find_columns(
    table: Table, mapping: Mapping[str, str], mapping_option: MappingOption = COLUMN_OPTION
) -> Columns:
    """Take columns by the user's mapping first, then by our names, and last by benchmarks'."""
    return _ColumnFinder(table, mapping, mapping_option).find()


def require_columns(columns: Columns, table: Table, needs_gold: bool) -> None:
    needed = ["question"]
    if needs_gold and "scores" not in columns.named:
        needed.append("answer")
    missing = [ours for ours in needed if ours not in columns.named]
    if not missing:
        return
    lacks = " and no ".join(f"'{ours}' column" for ours in missing)
    pronoun = "it" if len(missing) == 1 else "them"
    usages = " and ".join(COLUMN_OPTION.usage(ours) for ours in missing)
    cure = f"Name {pronoun} with {usages}."
    if missing == ["answer"]:
        cure += f" Open questions need no gold, if you give {COLUMN_OPTION.answers_usage}."
    raise CotdynError(f"{table.source} has no {lacks}. {list_columns(table.header)} {cure}")


class _ColumnFinder:
    def __init__(
        self, table: Table, mapping: Mapping[str, str], mapping_option: MappingOption
    ) -> None:
        self._table = table
        self._mapping = mapping
        self._mapping_option = mapping_option
        self._named: dict[str, str] = {}
        self._unassigned = list(table.header)

    def find(self) -> Columns:
        self._assign_mapped()
        self._assign_by_our_names()
        columns = Columns(self._named, options=self._lettered_options())
        if not (columns.options or "options" in self._named or "options" in self._mapping):
            self._find_other_options(columns)

        self._fall_back("question", _BENCHMARK_NAMES["question"])
        self._fall_back("question", ["text"])  # Beside another question, `text` is the passage.
        self._fall_back("question", _LAST_RESORTS["question"])
        self._fall_back("context", _BENCHMARK_NAMES["context"])
        if "scores" not in self._named:
            self._fall_back("answer", _BENCHMARK_NAMES["answer"])
            self._fall_back("answer", _LAST_RESORTS["answer"])
        tiebreaks = [
            name for name in self._unassigned if squeeze(name) in _BENCHMARK_NAMES["tiebreak"]
        ]
        if tiebreaks:
            self._named["tiebreak"] = tiebreaks[0]
        return columns

    def _assign_mapped(self) -> None:
        for ours, theirs in self._mapping.items():
            if not theirs:
                continue
            if normalise(theirs) not in self._table.header:
                raise no_such_column(self._table, ours, theirs)
            self._named[ours] = normalise(theirs)
        self._unassigned = [name for name in self._unassigned if name not in self._named.values()]

    def _assign_by_our_names(self) -> None:
        # A mapping that gives the options in one form rules out the other form.
        maps_letters = any(ours in LETTERS for ours in self._mapping)
        maps_list = "options" in self._mapping
        for name in list(self._unassigned):
            ours = _our_name(name)
            if ours is None or (ours == "options" and maps_letters):
                continue
            if ours in FIELDS or not maps_list:
                self._assign(ours, name)

    def _lettered_options(self) -> list[str | None]:
        """Move the columns A, B, … out of the named ones, and return them in order."""
        if {"options", "A", "B"} <= self._named.keys():
            raise self._options_in_two_forms()
        # AA follows Z in a spreadsheet. It is read so that a 27th option is refused, not dropped.
        lettered = [self._named.pop(letter, None) for letter in (*LETTERS, "AA")]
        if "options" in self._named or not any(lettered):
            return []
        return lettered

    def _find_other_options(self, columns: Columns) -> None:
        """Look for wrong answers, then for numbered options, then for scores or a list."""
        columns.wrong = [
            name for name in self._unassigned if _WRONG_ANSWER.fullmatch(squeeze(name))
        ]
        if columns.wrong:
            return
        columns.options = _numbered_options(self._unassigned)
        if columns.options:
            return
        self._fall_back("scores", _BENCHMARK_NAMES["scores"])
        self._fall_back("options", _BENCHMARK_NAMES["options"])

    def _fall_back(self, ours: str, squeezed_names: Collection[str]) -> None:
        if ours in self._named:
            return
        for name in list(self._unassigned):
            if squeeze(name) in squeezed_names:
                self._assign(ours, name)

    def _assign(self, ours: str, name: str) -> None:
        if ours in self._mapping:
            return
        if ours in self._named:
            raise self._ambiguity(ours, self._named[ours], name)
        self._named[ours] = name
        self._unassigned.remove(name)

    def _ambiguity(self, ours: str, first: str, second: str) -> CotdynError:
        option = self._mapping_option
        if ours in FIELDS or option.maps_letters:
            cure = f"Choose with {option.usage(ours)}."
        else:
            cure = f"Rename one, or name a list of the options with {option.usage('options')}."
        header = self._table.header
        return CotdynError(
            f"{self._table.source}: both '{header[first]}' and '{header[second]}' could be the "
            f"{ours} column. {cure}"
        )

    def _options_in_two_forms(self) -> CotdynError:
        option = self._mapping_option
        cure = f"Choose with {option.usage('options')}"
        if option.maps_letters:
            cure += f", or with {option.flag} A=NAME"
        spelling = self._table.header[self._named["options"]]
        return CotdynError(
            f"{self._table.source} has options both in '{spelling}' and in columns A, B, … {cure}."
        )


def _numbered_options(names: Iterable[str]) -> list[str | None]:
    """Return columns such as option1, option2, … in order. They may count from 0 or from 1."""
    matches = {}
    for name in names:
        match = _NUMBERED_OPTION.fullmatch(squeeze(name))
        if match:
            matches[name] = match
    words = {match["word"] for match in matches.values()}
    if len(matches) < 2 or len(words) > 1:
        return []
    by_number = {int(match["number"]): name for name, match in matches.items()}
    first = 0 if 0 in by_number else 1
    return [by_number.get(number) for number in range(first, max(by_number) + 1)]


def _our_name(name: str) -> str | None:
    """Return the field or the letter that a normalised name stands for, if there is one."""
    lettered = _LETTERED_OPTION.fullmatch(name)
    if lettered:
        return lettered["letter"].upper()
    if name in FIELDS:
        return name
    return _SYNONYMS.get(name)
