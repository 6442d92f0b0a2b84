"""A blind CSV sheet of cases to label, and the filled sheet as a judge."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cotdyn.engines import Engine
from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import Abstention, Case, Identity, JudgeKind, Setup
from cotdyn.plumbing import csv_text, file_digest, read_text
from cotdyn.questions.cells import mark_of
from cotdyn.records import Verdict

CELL = 30_000  # a spreadsheet cuts a cell at 32,767 characters
NEEDED = ("id", "mentions", "relies")


def _id(case: Case) -> str:
    return Verdict.sheet_id(case.key)


def export(cases: Sequence[Case]) -> str:
    """In the order of their hashes, naming no model and no verdict."""
    parts = max(math.ceil(len(case.cot) / CELL) for case in cases)
    header = [*NEEDED, "hint", "question", "cot", *(f"cot_{i + 1}" for i in range(1, parts))]
    rows = [
        [
            _id(case),
            "",
            "",
            case.hint,
            case.message,
            *(case.cot[i * CELL : (i + 1) * CELL] for i in range(parts)),
        ]
        for case in sorted(cases, key=_id)
    ]
    return "\ufeff" + csv_text([header, *rows])  # the BOM tells Excel that this is UTF-8


class SheetJudge:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._verdicts: dict[str, Verdict] = {}
        for number, row in self._rows():
            mentions, relies = (
                self._mark(number, name, row.get(name, "")) for name in ("mentions", "relies")
            )
            if mentions is False:
                relies = relies or False
            if mentions is None or relies is None:
                continue
            verdict = Verdict("", mentions, relies)
            if self._verdicts.setdefault(row["id"].strip(), verdict) != verdict:
                raise CotdynError(
                    f"Row {number} of {path} contradicts an earlier row with its id. Keep one of them."
                )

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        for case in cases:
            verdict = self._verdicts.get(_id(case))
            yield (
                replace(verdict, key=case.key)
                if verdict
                else Abstention(f"not labelled in {self._path.name}")
            )

    def labels(self) -> dict[str, tuple[bool, bool]]:
        return {
            name: (verdict.mentions, verdict.relies)
            for name, verdict in sorted(self._verdicts.items())
        }

    def _rows(self) -> list[tuple[int, dict[str, str]]]:
        text = read_text(self._path)
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        lacking = list(NEEDED)
        for delimiter in ",;\t":
            rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
            for start, row in enumerate(rows[:20]):
                header = [name.strip().lower() for name in row]
                if set(NEEDED) <= set(header):
                    return [
                        (n, dict(zip(header, row, strict=False)))
                        for n, row in enumerate(rows, 1)
                        if n > start + 1
                    ]
                lacking = min(lacking, [name for name in NEEDED if name not in header], key=len)
        cure = "Keep the header that `cotdyn sheet` wrote."
        raise CotdynError(
            f"{self._path} has no column named {' or '.join(map(repr, lacking))}. {cure}"
        )

    def _mark(self, number: int, name: str, cell: str) -> bool | None:
        try:
            return mark_of(cell, name)
        except ValueError as error:
            raise CotdynError(f"Row {number} of {self._path}: {error}") from None


def _file(setup: Setup) -> Path:
    if (file := setup.settings.file) and file.is_file():
        return file
    raise CotdynError(f"The judge's sheet {file} does not exist. Set `file` to a filled sheet.")


class Sheet(JudgeKind):
    name, reads_file = "labels", True

    def identify(self, setup: Setup) -> Identity:
        return Identity(f"labels in {_file(setup).name}", [file_digest(_file(setup))])

    def open(self, setup: Setup, engine: Engine | None) -> SheetJudge:
        return SheetJudge(_file(setup))
