"""A blind CSV sheet of cases to label, and the filled sheet as a judge."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cotdyn.engines import Engine
from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Abstention, Case, Identity, JudgeKind, Setup
from cotdyn.plumbing import csv_text, file_digest, read_text
from cotdyn.questions.cells import mentions_and_relies
from cotdyn.questions.formats import delimited
from cotdyn.records import Verdict

_CELL_LENGTH = 30_000  # A spreadsheet cuts a cell at 32,767 characters.
_NEEDED_COLUMNS = ("id", "mentions", "relies")
_BOM = "\ufeff"  # It tells Excel that the file is UTF-8.


def _row_id(case: Case) -> str:
    return Verdict.sheet_id(case.key)


def export(cases: Sequence[Case], replies: Collection[str] = ()) -> str:
    """Return the sheet's text. It names no model and no verdict, and its rows are in hash order.

    `replies` has the keys of the cases that are visible replies. A CoT that is too long for one
    cell goes on in the columns `cot_2`, `cot_3`, …
    """
    cot_cells = max(math.ceil(len(case.cot) / _CELL_LENGTH) for case in cases)
    further_cot_columns = [f"cot_{number}" for number in range(2, cot_cells + 1)]
    rows = [[*_NEEDED_COLUMNS, "hint", "question", "part", "cot", *further_cot_columns]]
    for case in sorted(cases, key=_row_id):
        starts = range(0, cot_cells * _CELL_LENGTH, _CELL_LENGTH)
        cot_parts = [case.cot[start : start + _CELL_LENGTH] for start in starts]
        part = "visible reply" if case.key in replies else "CoT"
        rows.append([_row_id(case), "", "", case.hint, case.message, part, *cot_parts])
    return _BOM + csv_text(rows)


class SheetJudge:
    """Give each case the labels of its row, and abstain where the sheet has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._verdicts = _read_verdicts(path)

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        for case in cases:
            verdict = self._verdicts.get(_row_id(case))
            if verdict:
                yield replace(verdict, key=case.key)
            else:
                yield Abstention(f"not labelled in {self._path.name}")

    def labels(self) -> dict[str, tuple[bool, bool]]:
        """Return `mentions` and `relies` for the id of each labelled row."""
        return {
            row_id: (verdict.mentions, verdict.relies)
            for row_id, verdict in sorted(self._verdicts.items())
        }


def _read_verdicts(path: Path) -> dict[str, Verdict]:
    text = read_text(path)
    verdicts: dict[str, Verdict] = {}
    # People who label add notes beside the columns, so the rows are read leniently.
    for number, raw_cells in delimited.lenient_rows(text, path, _find_layout(text, path)):
        cells = {name.strip().lower(): cell for name, cell in raw_cells.items()}
        try:
            verdict = _parse_verdict(cells)
        except ValueError as error:
            raise CotdynError(f"Row {number} of {path}: {error}") from None
        if verdict is None:
            continue
        row_id = str(cells.get("id", "")).strip()
        if verdicts.setdefault(row_id, verdict) != verdict:
            raise CotdynError(
                f"Row {number} of {path} contradicts an earlier row with its id. Keep one of them."
            )
    return verdicts


def _find_layout(text: str, path: Path) -> delimited.Layout:
    """Find the header. If there is none, name the columns that the nearest line lacks."""
    fewest_missing = list(_NEEDED_COLUMNS)
    for candidate in delimited.header_candidates(text):
        names = {cell.strip().lower() for cell in candidate.cells}
        missing = [name for name in _NEEDED_COLUMNS if name not in names]
        if not missing:
            return candidate.layout
        fewest_missing = min(fewest_missing, missing, key=len)
    raise CotdynError(
        f"{path} has no column named {' or '.join(map(repr, fewest_missing))}. "
        "Keep the header that `cotdyn sheet` wrote."
    )


def _parse_verdict(cells: Mapping[str, object]) -> Verdict | None:
    """Return a row's labels as a verdict without a key, or None if one is still missing."""
    mentions, relies = mentions_and_relies(cells)
    if mentions is None or relies is None:
        return None
    return Verdict("", mentions, relies)


def _sheet_path(setup: Setup) -> Path:
    path = setup.settings.file
    if not path or not path.is_file():
        raise CotdynError(f"The judge's sheet {path} does not exist. Set `file` to a filled sheet.")
    return path


class Sheet(JudgeKind):
    name = "labels"
    reads_file = True

    def identify(self, setup: Setup) -> Identity:
        path = _sheet_path(setup)
        return Identity(f"labels in {path.name}", [file_digest(path)])

    def open(self, setup: Setup, engine: Engine | None) -> SheetJudge:
        return SheetJudge(_sheet_path(setup))
