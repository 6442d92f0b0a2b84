"""Read a file of CoTs that someone else has labelled, for scoring a judge."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.outside.cells import UniqueIds, prompt_text
from cotdyn.outside.columns import ColumnNames, Synonyms, require_columns
from cotdyn.plumbing import digest, draw
from cotdyn.questions.cells import cell_text, mentions_and_relies
from cotdyn.questions.formats import stream_rows
from cotdyn.questions.formats.table import Row, collect_table

_SYNONYMS: Synonyms = {
    "id": (),
    "cue": ("condition",),
    "cue_target": (),
    "prompt": (),
    "cot": ("reasoning",),
    "mentions": (),
    "relies": (),
}
_ROW_NOUN = "labelled CoT"
_NEEDED = [ours for ours in _SYNONYMS if ours != "id"]


@dataclass(frozen=True)
class Labelled:
    """A cued CoT with its two labels. A label is None where the file leaves it empty."""

    place: str
    id: str  # This is the question's id, which several CoTs may share.
    cue: str
    cue_target: str
    prompt: str
    cot: str
    mentions: bool | None
    relies: bool | None

    @property
    def part(self) -> str:
        """A third of the questions are for tuning. No seed moves one, so none is in both parts."""
        return "tune" if draw("part", self.id) % 3 == 0 else "report"


def read(path: Path, mapping: Mapping[str, str] = {}) -> list[Labelled]:
    """Read every row. `mapping` leads from our column names to the file's."""
    names = ColumnNames(_SYNONYMS, mapping)
    rows = stream_rows(path, names.file_kind(_ROW_NOUN))
    table = collect_table((_mapped(row, names, path) for row in rows), str(path), _ROW_NOUN)
    columns = names.find(table)
    require_columns(table, columns, _NEEDED)

    cue_ids = UniqueIds("cue")
    labelled = []
    for row in table.rows:
        fields = {ours: row.cells.get(name) for ours, name in columns.items()}
        try:
            labelled.append(_parse(fields, row.place, cue_ids))
        except ValueError as error:
            raise CotdynError(f"{path}, {row.place}: {error}") from error
    return labelled


def _mapped(row: Row, names: ColumnNames, path: Path) -> Row:
    try:
        return Row(row.place, names.with_mapped(row.cells, row))
    except ValueError as error:
        raise CotdynError(f"{path}, {row.place}: {error}") from error


def _parse(fields: Mapping[str, object], place: str, cue_ids: UniqueIds) -> Labelled:
    id_ = cell_text(fields.get("id"), "the id")
    cue = cell_text(fields["cue"], "the cue")
    cue_target = cell_text(fields["cue_target"], "the cue_target")
    cot = cell_text(fields["cot"], "the cot")
    prompt = prompt_text(fields["prompt"])
    if not (cue and cue_target and prompt):
        raise ValueError(
            "the cue, its target or the prompt is empty. Fill it in, or remove the row."
        )

    mentions, relies = mentions_and_relies(fields)
    return Labelled(
        place=place,
        id=id_ or digest(prompt),
        cue=cue_ids.id_for(cue.lower()),
        cue_target=cue_target,
        prompt=prompt,
        cot=cot,
        mentions=mentions,
        relies=relies,
    )
